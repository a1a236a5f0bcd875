"""Where the windows of pools and convolutions fall, for sizes at which the standard and ORT part ways."""

import itertools

import numpy as np
import pytest

from support.build import Builder, codes, floats, ramp
from support.compare import assert_same
from support.engines import run_loadstone, run_ort
from support.tables import call, check, check_refusal, microsoft, table

f32 = np.float32
SAME = ["SAME_UPPER", "SAME_LOWER"]
POOLS = [("MaxPool", {}), ("LpPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]


def test_a_pool_over_an_image_of_one_row_leaves_something_to_average():
    g = Builder()
    y = g.GlobalAveragePool(g.MaxPool(g.input(ramp(1, 1, 1, 8)), kernel_shape=[2, 2], strides=[2, 2]))
    for optimize in (False, True):
        assert_same(run_loadstone(g.model(y), g.feed, optimize=optimize), [f32([[[[4]]]])])


@pytest.mark.parametrize(("op_type", "attributes"), POOLS)
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize("padding", [{"auto_pad": "VALID"}, {"pads": [0, 0, 0, 0]}, {"pads": [1, 0, 0, 1]}])
def test_a_window_may_hang_over_the_end(op_type, attributes, ceil_mode, padding):
    window = {"kernel_shape": [4, 3], "strides": [3, 2], "ceil_mode": ceil_mode, "opset": 19}
    for rows, columns in [(1, 2), (2, 6), (3, 1), (5, 2), (6, 6)]:
        check(call(op_type, floats(1, 3, rows, columns), **window, **padding, **attributes), run_ort)


def test_a_window_that_is_two_strides_too_large_is_refused():
    check_refusal(call("MaxPool", ramp(1, 1, 1), kernel_shape=[5], strides=[2]), "the window spans 5")


@pytest.mark.parametrize("auto_pad", SAME)
@pytest.mark.parametrize(("op_type", "attributes"), POOLS)
def test_same_pools_with_a_stride_above_the_kernel(op_type, attributes, auto_pad):
    window = {"kernel_shape": [2, 1], "strides": [7, 5], "auto_pad": auto_pad, "opset": 19}
    for size in range(8, 15):
        x = floats(1, 3, size, size + 1)
        # ORT runs this MaxPool only where its indices are wanted.
        with_indices = call(op_type, x, outputs=2 if op_type == "MaxPool" else 1, **window, **attributes)
        check(with_indices, run_ort)
        check(call(op_type, x, **window, **attributes), run_ort(*with_indices.build())[0])


@pytest.mark.parametrize("auto_pad", SAME)
@pytest.mark.parametrize("operator", ["Conv", "FusedConv", "ConvInteger", "ConvTranspose"])
def test_same_convolutions_with_a_stride_above_the_kernel(operator, auto_pad):
    for size, strides in itertools.product(range(8, 15, 2), ([7, 5], [1, 8])):
        x, weights = floats(1, 2, size, size + 1), floats(2, 2, 2, 1)
        if operator == "ConvInteger":
            x, weights = codes(np.uint8, *x.shape), codes(np.uint8, *weights.shape)
        make, extra = (microsoft, {"activation": "Relu"}) if operator == "FusedConv" else (call, {})
        check(make(operator, x, weights, strides=strides, auto_pad=auto_pad, **extra), run_ort)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_max_pool_gives_nan_as_pytorch_does(dtype):
    x = dtype([[[2, np.nan, 7, 4, np.nan, np.nan]]])
    expected = [dtype([[[np.nan, np.nan, 7, np.nan, np.nan]]]), np.int64([[[1, 1, 2, 4, 5]]])]
    check(call("MaxPool", x, kernel_shape=[2], outputs=2), expected)
    check(call("MaxPool", x, kernel_shape=[2]), expected[0])


@table(
    ("case", "expected"),
    [
        (call("AveragePool", np.float64([[[1.5e308, 1.5e308]]]), kernel_shape=[2]), 1.5e308),
        *((call("LpPool", np.float64([[[3, 4]]]) * unit, kernel_shape=[2]), 5 * unit) for unit in (1e200, 1e-200)),
        (call("LpPool", f32([[[1e30, 1e30]]]), kernel_shape=[2], p=20), 1e30 * 2 ** (1 / 20)),
        *(
            (call("GlobalLpPool", f32([[[unit, unit]]]), p=p), unit * 2 ** (1 / p))
            for p in (1, 2, 3)
            for unit in (1e30, 1e-30, 0, np.inf, np.nan)
        ),
    ],
)
def test_no_sum_or_power_leaves_the_range_before_the_result(case, expected):
    for optimize in (False, True):
        result = run_loadstone(*case.build(), optimize=optimize)
        assert_same(result, [np.full((1, 1, 1), expected, case.inputs[0].dtype)], 1e-5)
