"""ONNX Runtime's layers of recent language models, against it: gates, states, experts and caches."""

import ml_dtypes
import numpy as np
import pytest

from ops.test_transformer import COS, SIN
from support.build import codes, floats, ints, one_node
from support.compare import assert_same
from support.engines import loadstone_session, onnxruntime, ort_session, run_loadstone, run_ort
from support.tables import check, check_refusal, microsoft, table

STREAMS = floats(2, 3, 4, 8)
FLAT = STREAMS.reshape(2, 3, 32)
PLACES = np.int64(codes(np.uint8, 3, 2, 3) % 20)


def linear_attention(query_heads, key_heads, heads, decays=1):
    inputs = floats(2, 3, 4 * query_heads), floats(2, 3, 4 * key_heads, seed=1) / 3, floats(2, 3, 5 * heads)
    gates = -abs(floats(2, 3, heads * decays)), abs(floats(2, 3, heads, seed=1)) / 2
    return microsoft(
        "LinearAttention",
        *inputs,
        floats(2, heads, 4, 5),
        *gates,
        q_num_heads=query_heads,
        kv_num_heads=heads,
        outputs=2,
    )


def delta_net(*more, tokens=(6,), ends=None, by_key=False, packed=False, rule="gated_delta", outputs=2, **attributes):
    parts = [floats(*tokens, 2, 8), floats(*tokens, 2, 8, seed=1) / 3, floats(*tokens, 4, 5)]
    if packed:
        parts = [np.concatenate([part.reshape(*tokens, -1) for part in parts], -1), None, None]
    decay = -abs(floats(*tokens, 4, *[8] * by_key)) if "gated" in rule else None
    rate = abs(floats(*tokens, 4, seed=2)) / 2 if "delta" in rule else None
    ends = None if ends is None else np.int32(ends)
    return microsoft(
        "GatedDeltaNet",
        *parts,
        ends,
        decay,
        rate,
        floats(2, 4, 5, 8),
        *more,
        update_rule=rule,
        outputs=outputs,
        **attributes,
    )


def packed_convolution(*more, ends=(0, 1, 7), dilation=1, **attributes):
    inputs = floats(7, 4), floats(4, 1, 3), np.int32(ends), floats(4), floats(2, 4, 2 * dilation)
    return microsoft("VarlenCausalConvWithState", *inputs, *more, dilation=dilation, **attributes)


def experts(activation="relu", tokens=(5,), third=False, **attributes):
    rows = 48 * (1 + (attributes.get("swiglu_fusion", 0) > 0))
    first, second = (floats(4, rows, 32) / 4, floats(4, rows)), (floats(4, 32, 48) / 4, floats(4, 32))
    routing = floats(*tokens, 32), floats(int(np.prod(tokens)), 4)
    more = [floats(4, 48, 32, seed=1) / 4] * third
    return microsoft("MoE", *routing, *first, *second, *more, activation_type=activation, **({"k": 2} | attributes))


