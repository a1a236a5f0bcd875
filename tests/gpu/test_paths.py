"""Each faster path against the definition in float64, with proof that it was taken.

A device without the path runs the same cases by its plain kernels, so both are held to one answer.
"""

import ml_dtypes
import numpy as np
import pytest

from accuracy.reference import RELATIVE, Bounded, mismatch
from support import gpu
from support.build import Builder, codes, floats, one_node
from support.engines import run_loadstone, run_ort
from support.tables import Call, call, microsoft, table

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow) encountered")

HALF, BFLOAT = np.float16, ml_dtypes.bfloat16
CAPABILITY = int(gpu.DEVICE[3:]) if gpu.IS_SIMULATED else 0
HAS_MATRICES = CAPABILITY >= 75 or gpu.IS_LATER_MESA
TYPES_ON_MATRICES = {HALF: HAS_MATRICES, BFLOAT: CAPABILITY >= 80, np.float32: CAPABILITY in (80, 90)}
# What a real GPU offers is not known here.
KNOWS_PATHS = gpu.IS_SIMULATED or gpu.DEVICE == "llvmpipe"


def rounding_of(dtype):
    return float(ml_dtypes.finfo(dtype).eps) / 2


def run(model, feed, *kernels, **options):
    session = gpu.gpu_session(model, place_all=True, options=options)
    results = session.run(None, feed)
    assert gpu.nodes_at(session, "cpu") == []
    assert not KNOWS_PATHS or set(kernels) <= set(session.get_device_kernels())
    return results


def is_float(x):
    return x is not None and x.dtype in (np.float32, HALF, BFLOAT)


def converted(case, dtype, change=np.positive):
    inputs = tuple(change(x.astype(np.float32)).astype(dtype) if is_float(x) else x for x in case.inputs)
    return Call(case.op_type, inputs, case.keywords)


def within(dtype, expected, terms, share=RELATIVE):
    """The result is rounded to its type once more."""
    least = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    return Bounded(np.float64(expected), share * np.float64(terms) + rounding_of(dtype) * abs(expected) + least)


def assert_within(actual, *bound):
    assert mismatch(actual.astype(np.float32), within(actual.dtype, *bound)) is None


def check(model, feed, expected, *kernels):
    assert mismatch(run(model, feed, *kernels)[0].astype(np.float32), expected) is None


def tiled(dtype):
    return "matrix_product" if TYPES_ON_MATRICES[dtype] else "tiled_product"


def bounded_product(case, dtype, constants=True):
    """Like the other functions of such a name, it gives a model, its inputs and what is expected."""
    case = converted(case, dtype)
    expected, terms = (run_ort(*converted(case, np.float32, change).build())[0] for change in (np.positive, abs))
    return *case.build(constants), within(dtype, expected, terms)


def convolution(op_type, image, filters, **attributes):
    columns = filters[0] if op_type == "Conv" else filters[1]
    return call(op_type, floats(*image), floats(*filters), floats(columns), opset=22, **attributes)


PRODUCTS = [
    call("MatMul", floats(130, 72), floats(72, 136)),
    call("MatMul", floats(515, 40), floats(40, 250)),
    call("MatMul", floats(33, 35), floats(35, 67)),
    call("MatMul", floats(3, 1, 35, 24), floats(2, 24, 20)),
    call("Gemm", floats(40, 35), floats(68, 40), transA=1, transB=1),
    convolution("Conv", (2, 16, 13, 11), (72, 16, 3, 3), pads=[1, 2, 0, 1], strides=[2, 1]),
    convolution("Conv", (1, 3, 20, 20), (32, 3, 7, 7), pads=[3] * 4, strides=[2, 2]),
    convolution("Conv", (1, 48, 9, 9), (40, 24, 1, 1), group=2, strides=[2, 2]),
    convolution("ConvTranspose", (1, 16, 5, 7), (16, 20, 4, 3), strides=[2, 3], pads=[1, 0, 1, 2]),
]


@table("case", PRODUCTS)
@pytest.mark.parametrize(("dtype", "constants"), [(HALF, True), (HALF, False), (BFLOAT, True), (np.float32, True)])
def test_tiled_products(case, dtype, constants):
    check(*bounded_product(case, dtype, constants), tiled(dtype))


@pytest.mark.parametrize("dtype", [HALF, np.float32])
@pytest.mark.parametrize("depth", [2001, 9000])
def test_a_product_of_few_tiles_splits_its_depth(dtype, depth):
    check(*bounded_product(call("MatMul", floats(20, depth) / 8, floats(depth, 35)), dtype), tiled(dtype), "sum_parts")


