"""Quantized operators. Integer products are compared with NumPy, since ONNX Runtime's may saturate."""

import platform
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.build import Builder, codes, floats, ints, ramp
from support.compare import assert_same
from support.engines import run_loadstone, run_ort, run_reference, with_package
from support.tables import call, check, check_refusal, microsoft, table

byte_types = st.sampled_from([np.uint8, np.int8])
f32, u8, i8 = np.float32, np.uint8, np.int8
A = codes(u8, 2, 5, 24)
# These weights cannot saturate.
B = codes(i8, 24, 12) // 2
SCALES = abs(floats(12)) / 100 + f32(0.001)
IMAGE = codes(u8, 2, 3, 6, 6)
MAP = f32(0.0371), u8(119)
OTHER = f32(0.0523), u8(131)


@given(byte_types, byte_types, st.sampled_from([(), (2,), (3, 1)]), st.sampled_from([(), (2,)]), st.data())
def test_matmul_integer(left_type, right_type, left_batch, right_batch, draw):
    rows, depth, columns = (draw.draw(st.sampled_from([0, 1, 2, 7, 16, 67])) for _ in range(3))
    a, b = codes(left_type, *left_batch, rows, depth), codes(right_type, *right_batch, depth, columns)
    a_zero = codes(left_type, *draw.draw(st.sampled_from([(), (rows,), (*left_batch, rows, 1)])))
    b_zero = codes(right_type, *draw.draw(st.sampled_from([(), (columns,), (*right_batch, 1, columns)])))
    expected = (np.int64(a) - (a_zero[:, None] if a_zero.ndim == 1 else a_zero)) @ (np.int64(b) - b_zero)
    check(call("MatMulInteger", a, b, a_zero, b_zero), np.int32(expected))


@given(
    byte_types,
    byte_types,
    st.integers(1, 3),
    st.sampled_from([(1, 3, 5), (1, 8, 70), (2, 3, 2), (3, 1, 2), (70, 1, 1)]),
    st.data(),
)
def test_convolutions(image_type, weight_type, rank, sizes, draw):
    groups, inputs, outputs = sizes
    kernel, strides, dilations = (
        draw.draw(st.lists(st.integers(1, high), min_size=rank, max_size=rank)) for high in (3, 2, 2)
    )
    pads = draw.draw(st.lists(st.integers(0, 2), min_size=2 * rank, max_size=2 * rank) | st.just([0] * 2 * rank))
    options = {"group": groups, "strides": strides, "dilations": dilations, "pads": pads}
    x, w = codes(image_type, 2, groups * inputs, *[5] * rank), codes(weight_type, groups * outputs, inputs, *kernel)
    x_zero, w_zero = codes(image_type), codes(weight_type, *draw.draw(st.sampled_from([(), (len(w),)])))
    by_filter = (-1, *[1] * (rank + 1))
    # These sums are exact in float32.
    (sums,) = run_ort(*call("Conv", f32(x) - x_zero, f32(w) - w_zero.reshape(by_filter), **options).build())
    check(call("ConvInteger", x, w, x_zero, w_zero, **options), np.int32(sums))

    scales, bias, limits = (
        f32(2.0 ** -(np.arange(len(w)) % 4 + 4)),
        np.int32(codes(i8, len(w))) * 50,
        np.iinfo(image_type),
    )
    real = (sums + bias.reshape(by_filter[:-1])) * scales.reshape(by_filter[:-1]) / 32
    expected = np.clip(np.rint(real) + x_zero, limits.min, limits.max).astype(image_type)
    check(call("QLinearConv", x, f32(0.25), x_zero, w, scales, w_zero, f32(8), x_zero, bias, **options), expected)


