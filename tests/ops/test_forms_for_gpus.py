"""The operators that ONNX Runtime has only on GPUs, against its CPU provider on the nodes that they stand for."""

import numpy as np
import pytest

from support.build import floats, one_node
from support.engines import run_ort
from support.tables import check, microsoft, table

IMAGE, SCALE, BIAS = floats(2, 5, 4, 12), floats(12), floats(12, seed=1)
ROWS = floats(3, 4, 16)
LENGTHS = np.int32([1, 4, 2])
IS_TOKEN = np.arange(4) < LENGTHS[:, None]
OFFSETS = np.int32(np.argsort(~IS_TOKEN.ravel(), kind="stable").reshape(3, 4))
ENDS = np.int32([0, 1, 5, 7])
HEADS = floats(3, 4, 2, 3, 8)
QUERY, KEY, VALUE = (HEADS[:, :, :, i].reshape(3, 4, 16) for i in range(3))
SCORE_BIAS = floats(1, 2, 4, 4)


def ort(op_type, *inputs, **attributes):
    return run_ort(*one_node(op_type, *inputs, **attributes))[0]


def contrib(op_type, *inputs, **attributes):
    return ort(op_type, *inputs, domain="com.microsoft", **attributes)


def first(x):
    return np.ascontiguousarray(x.transpose(0, 3, 1, 2))


def group_norm(x, swish):
    y = ort("GroupNormalization", first(x), SCALE, BIAS, num_groups=3).transpose(0, 2, 3, 1)
    return y / (1 + np.exp(-y)) if swish else y


def skip_group_norm(*shape):
    total = IMAGE + floats(*shape, seed=2).reshape(2, *(shape[1:3] if len(shape) == 4 else (1, 1)), 12) + BIAS
    case = microsoft(
        "SkipGroupNorm", IMAGE, SCALE, BIAS, floats(*shape, seed=2), BIAS, groups=3, activation=1, outputs=2
    )
    return case, lambda *_: [group_norm(total, True), total]


def position_bias(is_bidirectional):
    """As T5's code has it."""
    distance, buckets, first_bucket = np.arange(200)[None] - np.arange(150)[:, None], 32, 0
    if is_bidirectional:
        buckets, first_bucket = 16, 16 * (distance > 0)
    distance = abs(distance) if is_bidirectional else -np.minimum(distance, 0)
    exact = buckets // 2
    far = np.log(np.float32(distance.clip(1)) / exact) / np.float32(np.log(128 / exact)) * (buckets - exact)
    bucket = first_bucket + np.where(distance < exact, distance, np.minimum(exact + far.astype(int), buckets - 1))
    weights = floats(32, 2)
    inputs = weights.T.reshape(32, 2), np.int64(150), np.int64(200)
    case = microsoft("RelativePositionBias", *inputs, max_distance=128, is_bidirectional=is_bidirectional)
    return case, weights[bucket].transpose(2, 0, 1)[None]


def gated_position_bias():
    weights, bias, factor = floats(8, 6), floats(6), floats(1, 2, 1, 1)
    heads = (ROWS + floats(16)).reshape(3, 4, 2, 8).transpose(0, 2, 1, 3)
    update, reset = np.split(1 / (1 + np.exp(-(heads @ weights + bias).reshape(3, 2, 4, 2, 3).sum(-1))), 2, -1)
    case = microsoft("GatedRelativePositionBias", ROWS, floats(16), SCORE_BIAS, weights, bias, factor, num_heads=2)
    return case, (update * (reset * factor - 1) + 2) * SCORE_BIAS


def attended(*optional):
    return contrib("MultiHeadAttention", QUERY, KEY, VALUE, *optional, num_heads=2)


@table(
    ("case", "expected"),
    [
        (microsoft("GroupNorm", IMAGE, SCALE, BIAS, groups=3, activation=1), lambda *_: group_norm(IMAGE, True)),
        (
            microsoft("GroupNorm", first(IMAGE), SCALE, BIAS, groups=3, activation=0, channels_last=0),
            lambda *_: first(group_norm(IMAGE, False)),
        ),
        skip_group_norm(2, 5, 4, 12),
        skip_group_norm(2, 1, 1, 12),
        skip_group_norm(2, 12),
        (
            microsoft("NhwcConv", IMAGE, floats(6, 3, 2, 6), floats(6), group=2, pads=[1, 0, 1, 1], strides=[2, 1]),
            lambda *_: ort(
                "Conv", first(IMAGE), first(floats(6, 3, 2, 6)), floats(6), group=2, pads=[1, 0, 1, 1], strides=[2, 1]
            ).transpose(0, 2, 3, 1),
        ),
        (
            microsoft("BiasSplitGelu", ROWS, floats(16)),
            lambda *_: (ROWS + floats(16))[..., :8] * ort("Gelu", (ROWS + floats(16))[..., 8:]),
        ),
        (microsoft("BiasAdd", ROWS, floats(16), QUERY), ROWS + floats(16) + QUERY),
        (
            microsoft("GemmFastGelu", ROWS, floats(16, 5), floats(5)),
            lambda *_: contrib("FastGelu", ROWS @ floats(16, 5), floats(5)),
        ),
        (
            microsoft("MultiHeadAttention", HEADS, None, None, floats(48), LENGTHS, num_heads=2),
            lambda *_: attended(floats(48), LENGTHS),
        ),
        (microsoft("MultiHeadAttention", QUERY, HEADS[:, :, :, 1:], num_heads=2), lambda *_: attended()),
        (microsoft("RemovePadding", ROWS, LENGTHS, outputs=4), [ROWS[IS_TOKEN], OFFSETS, ENDS, np.int32([4])]),
        (microsoft("RestorePadding", ROWS[IS_TOKEN], OFFSETS), ROWS * IS_TOKEN[..., None]),
        (
            microsoft(
                "PackedAttention",
                ROWS[IS_TOKEN],
                floats(16, 48) / 4,
                floats(48),
                OFFSETS,
                ENDS,
                SCORE_BIAS,
                num_heads=2,
            ),
            lambda *_: contrib(
                "Attention", ROWS, floats(16, 48) / 4, floats(48), LENGTHS, None, SCORE_BIAS, num_heads=2
            )[IS_TOKEN],
        ),
        (
            microsoft(
                "PackedMultiHeadAttention",
                *(x[IS_TOKEN] for x in (QUERY, KEY, VALUE)),
                floats(48),
                OFFSETS,
                ENDS,
                num_heads=2,
            ),
            lambda *_: attended(floats(48), LENGTHS)[IS_TOKEN],
        ),
        (
            microsoft(
                "PackedMultiHeadAttention", HEADS[IS_TOKEN], None, None, None, OFFSETS, ENDS, SCORE_BIAS, num_heads=2
            ),
            lambda *_: attended(None, LENGTHS, SCORE_BIAS)[IS_TOKEN],
        ),
        position_bias(0),
        position_bias(1),
        gated_position_bias(),
    ],
)
def test_case(case, expected):
    check(case, expected, 1e-4)


@pytest.mark.parametrize("swish", [0, 1])
def test_a_float16_group_norm_keeps_its_float32_scale(swish):
    image = IMAGE.astype(np.float16)
    case = microsoft("GroupNorm", image, SCALE, BIAS, groups=3, activation=swish)
    check(case, group_norm(np.float32(image), swish).astype(np.float16), 1e-3)
