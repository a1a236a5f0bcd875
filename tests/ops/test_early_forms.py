"""The operators that only ONNX Runtime's CPU provider still has, and its smaller ones, against it."""

import numpy as np

from support.build import codes, floats, ints
from support.engines import run_ort
from support.tables import call, check, check_refusal, microsoft, table

IMAGE = floats(2, 3, 6, 7)
BOXES = np.float32([[0, 0, 1, 1], [0.2, 0.9, 0.7, 0.1], [-0.3, 0.5, 0.8, 1.4]])
WORDS = np.int32([[1, 2, 3, 4, 5], [4, 0, 0, 0, 0], [3, 1, 2, 0, 0]])
LINES = np.int32(np.arange(7) < np.array([7, 7, 5, 5, 3, 1])[:, None])[None, None]
SOURCE = ints(1, 5, 3, 4, 5, 3, 9)


def attention_lstm(direction, layer=0, lengths=None, **attributes):
    ways, attended = 1 + (direction == "bidirectional"), layer or 5
    cell = floats(4, 2, 3), floats(ways, 24, 3 + attended) / 2, floats(ways, 24, 6) / 2, floats(ways, 48), lengths
    states = floats(ways, 2, 6), floats(ways, 2, 6, seed=1), floats(ways, 18)
    memory = floats(ways, 6, 7), floats(ways, 5, 7), floats(ways, 7), floats(2, 3, 5), np.int32([3, 2])
    weights = floats(ways, 11, layer) if layer else None
    options = {"direction": direction, "hidden_size": 6, "outputs": 3}
    return microsoft("AttnLSTM", *cell, *states, *memory, weights, **options, **attributes)


def hashes(dtype, *optional, **attributes):
    ids = np.array([[3, 9, 2, 7, 2, 5], [8, 2, 2, 4, 1, 6]], dtype)
    tables = codes(dtype, 3), np.array([7, 11, 13, 101], dtype)
    options = {"max_ngram_size": 3, "n_head_per_ngram": 2, "pad_id": 4} | attributes
    return microsoft("NGramHashMapping", ids, *tables, *optional, outputs=2, **options)


def packed_hashes(*optional, ends=(0, 1, 8), **attributes):
    inputs = ints(3, 9, 2, 7, 2, 5, 8, 1), codes(np.int64, 4), ints(7, 11, 13), np.int32(ends)
    return microsoft(
        "VarlenNGramHashMapping", *inputs, *optional, max_ngram_size=4, n_head_per_ngram=1, pad_id=4, **attributes
    )


SEGMENTS = np.int32([0, 1, 1, 2, 2, 2, 2, 3])
PAST_IDS = np.int64([[1, 2, 3], [7, 6, 5]])


