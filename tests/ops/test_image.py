"""Resizing, transposed convolution, sampling and detection."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from support.build import floats, ints, ramp
from support.engines import run_ort, run_reference
from support.tables import call, check, check_refusal, table

MAPPINGS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
IMAGE = floats(2, 3, 6, 7)
BOXES = np.float32([[0, 0, 5, 4], [1.3, 2.2, 1.5, 2.4], [-3, -3, 20, 20], [4, 4, 1, 1]])


def numbers(low, high, count):
    return st.lists(st.integers(low, high), min_size=count, max_size=count)


@given(st.integers(1, 3), st.integers(1, 3), st.booleans(), st.sampled_from([1, 1, 5, 18]), st.data())
def test_conv_transpose(rank, groups, has_bias, filters, draw):
    sizes, kernel, strides, dilations = (draw.draw(numbers(1, high, rank)) for high in (5, 4, 3, 2))
    pads = draw.draw(numbers(0, 2, 2 * rank))
    extra = [draw.draw(st.integers(0, stride - 1)) for stride in strides]
    for i in range(rank):
        assume((sizes[i] - 1) * strides[i] + (kernel[i] - 1) * dilations[i] + extra[i] >= pads[i] + pads[rank + i])
    channels = draw.draw(st.integers(1, 3)) * groups
    inputs = [floats(2, channels, *sizes), floats(channels, filters, *kernel), *[floats(filters * groups)][:has_bias]]
    attributes = {"group": groups, "strides": strides, "dilations": dilations, "pads": pads, "output_padding": extra}
    expected = run_ort(*call("ConvTranspose", *inputs, **attributes).build())[0]
    check(call("ConvTranspose", *inputs, **attributes), expected)
    check(call("ConvTranspose", *(x.astype(np.float64) for x in inputs), **attributes), expected.astype(np.float64))


@given(st.sampled_from(["linear", "cubic"]), st.sampled_from(MAPPINGS), numbers(2, 12, 2), st.booleans(), st.booleans())
def test_resize_to_sizes(mode, mapping, sizes, antialias, exclude):
    options = {"antialias": antialias, "exclude_outside": exclude, "coordinate_transformation_mode": mapping}
    check(call("Resize", IMAGE[:1, :1], None, None, ints(1, 1, *sizes), mode=mode, **options), run_reference, 1e-4)


@given(
    st.sampled_from(["nearest", "linear"]),
    st.sampled_from(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    st.sampled_from(["half_pixel", "asymmetric", "pytorch_half_pixel"]),
    st.lists(st.sampled_from([0.5, 0.75, 1, 1.5, 2, 3, 1 / 3]), min_size=2, max_size=2),
)
def test_resize_by_scales(mode, rounding, mapping, scales):
    options = {"mode": mode, "nearest_mode": rounding, "coordinate_transformation_mode": mapping}
    check(call("Resize", IMAGE, None, np.float32([1, 1, *scales]), **options), run_ort)


@given(
    st.sampled_from(["linear", "nearest", "cubic"]), st.sampled_from(["zeros", "border", "reflection"]), st.booleans()
)
def test_grid_sample(mode, padding, corners):
    options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    check(call("GridSample", IMAGE, floats(2, 5, 4, 2), **options), run_ort, 1e-4)


@table(
    ("case", "expected"),
    [
        (
            call(
                "Resize",
                ramp(10),
                None,
                np.float32([0.7]),
                nearest_mode="floor",
                coordinate_transformation_mode="asymmetric",
            ),
            run_ort,
        ),
        (call("Resize", IMAGE, np.float32([1, 1, 0.5, 2.5]), opset=10), run_ort),
        (call("Resize", IMAGE, ramp(0), ramp(0), ints(2, 3, 4, 9), mode="linear", opset=11), run_ort),
        (call("Resize", np.uint8([0, 255, 255, 0]), None, None, ints(8), mode="cubic"), run_reference),
        (call("Resize", np.array(["a", "b"], dtype=object), None, None, ints(4)), np.array(list("aabb"), dtype=object)),
        (call("Resize", np.float32([1, np.inf]), None, None, ints(3), mode="linear"), np.float32([1, np.inf, np.inf])),
        (call("Resize", ramp(0, 1, 2, 2), None, np.float32([1, 1, 2, 2])), ramp(0, 1, 4, 4)),
        (call("Upsample", IMAGE, scales=[1.0, 1, 2, 3], mode="linear", opset=7), run_ort),
        (call("Upsample", IMAGE, height_scale=2.0, width_scale=1.0, opset=1), IMAGE.repeat(2, axis=2)),
        (call("ConvTranspose", IMAGE, floats(3, 2, 3, 4), strides=[2, 3], auto_pad="SAME_UPPER"), run_ort),
        (call("ConvTranspose", IMAGE, floats(3, 2, 3, 4), strides=[2, 3], auto_pad="SAME_LOWER"), run_ort),
        (call("ConvTranspose", IMAGE, floats(3, 2, 3, 3), strides=[2, 2], output_shape=[12, 16]), run_ort),
        (call("RoiAlign", IMAGE, BOXES[:3], ints(0, 1, 1), output_height=2, output_width=3), run_ort),
        (
            call(
                "RoiAlign",
                IMAGE,
                BOXES,
                ints(0, 1, 1, 0),
                mode="max",
                sampling_ratio=2,
                coordinate_transformation_mode="output_half_pixel",
            ),
            run_ort,
        ),
        (
            call("ConvTranspose", ramp(1, 0, 1), ramp(0, 1, 2**30), ramp(1) + 3, pads=[0, 2**30 - 2]),
            np.float32([[[3, 3]]]),
        ),
        (call("RoiAlign", IMAGE, BOXES[:0], ints()), ramp(0, 3, 1, 1)),
        (
            call("MaxRoiPool", IMAGE, np.c_[np.float32([0, 1, 1, 0]), BOXES], pooled_shape=[2, 3], spatial_scale=0.8),
            run_ort,
        ),
        (
            call(
                "NonMaxSuppression", floats(2, 50, 4), floats(2, 3, 50), ints(9), np.float32([0.2]), np.float32([-0.5])
            ),
            run_ort,
        ),
        (call("NonMaxSuppression", ramp(1, 0, 4), ramp(1, 1, 0), ints(9)), np.zeros((0, 3), np.int64)),
        (
            call(
                "DeformConv",
                floats(2, 4, 5, 5),
                floats(6, 2, 2, 2),
                floats(2, 16, 3, 3),
                floats(6),
                floats(2, 8, 3, 3),
                group=2,
                offset_group=2,
                strides=[2, 2],
                pads=[1, 1, 0, 0],
            ),
            run_ort,
        ),
        (
            call("GridSample", IMAGE, np.float32([3e38, 1e30, -1e30, 0]).reshape(2, 1, 1, 2)),
            np.zeros((2, 3, 1, 1), np.float32),
        ),
        (call("LpPool", IMAGE, kernel_shape=[2, 3], p=3, pads=[1, 1, 0, 0]), run_ort),
        (call("GlobalLpPool", IMAGE, p=3), run_ort),
        (call("LRN", floats(1, 7, 2, 2), size=3, alpha=0.5), run_ort),
        (call("InstanceNormalization", IMAGE, floats(3), floats(3, seed=1)), run_ort),
        (call("MeanVarianceNormalization", IMAGE, across_channels=1, opset=8), (IMAGE - IMAGE.mean()) / IMAGE.std()),
        (call("ThresholdedRelu", IMAGE, alpha=0.5, opset=8), IMAGE * (IMAGE > 0.5)),
        (call("LpNormalization", np.float32([[0, 0], [3, 4]])), np.float32([[0, 0], [0.6, 0.8]])),
        (call("Resize", ramp(5), None, np.float32([1.1]), mode="linear"), ramp(5)),
        (call("PRelu", -ramp(1, 2, 2), np.float32([1, 10]), opset=6), np.float32([[[0, -1], [-20, -30]]])),
    ],
)
def test_case(case, expected):
    check(case, expected)


@table(
    ("case", "phrase"),
    [
        (call("Resize", IMAGE), "either scales or sizes"),
        (call("Resize", IMAGE, None, np.float32([1, 1, 0, 1])), "above 0"),
        (call("Resize", IMAGE, None, np.float32([1, 1, 1e30, 1e30])), "overflow|larger than|more elements"),
        (call("Resize", IMAGE, None, None, ints(2, 3)), "sizes is"),
        (call("Resize", ramp(0), None, None, ints(2)), "is empty"),
        (call("Resize", IMAGE, None, None, ints(2, 3, 4, 4), mode="area"), 'is "area"'),
        (call("ConvTranspose", IMAGE, floats(2, 2, 1, 1)), "has 3 channels"),
        (call("ConvTranspose", IMAGE, floats(3, 2, 1, 1), pads=[4, 0, 4, 0]), "padding"),
        (call("GridSample", IMAGE, floats(2, 1, 1, 3)), "the grid"),
        (call("GridSample", ramp(*[1] * 30), ramp(*[1] * 29, 28), padding_mode="border"), "rank 3 to 10"),
        (call("RoiAlign", IMAGE, BOXES[:1], ints(2)), "in image 2"),
        (call("RoiAlign", IMAGE, np.float32([[0, 0, 1e30, 1e30]]), ints(0)), "spans"),
        (call("MaxUnpool", ramp(1, 1, 1), ints(2)[None, None], kernel_shape=[2]), "index 2 is out of range"),
        (call("Col2Im", ramp(1, 4, 5), ints(3, 3), ints(2, 2)), r"must have the shape \[1,4,4\]"),
        (call("GroupNormalization", IMAGE, floats(3), floats(3), num_groups=2), "do not divide"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)