def quantized_experts(bits=4, block=0, zero_points=False, tokens=5, mixing=False, **attributes):
    def layer(columns, depth):
        blocks = [depth // block] if block else []
        points = (columns, -(-blocks[0] * bits // 8)) if block else (columns * bits // 8,)
        weights = (
            codes(np.uint8, 4, columns, depth * bits // 8),
            floats(4, columns, *blocks) / 2**bits,
            floats(4, columns),
        )
        return weights, codes(np.uint8, 4, *points, seed=1) if zero_points else None

    (first, first_points), (second, second_points) = layer(192, 64), layer(64, 96)
    more = None, None, None, first_points, second_points, None, abs(floats(tokens, 4, seed=1)) if mixing else None
    options = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "expert_weight_bits": bits} | attributes
    options |= {"block_size": block} if block else {}
    return microsoft("QMoE", floats(tokens, 64), floats(tokens, 4), *first, *second, *more, **options)


def bnb4(kind, *shape, **attributes):
    return microsoft(
        "MatMulBnb4",
        floats(*shape),
        codes(np.uint8, 88),
        floats(11),
        K=35,
        N=5,
        block_size=16,
        quant_type=kind,
        **attributes,
    )


def packed_rows(number, block_bytes, blocks):
    """Bytes below 64 make finite scales."""
    table = codes(np.uint8, 3, block_bytes * blocks) & 0x3B
    return microsoft("GatherPacked", table, np.int64([[2, 0], [7, -1]]), K=256, packed_type=number, output_dtype=1)


def masked_attention(beams=1, cross=False, outputs=3, **attributes):
    query, past = floats(4, 1, 32), [floats(4, 4, 6, 8, seed=i) for i in (1, 2)]
    if cross:
        return microsoft("DecoderMaskedMultiHeadAttention", query, *past, num_heads=4, **attributes)
    sources = np.int32(codes(np.uint8, 4 // beams, beams, 6) % beams)
    inputs = query, floats(4, 1, 32, seed=1), floats(4, 1, 32, seed=2), None, floats(1, 4, 1, 4), *past
    more = np.int32([3]), np.int32([beams]), sources, floats(96)
    options = {"num_heads": 4, "past_present_share_buffer": 1, "outputs": outputs}
    return microsoft("DecoderMaskedMultiHeadAttention", *inputs, *more, **options, **attributes)


def run_ort_with_shared_caches(model, feed, pasts):
    """ORT wants the present in the past's own memory."""
    session = ort_session(model)
    binding = session.io_binding()
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(np.array(value)) for name, value in feed.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    names = [output.name for output in model.graph.output]
    binding.bind_output(names[0])
    for name, past in zip(names[1:], pasts, strict=True):
        binding.bind_ortvalue_output(name, values[past])
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


def shared(*pasts):
    return lambda model, feed: run_ort_with_shared_caches(model, feed, pasts)


def sparse_attention(steps, total, **attributes):
    recent = [floats(1, steps, size, seed=i) for i, size in enumerate((64, 32, 32))]
    past = [floats(1, 2, 64, 16, seed=i) * (np.arange(64) < total - steps)[:, None] for i in (3, 4)]
    rows = np.int32([[0, 1, 3, 5, 8], [0, 1, 3, 6, 9]])
    columns = np.int32([[0, 0, 1, 1, 2, 1, 2, 3, -1], [0, 0, 1, 0, 1, 2, 0, 2, 3]])
    angles = [np.cos(floats(64, 8)), np.sin(floats(64, 8))] if attributes else []
    inputs = *recent, *past, rows, columns, np.int32([total]), np.int32([total]), *angles
    return microsoft(
        "SparseAttention", *inputs, num_heads=4, kv_num_heads=2, sparse_block_size=16, outputs=3, **attributes
    )


@table(
    ("case", "expected"),
    [
        (case, run_ort)
        for case in [
            microsoft("BranchwiseRMSNorm", STREAMS),
            microsoft("BranchwiseRMSNorm", STREAMS, floats(8), epsilon=0.1),
            microsoft("BranchwiseRMSNorm", FLAT, floats(32), num_branches=4),
            microsoft("HyperConnectionPreMix", STREAMS, floats(2, 3, 4), reduction_scale=0.5),
            microsoft("HyperConnectionPreMix", FLAT, floats(2, 3, 32, seed=1), num_branches=4),
            microsoft("HyperConnectionPostMix", STREAMS, floats(2, 3, 8), floats(2, 3, 4, 1), floats(2, 3, 4, 4)),
            microsoft("HyperConnectionPostMix", FLAT, floats(2, 3, 8), floats(2, 3, 4, 8, seed=1), num_branches=4),
            microsoft(
                "EngramGate",
                STREAMS,
                floats(2, 3, 4, 8, seed=1),
                floats(2, 3, 8),
                *[floats(4, 8, seed=i) for i in range(3)],
                outputs=2,
            ),
            microsoft("GatedAdd", FLAT, 2 * FLAT, floats(2, 3, 1)),
            microsoft("GatedRMSNorm", FLAT, floats(8), FLAT + 1),
            microsoft("GatedRMSNorm", FLAT, floats(32), FLAT + 1, activation="sigmoid"),
            microsoft("LinearAttentionGate", FLAT, floats(32), floats(32, seed=1), -FLAT, outputs=2),
            microsoft("ScaledSiLU", FLAT, alpha=0.3),
            microsoft("ScaledSiLU", FLAT, np.float32(2)),
            microsoft("MoEGroupRouter", FLAT, floats(32) / 4, top_k=3, n_group=4, topk_group=2),
            microsoft("MoEGroupRouter", FLAT[0], floats(32), top_k=2, n_group=32, topk_group=5),
            microsoft("MRotaryEmbedding", FLAT, PLACES, COS, SIN, mrope_section=[2, 3, 3], num_heads=2),
            microsoft(
                "MRotaryEmbedding",
                floats(2, 2, 3, 24),
                PLACES,
                COS,
                SIN,
                mrope_section=[4, 2, 2],
                mrope_layout=1,
                interleaved=1,
                num_heads=2,
                rotary_embedding_dim=16,
                scale=0.5,
            ),
            microsoft(
                "CausalConvWithState",
                floats(2, 3, 5),
                floats(3, 1, 3),
                floats(3),
                floats(2, 3, 4),
                dilation=2,
                activation="silu",
                outputs=2,
            ),
            microsoft(
                "CausalConvWithState", STREAMS, floats(32, 1, 3), None, floats(2, 2, 4, 8), channels_last=1, outputs=2
            ),
            linear_attention(4, 2, 2),
            linear_attention(2, 2, 4, decays=4),
            linear_attention(2, 1, 2),
            delta_net(),
            delta_net(ends=[0, 1, 6], by_key=True, qk_l2_norm=1, scale=0.5),
            delta_net(tokens=(2, 3), rule="gated", packed=True),
            delta_net(floats(4), floats(4, seed=1), gate_activation="softplus", beta_activation="sigmoid", packed=True),
            delta_net(floats(4), floats(4, 8), by_key=True, gate_activation="kda", gate_lower_bound=-2.0),
            delta_net(rule="delta"),
            delta_net(None, None, np.int32([2, 9]), state_update_capacity=2, outputs=3),
            packed_convolution(outputs=2),
            packed_convolution(np.int32([3, 2]), dilation=2, activation="swish", state_update_capacity=3, outputs=3),
            experts(),
            experts("gelu", (2, 300), k=1, normalize_routing_weights=1),
            experts("silu", k=4),
            experts("swiglu", swiglu_fusion=1, swiglu_limit=1.0, activation_alpha=1.7, activation_beta=1.0),
            quantized_experts(),
            quantized_experts(4, 32, True, tokens=1),
            quantized_experts(4, 16, tokens=40, mixing=True),
            quantized_experts(8, 0, True, mixing=True, normalize_routing_weights=1),
            quantized_experts(2, 16, True, tokens=2),
            bnb4(0, 2, 3, 35),
            bnb4(1, 1, 35),
            packed_rows(1, 2, 256),
            packed_rows(30, 2, 256),
            packed_rows(2, 18, 8),
            packed_rows(6, 22, 8),
            packed_rows(8, 34, 8),
            packed_rows(13, 176, 1),
            packed_rows(14, 210, 1),
            packed_rows(20, 18, 8),
            packed_rows(23, 136, 1),
            packed_rows(42, 18, 4),
            packed_rows(0, 4, 256),
            masked_attention(cross=True, scale=0.5),
        ]
    ]
    + [
        (masked_attention(), shared("x4", "x5")),
        (masked_attention(2), shared("x4", "x5")),
        (sparse_attention(50, 50), shared("x3", "x4")),
        (sparse_attention(1, 55, do_rotary=1), shared("x3", "x4")),
    ],
)
def test_case(case, expected):
    check(case, expected, 1e-4)


def test_the_router_gives_all_its_scores():
    model, feed = one_node(
        "MoEGroupRouter", floats(3, 256) / 16, floats(5), floats(5, 256), top_k=2, outputs=3, domain="com.microsoft"
    )
    model.graph.node[0].output[0] = ""
    del model.graph.output[0]
    assert_same(run_loadstone(model, feed), run_ort(model, feed), 1e-5, 1e-5)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@table("case", [experts(), quantized_experts(4, 32), bnb4(1, 2, 35), microsoft("GatedRMSNorm", FLAT, floats(8), FLAT)])
def test_16_bits_give_the_float32_result(case, dtype):
    def built(*types):
        inputs = list(case.inputs)
        for wanted in types:
            inputs = [x.astype(wanted) if x is not None and x.dtype.kind not in "iu" else x for x in inputs]
        return one_node(case.op_type, *inputs, constants=True, **case.keywords)

    (actual,), (expected,) = run_loadstone(*built(dtype)), run_ort(*built(dtype, np.float32))
    assert actual.dtype == dtype
    assert abs(actual.astype(np.float32) - expected).max() <= ml_dtypes.finfo(dtype).eps * abs(expected).max()


def written_out_experts(model, feed):
    """What ORT has only on GPUs: a third layer, and Phi-3.5's weights."""
    x, scores, first, first_bias, second, second_bias, third = map(np.float64, feed.values())
    result = np.zeros_like(x)
    for token, row in enumerate(scores):
        for expert in np.argsort(-row)[:2]:
            rest = row[row <= row[expert]]
            near = rest[(row[expert] - rest) / np.maximum(abs(rest), row[expert]) <= 0.02]
            gate = first[expert] @ x[token] + first_bias[expert]
            inner = gate / (1 + np.exp(-gate)) * (third[expert] @ x[token])
            result[token] += (second[expert] @ inner + second_bias[expert]) / np.exp(near - row[expert]).sum()
    return [np.float32(result)]


def test_a_third_layer_and_the_sparse_mixer():
    case = experts("silu", (9,), third=True, use_sparse_mixer=1)
    case.inputs[1][...] = 4 + case.inputs[1] / 10
    check(case, written_out_experts, 1e-4)


@pytest.mark.parametrize("has_zero_points", [0, 1])
def test_matmul_fp_q4(has_zero_points):
    """ORT runs it only with AVX-512."""
    levels, scales, zeros = codes(np.uint8, 5, 2, 32) % 16, floats(5, 2, 1), codes(np.uint8, 5, 2, 1) % 16
    parts = [scales.view(np.uint8), *[zeros] * has_zero_points, levels[..., :16] | levels[..., 16:] << 4]
    weights = ((np.float32(levels) - (zeros if has_zero_points else 8)) * scales).reshape(5, 64)[:, :40]
    case = microsoft(
        "MatMulFpQ4", floats(3, 40), np.concatenate(parts, -1).ravel(), ints(40, 5), blk_quant_type=has_zero_points
    )
    check(case, floats(3, 40) @ weights.T, 1e-4)
    if np._core._multiarray_umath.__cpu_features__.get("AVX512VL"):
        check(case, run_ort, 1e-4)


def cached_attention(steps, end, caches, scales=(None, None), counts=None, **attributes):
    recent = [floats(1, steps, size, seed=end + i) for i, size in enumerate((64, 32, 32))]
    lengths = np.int32([end - 1]), np.int32(end if counts is None else 20)
    more = COS, SIN, None, None, None, *scales, None, None, counts
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "outputs": 3}
    return microsoft("GroupQueryAttention", *recent, *caches, *lengths, *more, **options, **attributes)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(
    ("dtype", "shape", "scales", "attributes"),
    [
        (np.float32, (20, 16), (), {}),
        (np.int8, (20, 16), (1,), {"kv_cache_bit_width": 8}),
        (np.uint8, (20, 8), (1, 2, 1, 16), {"kv_cache_bit_width": 4}),
        (np.float32, (4, 16), (), {"sliding_window_cache": 1, "local_window_size": 4}),
        (np.float32, (6, 16), (), {"sliding_window_cache": 1, "local_window_size": 3}),
        (np.int8, (6, 16), (1, 2, 1, 16), {"sliding_window_cache": 1, "local_window_size": 4, "kv_cache_bit_width": 8}),
    ],
    ids=str,
)
def test_each_kind_of_cache_over_a_text(dtype, shape, scales, attributes, padded):
    caches, end = [np.zeros((1, 2, *shape), dtype)] * 2, 0
    if scales:
        attributes = attributes | dict.fromkeys(
            ["k_quant_type", "v_quant_type"], "PER_CHANNEL" if scales[1:] else "PER_TENSOR"
        )
    scales = [
        (abs(floats(*scales, seed=i)) + 2) / (10 if dtype == np.uint8 else 100) if scales else None for i in (0, 1)
    ]
    for steps in (3, 1, 1, 7, 1, 1, 2):
        end += steps
        if padded and end > 13:
            break
        case = cached_attention(
            7 if padded else steps, end, caches, scales, np.int32([steps]) if padded else None, **attributes
        )
        model, feed = case.build()
        actual, expected = loadstone_session(model).run(None, feed), run_ort(model, feed)
        assert_same(actual[0][:, :steps], expected[0][:, :steps], 1e-4, 1e-4)
        held = min(end, attributes.get("local_window_size", end))
        assert_same([x[:, :, :held] for x in actual[1:]], [x[:, :, :held] for x in expected[1:]], 1e-5, 1e-5)
        caches = actual[1:]


@table(
    ("case", "phrase"),
    [
        (experts(k=5), "there are 4 experts"),
        (experts("swiglu"), "needs either swiglu_fusion or fc3"),
        (quantized_experts(quant_type="fp4"), "format for GPUs"),
        (quantized_experts(expert_weight_bits=8), "input 2"),
        (delta_net(ends=[0, 2, 7]), "must add up to the 6 tokens"),
        (delta_net(tokens=(7,)), "must add up to the 7 tokens"),
        (packed_convolution(ends=[1, 2, 7], outputs=2), "must add up to the 7 tokens"),
        (packed_rows(16, 66, 1), "does not decode"),
        (bnb4(2, 1, 35), '"quant_type" is 2'),
        (sparse_attention(1, 65), "does not fit"),
        (
            cached_attention(1, 1, [floats(1, 2, 2, 16)] * 2, sliding_window_cache=1, local_window_size=3),
            "must hold its window",
        ),
        (cached_attention(1, 1, [codes(np.int8, 1, 2, 2, 16)] * 2), "without scales"),
        (cached_attention(1, 3, [floats(1, 2, 9, 16)] * 2, counts=np.int32([2])), "query_seqlens holds 2"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)