@table(
    ("case", "expected"),
    [
        (case, run_ort)
        for case in [
            call("Affine", IMAGE, alpha=2.0, beta=-1.0, opset=9),
            call("Crop", IMAGE, border=[1, 2, 0, 1], opset=9),
            call("Crop", IMAGE, border=[1, 2, 0, 0], scale=[3, 4], opset=9),
            call("DynamicSlice", IMAGE, ints(1, -3), ints(9, -1), ints(1, 3), opset=9),
            call("ImageScaler", IMAGE, scale=0.5, bias=[1.0, 2.0, 3.0], opset=9),
            call("MemcpyFromHost", IMAGE),
            call("MemcpyToHost", IMAGE),
            call("ParametricSoftplus", 30 * IMAGE, alpha=0.5, beta=2.0, opset=9),
            call("Scale", IMAGE, scale=3.0, opset=9),
            call("ScaledTanh", IMAGE, alpha=2.0, beta=0.5, opset=9),
            microsoft(
                "ConvTransposeWithDynamicPads", IMAGE, floats(3, 2, 3, 3), ints(1, 0, 2, 1), floats(2), strides=[2, 1]
            ),
            microsoft("CropAndResize", IMAGE, BOXES, np.int32([1, 0, 1]), np.int32([4, 5]), extrapolation_value=7.0),
            microsoft("CropAndResize", IMAGE, BOXES, np.int32([1, 0, 1]), np.int32([1, 3]), mode="nearest"),
            microsoft("ExpandDims", IMAGE, np.int32(-2)),
            microsoft("GatherND", IMAGE, np.int32([[1, 2], [0, 0]])),
            microsoft("GridSample", IMAGE, floats(2, 3, 4, 2), mode="bicubic", padding_mode="border"),
            microsoft("Inverse", floats(2, 4, 4)),
            microsoft("Inverse", np.float64([[0, 2], [1, 0]])),
            microsoft("MatMulInteger16", codes(np.int16, 3, 2), codes(np.int16, 2, 4)),
            microsoft("MaxpoolWithMask", IMAGE, LINES, kernel_shape=[2, 2], strides=[2, 2]),
            microsoft("Pad", IMAGE[0, 0], ints(1, 0, -1, 2)[None], np.float32([3])),
            microsoft("Pad", IMAGE[0, 0], ints(1, 0, 1, 2), mode="reflect"),
            microsoft("Range", np.int16([2]), np.int16([9])),
            microsoft("Range", np.float32(2), np.float32(-1), np.float32(-0.5)),
            microsoft("SampleOp", IMAGE),
            microsoft("TransposeMatMul", IMAGE, IMAGE, transB=1, alpha=0.5),
            microsoft("Trilu", IMAGE, np.int64(1), upper=0),
            microsoft("UnfoldTensor", IMAGE, dim=2, size=3, step=2),
            microsoft("UnfoldTensor", codes(np.int64, 5), size=5),
            microsoft("Unique", np.float32([2, 1, 1, 3, 4, 3]), outputs=3),
            microsoft("WordConvEmbedding", WORDS, floats(4, 1, 2, 3), floats(4), floats(6, 3)),
            microsoft("NGramRepeatBlock", np.int64([[0, 1, 0, 2, 0], [1, 1, 1, 3, 2]]), floats(2, 4), ngram_size=2),
            microsoft("BifurcationDetector", SOURCE, ints(2, 4, 5), ints(0), outputs=2),
            microsoft("BifurcationDetector", SOURCE, ints(2), ints(1), ints(5, 3, 7, 1, 1, 1, 1), outputs=2),
            microsoft("BifurcationDetector", SOURCE, ints(2, 1), ints(5), ints(3, 9, 4), outputs=2),
            microsoft("BifurcationDetector", SOURCE, ints(8, 5, 3), ints(0), max_ngram_size=2, outputs=2),
            microsoft("DynamicTimeWarping", floats(1, 6, 11)),
            microsoft("DynamicTimeWarping", np.round(floats(9, 4))),
            attention_lstm("forward"),
            attention_lstm("bidirectional", 4, np.int32([4, 2]), clip=1.0),
            attention_lstm("reverse", 2, input_forget=1),
            hashes(np.int64),
            hashes(np.int32, np.int32([[1, 2], [7, 6]]), np.int32([0, 7, 18, 31]), np.int32(2), reset_on_eos=1),
            hashes(np.int64, np.int64([[1, 3], [7, 6]]), None, np.int64(2), np.int32([[0, 0, 1, 1, 1, 2]] * 2)),
            packed_hashes(outputs=2),
            packed_hashes(PAST_IDS, ints(0, 7, 18), np.int64(2), SEGMENTS, reset_on_eos=1, outputs=3),
            packed_hashes(
                PAST_IDS,
                None,
                None,
                SEGMENTS,
                np.int32([[5, 0, 0], [1, 1, 1]]),
                np.int32([5, 2]),
                state_update_capacity=3,
                outputs=4,
            ),
        ]
    ],
)
def test_case(case, expected):
    check(case, expected, 1e-4)


def test_an_empty_word_has_an_embedding_of_zeros():
    """ORT leaves that memory as it was."""
    case = microsoft("WordConvEmbedding", 0 * WORDS, floats(4, 1, 2, 3), floats(4), floats(6, 3))
    check(case, np.zeros((3, 4), np.float32))


@table(
    ("case", "phrase"),
    [
        (call("Crop", IMAGE, border=[1, 2, 0], opset=9), "must be four sizes"),
        (call("Crop", IMAGE, border=[1, 2, 0, 0], scale=[5, 4], opset=9), "out of range"),
        (microsoft("CropAndResize", IMAGE, BOXES, np.int32([1, 2, 1]), np.int32([4, 5])), "is in image 2"),
        (microsoft("Inverse", floats(2, 3)), "not square"),
        (microsoft("UnfoldTensor", IMAGE, size=8), "shorter than a window of 8"),
        (microsoft("NGramRepeatBlock", np.int64([[0, 9, 0]]), floats(1, 4), ngram_size=2), "holds 9"),
        (microsoft("BifurcationDetector", SOURCE, ints(2), ints(1), ints(5), outputs=2), "do not fit"),
        (attention_lstm("forward", 0, np.int32([4, 5])), "holds the length 5"),
        (packed_hashes(ends=(0, 9, 8)), "must add up to the 8 tokens"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)
