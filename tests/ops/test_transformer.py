"""ONNX Runtime's attention, norm and fused operators, and the recurrent ones, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.build import floats, ints, ramp
from support.engines import run_ort, run_reference
from support.tables import call, check, check_refusal, microsoft, table

X = floats(2, 5, 32)
W = floats(32, 96) / 6
ANGLES = floats(20, 8)
COS, SIN = np.cos(ANGLES), np.sin(ANGLES)
FLAGS = np.int32([[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]])
IDS = np.int32([[1, 5, 2], [0, 3, 3]])


def attention(*optional, **attributes):
    return microsoft("Attention", X, W, floats(96), *optional, num_heads=4, **attributes)


def multi_head(*optional, key=None, **attributes):
    keys = [floats(2, 5, 32, seed=1), floats(2, 5, 16)] if key is None else [key, key + 1]
    return microsoft("MultiHeadAttention", X, *keys, *optional, num_heads=4, **attributes)


def group_query(steps, lengths, room, *optional, packed=False, total=None, **attributes):
    """`lengths` are each item's tokens with the new ones, and `room` is the length of the past's buffer."""
    batch = len(lengths)
    recent = [floats(batch, steps, size, seed=i) for i, size in enumerate((64, 32, 32))]
    if packed:
        recent = [np.concatenate(recent, axis=-1), None, None]
    # What lies after an item's tokens is undefined, so it is zero here.
    filled = np.arange(room)[:, None] < (np.array(lengths) - steps)[:, None, None, None]
    past = [None if room < 0 else floats(batch, 2, room, 16, seed=i) * filled for i in (3, 4)]
    counts = np.int32(lengths) - 1, np.int32(total or max(lengths))
    return microsoft(
        "GroupQueryAttention",
        *recent,
        *past,
        *counts,
        *optional,
        num_heads=4,
        kv_num_heads=2,
        **({"outputs": 3} | attributes),
    )


@pytest.mark.parametrize(
    ("steps", "lengths", "room"),
    [(5, [5, 5], -1), (5, [5], 0), (1, [7, 4], 6), (1, [7, 4], 12), (3, [9], 6), (4, [4], 10)],
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"packed": True},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "packed": True},
        {"local_window_size": 2},
        {"softcap": 1.5, "scale": 0.7},
        {"smooth_softmax": 1},
        {"causal": 0},
    ],
    ids=str,
)
def test_group_query_attention(steps, lengths, room, options):
    check(group_query(steps, lengths, room, *([COS, SIN] if "do_rotary" in options else []), **options), run_ort, 1e-4)


@given(
    st.sampled_from(["RNN", "GRU"]),
    st.sampled_from(["forward", "reverse", "bidirectional"]),
    st.sampled_from([1, 5, 20]),
    st.lists(st.booleans(), min_size=5, max_size=5),
)
def test_recurrent(op_type, direction, size, choices):
    ways, gates = 1 + (direction == "bidirectional"), size * (3 if op_type == "GRU" else 1)
    optional = [floats(ways, 2 * gates), np.int32([4, 1, 3]), floats(ways, 3, size)]
    inputs = [floats(4, 3, 6), floats(ways, gates, 6) / 3, floats(ways, gates, size, seed=1) / 4]
    inputs += [value if given else None for value, given in zip(optional, choices, strict=False)]
    options = {"direction": direction, "hidden_size": size, "outputs": 2} | ({"clip": 0.8} if choices[3] else {})
    options |= {"linear_before_reset": choices[4]} if op_type == "GRU" else {}
    expected = run_ort(*call(op_type, *inputs, **options).build())
    check(call(op_type, *inputs, **options), expected)
    doubles = [x.astype(np.float64) if x is not None and x.dtype == np.float32 else x for x in inputs]
    check(call(op_type, *doubles, **options), [x.astype(np.float64) for x in expected])


@pytest.mark.parametrize("flags", list(itertools.product([0, 1], repeat=4)), ids=str)
def test_fused_matmul(flags):
    attributes = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags, strict=True))
    check(microsoft("FusedMatMul", floats(3, 3, 3, 3), floats(3, 3, 3, 3, seed=1), alpha=0.5, **attributes), run_ort)


@table(
    ("case", "expected"),
    [
        (attention(), run_ort),
        (attention(np.int32([5, 2])), run_ort),
        (attention(np.int32([5, 4, 0, 2]), scale=0.5), run_ort),
        (attention(FLAGS, mask_filter_value=-2.0), run_ort),
        (attention(np.int32(floats(2, 5, 5) > -1), None, floats(1, 4, 5, 5)), run_ort),
        (attention(np.ones((2, 8), np.int32), floats(2, 2, 4, 3, 8), unidirectional=1, outputs=2), run_ort),
        (attention(qkv_hidden_sizes=[40, 40, 16]), run_ort),
        (multi_head(), run_ort),
        (multi_head(floats(80), FLAGS, floats(2, 1, 5, 5)), run_ort),
        (multi_head(None, np.int32([3, 5]), unidirectional=1), run_ort),
        (
            multi_head(
                floats(96),
                None,
                None,
                floats(2, 4, 3, 8),
                floats(2, 4, 3, 8, seed=1),
                key=X,
                unidirectional=1,
                outputs=3,
            ),
            run_ort,
        ),
        (multi_head(np.r_[floats(32), np.zeros(64, np.float32)], key=floats(2, 4, 7, 8)), run_ort),
        (group_query(1, [7, 4], 6, COS, SIN, ints(9, 2)[:, None], floats(2, 1, 1, 7), floats(4), do_rotary=1), run_ort),
        (group_query(3, [3], 0, COS, SIN, ints(4, 5, 6)[None], do_rotary=1, qk_output=2, outputs=4), run_ort),
        (microsoft("RotaryEmbedding", X, ints(3), COS, SIN), run_ort),
        (
            microsoft(
                "RotaryEmbedding",
                X,
                np.int64(FLAGS * 7),
                COS[:, :2],
                SIN[:, :2],
                num_heads=4,
                rotary_embedding_dim=4,
                interleaved=1,
            ),
            run_ort,
        ),
        (microsoft("RotaryEmbedding", floats(2, 3, 5, 16), np.int64(FLAGS), COS, SIN), run_ort),
        (
            call(
                "Attention", *(floats(1, 2, 500, 8, seed=i, dtype=np.float64) for i in range(3)), is_causal=1, opset=23
            ),
            run_reference,
        ),
        (call("Attention", *(floats(1, 2, 500, 8, seed=i) for i in range(3)), is_causal=1, opset=23), run_reference),
        (
            microsoft("SkipLayerNormalization", X, floats(5, 32), floats(32), floats(32, seed=1), floats(32, seed=2)),
            run_ort,
        ),
        (microsoft("SkipSimplifiedLayerNormalization", X, X + 1, floats(32), floats(32, seed=1), epsilon=0.1), run_ort),
        (call("SimplifiedLayerNormalization", X, floats(5, 32), axis=1, outputs=2), run_ort),
        (call("LayerNormalization", X, floats(32), opset=11), run_ort),
        (
            microsoft(
                "EmbedLayerNormalization",
                IDS,
                IDS % 2,
                floats(6, 8),
                floats(4, 8),
                floats(2, 8),
                floats(8),
                floats(8, seed=1),
                FLAGS[:, 2:],
                outputs=3,
            ),
            run_ort,
        ),
        (
            microsoft(
                "EmbedLayerNormalization",
                IDS,
                None,
                floats(6, 8),
                floats(6, 8, seed=1),
                None,
                floats(8),
                floats(8, seed=1),
                None,
                IDS[:1],
                outputs=2,
            ),
            run_ort,
        ),
        (microsoft("Gelu", X), run_ort),
        (microsoft("BiasGelu", X, floats(32)), run_ort),
        (microsoft("FastGelu", X, floats(32)), run_ort),
        (microsoft("QuickGelu", X), run_ort),
        (
            microsoft(
                "FusedGemm",
                X[0],
                W.T,
                floats(96),
                transB=1,
                activation="HardSigmoid",
                activation_alpha=0.3,
                activation_beta=0.4,
            ),
            run_ort,
        ),
        (
            microsoft(
                "FusedConv",
                floats(1, 3, 4, 4),
                floats(2, 3, 1, 1),
                floats(2),
                floats(1, 2, 4, 4),
                activation="Clip",
                activation_params=[-1.0, 2.0],
            ),
            run_ort,
        ),
        (
            microsoft(
                "FusedConv",
                floats(1, 3, 4, 4),
                floats(2, 3, 3, 3),
                activation="LeakyRelu",
                activation_params=[0.3],
                pads=[1] * 4,
            ),
            run_ort,
        ),
        (microsoft("CDist", X[0], X[1, :3], metric="euclidean"), run_ort),
        (microsoft("CDist", np.float64(X[0]), np.float64(X[1]), metric="sqeuclidean"), run_ort),
        (multi_head(None, np.int32([3, 1, 0, 5, 10, 0, 5, 10])), run_ort),
        (group_query(3, [3], 0, COS, SIN, ints(*range(4, 11))[None], do_rotary=1), run_ort),
        *(
            (
                microsoft(
                    "GroupQueryAttention",
                    floats(1, steps, 64),
                    *[ramp(1, 0, 32)] * 2,
                    floats(1, 2, 5, 16),
                    floats(1, 2, 5, 16, seed=1),
                    np.int32([4]),
                    np.int32(5),
                    COS,
                    SIN,
                    num_heads=4,
                    kv_num_heads=2,
                    do_rotary=1,
                    outputs=3,
                ),
                run_ort,
            )
            for steps in (1, 5)
        ),
    ],
)
def test_case(case, expected):
    check(case, expected, 1e-4)


@table(
    ("case", "phrase"),
    [
        (attention(np.int32([1, 2, 3])), "the mask is int32"),
        (attention(do_rotary=1), "does not support"),
        (multi_head(key=floats(2, 5, 30)), "does not divide into 4 heads"),
        (multi_head(key=floats(3, 5, 32)), "do not fit"),
        (multi_head(None, None, floats(3, 1, 5, 5)), "do not broadcast"),
        (group_query(1, [9], 6, total=7), "seqlens_k holds 8"),
        (group_query(1, [9], 6), "a past of 6"),
        (group_query(3, [2], 6), "total_sequence_length is 2"),
        (
            microsoft(
                "GroupQueryAttention",
                ramp(1, 1, 3),
                *[None] * 4,
                np.int32([0]),
                ints(2**63 - 1),
                num_heads=1,
                kv_num_heads=1,
            ),
            "must fit an int32",
        ),
        (call("Attention", ramp(1, 1, 1, 0), *[ramp(1, 1, 2**40, 0)] * 2, opset=23), "is empty, but its other sizes"),
        (group_query(1, [25], 24, COS, SIN, do_rotary=1), "position 24 is out of range"),
        (group_query(1, [2], 1, do_rotary=1), "needs cos_cache"),
        (microsoft("RotaryEmbedding", X, ints(-1), COS, SIN), "position -1 is out of range"),
        (call("RotaryEmbedding", X, COS, SIN, np.int64(FLAGS), num_heads=1, opset=23), "cannot be rotated"),
        (call("Attention", *[floats(1, 1, 2, 4)] * 3, None, None, None, ints(3), opset=24), "holds 3"),
        (call("GroupedMatMul", ramp(1, 2), ramp(2, 2, 2), ints(2)[None], opset=29), "group 2 is out of range"),
        (
            microsoft("EmbedLayerNormalization", IDS, None, floats(5, 8), floats(4, 8), None, floats(8), floats(8)),
            "index 5 is out of range",
        ),
        (microsoft("FusedGemm", X[0], W, activation="Loop"), 'is "Loop"'),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)