@pytest.mark.parametrize("dtype", [HALF, np.float32])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(70, 48, 72), (70, 48, 67), (20, 1500, 36), (3, 64, 36)])
def test_the_epilogue_is_in_the_product(dtype, rows, depth, columns):
    g = Builder()
    x, w, bias = floats(rows, depth) / 4, floats(depth, columns) / 4, floats(columns)
    x, w, bias, residual = (y.astype(dtype) for y in (x, w, bias, floats(rows, columns, seed=1)))
    model = g.model(g.Gelu(g.Add(g.Add(g.MatMul(g.input(x), w), bias), g.input(residual))))
    session = gpu.gpu_session(model)
    (actual,) = session.run(None, g.feed)
    x, w, bias, residual = map(np.float64, (x, w, bias, residual))
    (expected,) = run_ort(*one_node("Gelu", np.float32(x @ w + bias + residual)))
    assert_within(actual, expected, 2 * (abs(x) @ abs(w) + abs(bias) + abs(residual)))
    # A 16-bit model's result is narrowed in a pass of its own.
    assert session.get_device_kernels().get("map", 0) <= (dtype == HALF)


@pytest.mark.parametrize("rows", [1, 2, 5, 8])
@pytest.mark.parametrize(("depth", "columns"), [(1160, 37), (24, 530), (1031, 16)])
@pytest.mark.parametrize("dtype", [HALF, np.float32])
def test_row_products(rows, depth, columns, dtype):
    on_matrices = CAPABILITY >= 75 and dtype == HALF and rows > 1 and depth % 8 == 0
    case = call("MatMul", floats(rows, depth), floats(depth, columns))
    check(*bounded_product(case, dtype), "matrix_row_product" if on_matrices else "row_product")


CODES = [
    (4, 32, 1184, None),
    (4, 128, 224, "codes"),
    (4, 64, 200, None),
    (4, 16, 80, "codes"),
    (4, 32, 77, "floats"),
    (8, 32, 592, "codes"),
    (8, 16, 48, None),
]