@given(
    st.sampled_from([2, 4, 8]),
    st.sampled_from([16, 32, 256]),
    st.sampled_from([1, 2, 3, 250]),
    st.sampled_from([16, 40, 300]),
    st.sampled_from([1, 20, 130]),
    st.sampled_from(["none", "codes", "floats", "groups"]),
)
def test_matmul_nbits(bits, block, rows, depth, columns, zeros):
    blocks = -(-depth // block)

    def unpacked(packed):
        return f32(packed[..., None] >> np.arange(0, 8, bits) & 2**bits - 1).reshape(columns, -1)

    x, weights, scales = (
        floats(rows, depth),
        codes(u8, columns, blocks, block * bits // 8),
        floats(columns, blocks) / 2**bits,
    )
    given = {"none": None, "floats": floats(columns, blocks, seed=1)}.get(
        zeros, codes(u8, columns, -(-blocks * bits // 8))
    )
    origin = np.full_like(scales, 2 ** (bits - 1)) if given is None else given if zeros == "floats" else unpacked(given)
    groups = np.int32(np.arange(depth) % blocks if zeros == "groups" else np.arange(depth) // block)
    expected = x @ ((unpacked(weights)[:, :depth] - origin[:, groups]) * scales[:, groups]).T + floats(columns)
    optional = given, groups if zeros == "groups" else None, floats(columns)
    check(
        microsoft("MatMulNBits", x, weights, scales, *optional, K=depth, N=columns, bits=bits, block_size=block),
        expected,
        1e-4,
    )


@pytest.mark.parametrize("rows", [1, 2, 50])
def test_accuracy_level_4_rounds_the_input_to_bytes(rows):
    def product(run, level):
        g = Builder()
        sizes = {"K": 256, "N": 70, "block_size": 32, "accuracy_level": level, "domain": "com.microsoft"}
        return run(
            g.model(g.MatMulNBits(g.input(floats(rows, 256)), codes(u8, 70, 8, 16), floats(560), **sizes)), g.feed
        )[0]

    exact = product(run_ort, 0)
    # What rounding each block of the input to bytes costs.
    blocks = floats(rows, 256).reshape(rows, 8, 32)
    step = np.abs(blocks).max(axis=2, keepdims=True) / 127
    weights = (
        np.stack([codes(u8, 70, 8, 16) & 15, codes(u8, 70, 8, 16) >> 4], axis=-1).reshape(70, 8, 32) - 8.0
    ) * floats(560).reshape(70, 8, 1)
    rounded = np.einsum("rbk,nbk->rn", np.round(blocks / step) * step, weights)
    assert 0 < np.linalg.norm(product(run_loadstone, 4) - exact) <= 1.01 * np.linalg.norm(rounded - exact)


GGUF_BLOCKS = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24)},
    **{"q8_0": (32, 34), "q8_1": (32, 36), "iq4_nl": (32, 18), "mxfp4": (32, 17), "nvfp4": (64, 36)},
    **{name: (256, size) for name, size in {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210}.items()},
    **{name: (256, size) for name, size in {"q8_k": 292, "iq4_xs": 136, "tq1_0": 54, "tq2_0": 66}.items()},
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF_BLOCKS)
def test_dequantize_packed(name):
    elements, size = GGUF_BLOCKS[name]
    check(
        call("DequantizePacked", codes(u8, 40 * size), format=f"gguf:{name}", shape=[20, 2 * elements], opset=29),
        run_reference,
    )


def quantized_lstm(per_gate, lengths):
    shape = (2, 20) if per_gate else (2,)
    maps = [part for seed in (0, 1) for part in (abs(floats(*shape, seed=seed)) / 500, np.zeros(shape, i8))]
    weights = codes(i8, 2, 6, 20) // 2, codes(i8, 2, 5, 20) // 2
    return microsoft(
        "DynamicQuantizeLSTM",
        floats(4, 3, 6),
        *weights,
        floats(2, 40),
        lengths,
        *[None] * 3,
        *maps,
        hidden_size=5,
        direction="bidirectional",
        outputs=3,
    )


def test_an_lstm_of_unsigned_bytes_with_zero_points():
    maps = [part for seed in (0, 1) for part in (abs(floats(1, 76, seed=seed)) / 900, np.full((1, 76), 90 + seed, u8))]
    given = floats(3, 2, 33), codes(u8, 1, 33, 76), codes(u8, 1, 19, 76), *[None] * 5, *maps
    check(microsoft("DynamicQuantizeLSTM", *given, hidden_size=19), run_ort, 1e-4)


@pytest.mark.parametrize("per_gate", [False, True])
@pytest.mark.parametrize("lengths", [None, np.int32([3, 1, 2])])
def test_quantized_lstm_rounds_its_input_and_state_as_ort_does(per_gate, lengths):
    check(quantized_lstm(per_gate, lengths), run_ort)


INT4 = ml_dtypes.int4


@table(
    ("case", "expected"),
    [
        (
            call("QuantizeLinear", f32([np.nan, np.inf, -np.inf, 2.5, 3.5, -0.5] * 9), f32(1), i8(1)),
            i8([-128, 127, -128, 3, 5, 1] * 9),
        ),
        (
            call("QuantizeLinear", floats(3, 5) * 9, abs(floats(3, 3)), codes(i8, 3, 3).astype(INT4), block_size=2),
            run_reference,
        ),
        (call("DequantizeLinear", codes(i8, 5, 3).astype(INT4), floats(2, 3), axis=0, block_size=3), run_reference),
        (call("DynamicQuantizeLinear", floats(300, 301), outputs=3), run_ort),
        (call("DynamicQuantizeLinear", np.zeros(3, f32), outputs=3), run_ort),
        (call("QLinearMatMul", A, *MAP, B, SCALES, np.zeros(12, i8), *OTHER), run_ort),
        (microsoft("QuantizeLinear", floats(9), *MAP), run_ort),
        (microsoft("DequantizeLinear", B, SCALES, B[0], axis=1), run_ort),
        (microsoft("DynamicQuantizeMatMul", floats(2, 5, 24), B, SCALES, B[0], floats(12)), run_ort),
        (microsoft("MatMulIntegerToFloat", A, B, MAP[0], SCALES, MAP[1], None, floats(12)), run_ort),
        (
            microsoft(
                "QAttention", A, B, floats(12), MAP[0], SCALES / 9, np.int32([5, 3]), MAP[1], B[0] * 0, num_heads=2
            ),
            run_ort,
        ),
        (microsoft("QGemm", A[0], *MAP, B.T, SCALES, B[0] * 0, np.int32(B[1]), *OTHER, transB=1, alpha=0.5), run_ort),
        (microsoft("QGemm", A[0].T, *MAP, B, SCALES[0], i8(3), np.int32(A[1, :, :1]), transA=1, alpha=2.0), run_ort),
        (microsoft("QLinearAdd", A, *MAP, A[0, :, :1], *OTHER, *OTHER), run_ort),
        (
            microsoft("QLinearMul", A.view(i8), MAP[0], i8(0), A[0, 0].view(i8), OTHER[0], i8(5), OTHER[0], i8(-9)),
            run_ort,
        ),
        (microsoft("QLinearSigmoid", A, *MAP, f32(1 / 256), u8(0)), run_ort),
        (microsoft("QLinearLeakyRelu", A, *MAP, *OTHER, alpha=0.2), run_ort),
        (microsoft("QLinearSoftmax", A, *MAP, f32(1 / 256), u8(0), axis=1, attributes={"opset": 13}), run_ort),
        (microsoft("QLinearSoftmax", A, *MAP, f32(1 / 256), u8(0), axis=1, attributes={"opset": 12}), run_ort),
        (microsoft("QLinearConcat", *OTHER, A, *MAP, A[:, :2], *OTHER, axis=1), run_ort),
        (microsoft("QLinearWhere", A > 99, A, *MAP, A[0], *OTHER, *OTHER), run_ort),
        *(
            (
                microsoft(
                    "QLinearAveragePool", IMAGE, *MAP, *OTHER, kernel_shape=[2, 3], pads=[1] * 4, channels_last=last
                ),
                run_ort,
            )
            for last in (0, 1)
        ),
        *((microsoft("QLinearGlobalAveragePool", IMAGE, *MAP, *OTHER, channels_last=last), run_ort) for last in (0, 1)),
        (
            microsoft(
                "MatMulNBits", floats(2, 3, 48), codes(u8, 5, 3, 8), floats(15), codes(u8, 10), K=48, N=5, block_size=16
            ),
            run_ort,
        ),
        *(
            (
                microsoft(
                    "GatherBlockQuantized",
                    codes(u8, 6, 6 * bits),
                    ints(5, -6, 2, 6).reshape(2, 2),
                    floats(6, 3),
                    codes(u8, 6, -(-3 * bits // 8)),
                    bits=bits,
                    block_size=16,
                ),
                run_ort,
            )
            for bits in (2, 4, 8)
        ),
        (microsoft("GatherBlockQuantized", codes(u8, 6, 16), ints(1), floats(6, 2), block_size=16), run_ort),
        (
            microsoft(
                "QLinearConv", IMAGE, *MAP, codes(i8, 4, 6, 2, 2) // 2, SCALES[:4], i8(0), *OTHER, channels_last=1
            ),
            run_ort,
        ),
        (microsoft("NhwcMaxPool", IMAGE, kernel_shape=[2, 3], pads=[1, 0, 0, 1]), run_ort),
    ],
)
def test_case(case, expected):
    check(case, expected, 1e-4)


@pytest.mark.parametrize(("gather_axis", "block_axis"), [(0, 0), (0, 2), (1, 0), (2, 2), (2, 1)])
def test_gather_from_int4(gather_axis, block_axis):
    data = codes(i8, 19, 18, 21).astype(INT4)
    blocks = [2 if axis == block_axis else size for axis, size in enumerate(data.shape)]
    maps = floats(*blocks), codes(i8, *blocks).astype(INT4)
    (table,) = run_reference(*call("DequantizeLinear", data, *maps, axis=block_axis, block_size=16).build())
    options = {"gather_axis": gather_axis, "quantize_axis": block_axis, "block_size": 16}
    check(
        microsoft("GatherBlockQuantized", data, ints(17, -1, 0), *maps, **options), table.take([17, -1, 0], gather_axis)
    )


@table(
    ("case", "phrase"),
    [
        (call("QuantizeLinear", ramp(2, 3), ramp(2)), "the scale is"),
        (call("QuantizeLinear", ramp(2, 3), ramp(2, 1), block_size=2), "the scale is"),
        (call("QuantizeLinear", ramp(2), f32(1), u8(0), output_dtype=3), "must be int8"),
        (call("DequantizeLinear", A, f32(1), i8(0)), "must have the type of input 0"),
        (call("DequantizeLinear", B, SCALES, B[0, :3]), "the zero point is"),
        (call("MatMulInteger", A, B[:5]), "inner sizes differ"),
        (call("MatMulInteger", A, np.zeros((2**62, 0), i8)), "is empty, but its other sizes"),
        (call("MatMulInteger", A, B, i8(0)), "zero point is int8"),
        (call("MatMulInteger", A, B, u8(0), B[0, :5]), "do not broadcast"),
        (call("ConvInteger", IMAGE, codes(u8, 2, 3, 1, 1), u8(0), codes(u8, 3)), "weights' scale or zero point"),
        (
            microsoft("MatMulNBits", floats(1, 32), codes(u8, 2, 1, 8), floats(2), K=32, N=2, block_size=32),
            "16 elements for each of 2 columns",
        ),
        (microsoft("MatMulNBits", floats(1, 31), codes(u8, 2, 1, 16), floats(2), K=32, N=2, block_size=32), "K is 32"),
        (
            microsoft("MatMulNBits", floats(1, 32), codes(u8, 2, 1, 16), floats(2), K=32, N=2, block_size=32, bits=3),
            "2, 4 or 8",
        ),
        (microsoft("GatherBlockQuantized", codes(u8, 6, 16), ints(1), floats(6, 3), block_size=16), "do not broadcast"),
        (call("Pack", u8([4]), bits=2, opset=29), "below 4"),
        (call("Unpack", u8([4]), np.int64(9), bits=1, opset=29), "exactly 9 codes"),
        (
            call("DequantizePacked", codes(u8, 66), format="gguf:iq2_xxs", shape=[256], opset=29),
            "not one that Loadstone decodes",
        ),
        (call("DequantizePacked", codes(u8, 17), format="gguf:q4_0", shape=[32], opset=29), r"shape \[18\]"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)


@pytest.mark.parametrize(
    "cap", ["avx2", *(pytest.param(cap, marks=pytest.mark.full) for cap in ("plain", "sse2", "avx512"))]
)
def test_the_products_are_as_exact_without_vnni(cap):
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 build")
    chosen = "test_matmul_integer or test_convolutions or test_matmul_nbits"
    subprocess.run(
        [sys.executable, "-m", "pytest", __file__, "-k", chosen], env=with_package(LOADSTONE_ISA=cap), check=True
    )


def test_products_of_different_depths_may_share_their_zero_points():
    g = Builder()
    zero_points = g.constant(codes(u8, 64, 2))
    sizes = {"N": 64, "block_size": 32, "domain": "com.microsoft"}
    results = [
        g.MatMulNBits(
            g.input(floats(3, 32 * blocks)),
            codes(u8, 64, blocks, 16),
            floats(64, blocks),
            zero_points,
            K=32 * blocks,
            **sizes,
        )
        for blocks in (3, 4)
    ]
    assert_same(run_loadstone(g.model(*results), g.feed), run_ort(g.model(*results), g.feed), 1e-4, 1e-4)