def bounded_codes(bits, block, depth, zero_points, rows, dtype):
    columns, blocks = 37, -(-depth // block)
    given = {
        None: [],
        "codes": [codes(np.uint8, columns * -(-blocks * bits // 8), seed=1)],
        "floats": [floats(columns * blocks) + 8],
    }[zero_points]
    inputs = (
        floats(rows, depth),
        codes(np.uint8, columns, blocks, block * bits // 8),
        floats(columns * blocks) / 2**bits,
    )
    case = converted(microsoft("MatMulNBits", *inputs, *given, K=depth, N=columns, block_size=block, bits=bits), dtype)
    x, *others = converted(case, np.float32).inputs
    w = np.float64(run_ort(*Call(case.op_type, (np.eye(depth, dtype=np.float32), *others), case.keywords).build())[0])
    # The definition has the weights in the model's type.
    return *case.build(True), within(dtype, x @ w, abs(x) @ abs(w), max(RELATIVE, rounding_of(dtype)))


@pytest.mark.parametrize(("bits", "block", "depth", "zero_points"), CODES)
@pytest.mark.parametrize("rows", [1, 7, 70])
@pytest.mark.parametrize("dtype", [HALF, np.float32])
def test_weights_of_few_bits(bits, block, depth, zero_points, rows, dtype):
    if rows > 8:
        kernel = "tiled_product" if dtype == HALF and zero_points == "floats" else tiled(dtype)
    else:
        fits = dtype == HALF and zero_points != "floats" and bits * block >= 128 and bits * depth % 128 == 0
        kernel = "matrix_row_product" if CAPABILITY >= 75 and fits else "row_product"
    check(*bounded_codes(bits, block, depth, zero_points, rows, dtype), kernel)


@pytest.mark.parametrize("rows", [2, 40])
def test_a_sum_keeps_its_range_on_the_way_into_a_product(rows):
    g = Builder()
    x = g.input(np.full((rows, 32), 60000, HALF))
    total = g.Add(x, x)
    y = g.Add(g.MatMul(total, np.full((32, 32), 2**-7, HALF)), g.Sub(total, total))
    assert np.all(run(g.model(y), g.feed)[0] == 30000)


def test_a_float32_product_of_halves_is_not_rounded_to_them():
    g = Builder()
    x, w = floats(40, 64), floats(64, 40).astype(HALF)
    product = g.MatMul(g.input(x), g.Cast(w, to=1))
    (actual,) = run(g.model(g.Cast(g.Sub(product, np.float32(np.float64(x) @ w)), to=10)), g.feed)
    assert abs(actual).max() < 1e-4


@pytest.mark.parametrize("dtype", [HALF, BFLOAT, np.float32])
def test_infinity_and_nan_stay_in_their_places(dtype):
    x, w = np.round(floats(40, 32) * 4), np.round(floats(32, 40) * 4)
    x[3, 5], x[7, 0], w[9, 11] = np.inf, np.nan, -np.inf
    (actual,) = run(*one_node("MatMul", x.astype(dtype), w.astype(dtype), constants=True), tiled(dtype))
    np.testing.assert_array_equal(actual.astype(np.float32), (x[..., None] * w).sum(1).astype(dtype).astype(np.float32))
    filters = np.ones((24, 8, 3), np.float32)
    filters[1, 0, 0] = np.inf
    ones = np.ones((1, 8, 12), dtype)
    (padded,) = run(*one_node("Conv", ones, filters.astype(dtype), pads=[1, 1], opset=22, constants=True), tiled(dtype))
    assert np.float32(padded[0, 1, :2]).tolist() == [16, np.inf]


@pytest.mark.parametrize(("left", "right"), [(1e-41, 1e37), (1e-36, 1e30), (3.4028235e38, 1e-10), (1e-20, 1e-21)])
def test_float32_keeps_its_range_on_every_path(left, right):
    x, w = np.float32(floats(40, 24).clip(-1, 1) * left), np.float32(floats(24, 40) * right)
    (actual,) = run(*one_node("MatMul", x, w), tiled(np.float32))
    error = RELATIVE * (abs(np.float64(x)) @ abs(w)) + 24 * 2.0**-149
    assert mismatch(actual, Bounded(np.float64(x) @ w, error)) is None


@pytest.mark.parametrize("setting", [None, "0", "False", "1", "True"] if gpu.IS_CUDA else [None])
def test_only_use_tf32_rounds_a_float32_product(setting):
    x, w = floats(70, 200), floats(200, 70)
    rounds = setting in ("1", "True") and (CAPABILITY >= 80 or not KNOWS_PATHS)
    options = {} if setting is None else {"use_tf32": setting}
    (actual,) = run(*one_node("MatMul", x, w), "matrix_product" if rounds else tiled(np.float32), **options)
    worst = (abs(actual - np.float64(x) @ w) / (abs(x) @ abs(w))).max()
    assert worst < (2**-10 if rounds else 1e-6)
    assert worst > 1e-5 or not (rounds and KNOWS_PATHS)


BYTE_PRODUCTS = [
    call("MatMulInteger", codes(np.uint8, 131, 80), codes(np.int8, 80, 67), np.uint8(131), np.int8(-3)),
    call("MatMulInteger", codes(np.int8, 2, 9, 37), codes(np.uint8, 37, 5), np.int8(-7), codes(np.uint8, 5)),
    call("MatMulInteger", codes(np.uint8, 3, 40000), codes(np.uint8, 40000, 3), np.uint8(100), np.uint8(120)),
    call("ConvInteger", codes(np.uint8, 2, 16, 9, 7), codes(np.uint8, 70, 16, 3, 3), np.uint8(9), pads=[1] * 4),
    call("ConvInteger", codes(np.uint8, 1, 6, 9), codes(np.uint8, 8, 3, 3), np.uint8(200), pads=[2, 1], group=2),
]


@table("case", BYTE_PRODUCTS)
@pytest.mark.parametrize("constants", [False, True])
def test_products_of_bytes_are_exact(case, constants):
    (actual,) = run(*case.build(constants), "matrix_integer_product" if HAS_MATRICES else "integer_product")
    np.testing.assert_array_equal(actual, run_loadstone(*case.build())[0])


def attention(queries, keys, depth, width, *mask, heads=(4, 2), **attributes):
    inputs = (
        floats(1, heads[0], queries, depth),
        floats(1, heads[1], keys, depth),
        floats(1, heads[1], keys, width, seed=1),
    )
    return call("Attention", *inputs, *mask, opset=23, **attributes)


def bounded_attention(case, dtype):
    case = converted(case, dtype)
    q, k, v, *mask = converted(case, np.float32).inputs
    expected, terms = (run_ort(*Call(case.op_type, (q, k, y, *mask), case.keywords).build())[0] for y in (v, abs(v)))
    # The definition has the weights in the model's type.
    return *case.build(), within(dtype, expected, terms, max(RELATIVE, rounding_of(dtype)))


def attention_in_tiles(features=64):
    """Lavapipe's shared memory has room for heads of 64 features."""
    return "matrix_attention" if HAS_MATRICES and features <= (160 if gpu.IS_CUDA else 64) else "tiled_attention"


ATTENTIONS = [
    attention(128, 128, 64, 64),
    attention(70, 77, 40, 40, floats(70, 77)),
    attention(150, 150, 16, 24, is_causal=1, softcap=2.0),
    attention(9, 200, 8, 8, floats(1, 1, 9, 200) > 0),
    attention(65, 100, 128, 80, heads=(1, 1)),
    attention(20, 70, 160, 160, heads=(1, 1)),
    attention(20, 70, 168, 8, heads=(1, 1)),
]


@table("case", ATTENTIONS)
def test_attention_in_float16(case):
    check(*bounded_attention(case, HALF), attention_in_tiles(max(x.shape[-1] for x in case.inputs[:3])))


def test_attention_in_float16_counts_a_tiny_weight_beside_a_large_value():
    q, k = np.zeros((1, 1, 9, 8), HALF), np.zeros((1, 1, 200, 8), HALF)
    v = np.where(np.arange(200) == 0, 0, 60000)[:, None] * np.ones((1, 1, 1, 8))
    mask = np.where(np.arange(200) == 0, 0, -np.arange(12, 30, 2)[:, None])
    weights = np.exp(mask) / np.exp(mask).sum(1, keepdims=True)
    (actual,) = run(*one_node("Attention", q, k, HALF(v), HALF(mask), opset=23), attention_in_tiles())
    assert_within(actual, weights @ v, weights @ v, rounding_of(HALF))


def test_attention_in_float16_keeps_hidden_and_extreme_values_apart():
    q, k = floats(1, 1, 70, 8).astype(HALF), floats(1, 1, 150, 8).astype(HALF)
    v, sees = np.full((1, 1, 150, 8), 65504, HALF), np.tile(np.arange(150) != 45, (70, 1))
    assert np.all(run(*one_node("Attention", q, k, v, opset=23), attention_in_tiles())[0] == 65504)
    k[..., 45, :] = v[..., 45, :] = np.nan
    sees[3] = False
    (actual,) = run(*one_node("Attention", q, k, v, sees, opset=23), attention_in_tiles())
    assert np.array_equal(actual[0, 0, :, 0], np.where(np.arange(70) == 3, 0, 65504))


TOKEN_ATTENTIONS = [
    attention(1, 1100, 64, 64, heads=(16, 2)),
    attention(3, 300, 24, 136, floats(1, 6, 3, 300), heads=(6, 1)),
    attention(4, 130, 256, 7, is_causal=1, heads=(2, 2)),
    attention(1, 1, 5, 512, heads=(3, 1)),
]


@table("case", TOKEN_ATTENTIONS)
@pytest.mark.parametrize("dtype", [HALF, np.float32])
def test_attention_for_tokens(case, dtype):
    check(*bounded_attention(case, dtype), "query_attention")


@pytest.mark.parametrize("op_type", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize(("shape", "addend"), [((5, 768), (5, 768)), ((900, 37), (900, 37)), ((2, 3, 8), (3, 1))])
@pytest.mark.parametrize("gives_sum", [False, True])
def test_a_norm_takes_the_sum_before_it(op_type, shape, addend, gives_sum):
    g = Builder(opset=23)
    total = g.Add(g.input(floats(*shape)), g.input(floats(*addend, seed=1)))
    model = g.model(getattr(g, op_type)(total, floats(shape[-1])), *[total] * gives_sum)
    session = gpu.gpu_session(model, place_all=True)
    for actual, expected in zip(session.run(None, g.feed), run_ort(model, g.feed), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    assert session.get_device_kernels() == ({"rows": 1} if shape == addend else {"rows": 1, "map": 1})


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x,
        lambda x: x + 1e6,
        lambda x: x * 1e30,
        lambda x: x * 1e-40,
        lambda x: x * 0 + 1e20,
        lambda x: np.where(np.isin(np.arange(400).reshape(20, 20), [100, 200, 299]), 1e4, x),
    ],
    ids=["plain", "large mean", "huge", "denormal", "equal", "outliers at the pivot"],
)
def test_a_group_norm_reads_its_image_once(make):
    g, x, scale = Builder(), np.float32(make(floats(2, 12, 20, 20))), floats(12)
    image = g.MaxPool(g.input(x), kernel_shape=[1, 1])
    model = g.model(g.GroupNormalization(image, scale, 0 * scale, num_groups=3))
    (actual,) = run(model, g.feed, "moments", "norm_factors")
    groups = np.float64(x).reshape(2, 3, -1)
    distances = groups - groups.mean(2, keepdims=True)
    deviation = np.sqrt((distances**2).mean(2, keepdims=True))
    factor = (1 / np.sqrt(deviation**2 + 1e-5)).repeat(4, 1)[..., None] * scale[:, None, None]
    terms = (abs(distances) + deviation).reshape(x.shape) * abs(factor)
    assert (
        mismatch(actual, Bounded(distances.reshape(x.shape) * factor, RELATIVE * terms + 2.0**-149 * (1 + abs(factor))))
        is None
    )
