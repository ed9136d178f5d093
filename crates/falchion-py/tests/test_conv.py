"""Convolutions on the arrays of every library."""

import numpy
import pytest
from numpy.lib.stride_tricks import sliding_window_view


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("is_last", [False, True])
def test_the_result_keeps_the_order(lib, whole, dtype, is_last):
    x, weight, bias = whole((2, 5, 7, 9), dtype), whole((4, 5, 2, 3), dtype), whole((4,), dtype)
    padded = numpy.pad(x, [(0, 0), (0, 0), (0, 1), (2, 2)])
    windows = sliding_window_view(padded, (2, 3), (2, 3))[:, :, ::2]
    sums = numpy.einsum("nchwrs,kcrs->nkhw", windows, weight) + bias[:, None, None]
    residual = whole(sums.shape, dtype)
    axis = -1 if is_last else 1
    x = lib.module.moveaxis(lib.put(numpy.moveaxis(x, 1, axis).copy()), axis, 1)
    arrays = x, lib.put(weight), lib.put(bias)
    result = lib.conv(*arrays, (2, 1), [(0, 1), 2], activation="relu", residual=lib.put(residual))
    lib.assert_equal(result, numpy.maximum(sums + residual, 0))
    steps = result.stride() if lib.name == "torch" else result.strides
    assert (steps[1] < steps[3]) == is_last


def test_rows(lib):
    x, ones = lib.put(numpy.float32([[1, 2, 3, 4, 5]])), lib.put(numpy.ones((1, 1, 4), "float32"))
    lib.assert_equal(lib.conv(x, ones, padding="same"), numpy.float32([[6, 10, 14, 12, 9]]))
    taps = lib.put(numpy.float32([[[1, 10]]]))
    result = lib.conv_transpose(x[:, :3], taps, stride=3, output_padding=1)
    lib.assert_equal(result, numpy.float32([[1, 10, 0, 2, 20, 0, 3, 30, 0]]))
    lib.assert_equal(lib.conv(x[None][:0], ones), numpy.zeros((0, 1, 2), "float32"))


def test_bytes_are_summed_exactly(lib):
    x = lib.put(numpy.full((1, 20, 3), -128, "int8"))
    lib.assert_equal(lib.conv(x, x), numpy.int32([[[60 * 128 * 128]]]))


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        ((9, 6, 3, 3), {"dilation": (1, 5)}, "width the filter spans 11 .* has 10"),
        ((9, 5, 3, 3), {}, "channels.* 5.* 6"),
        ((8, 2, 3, 3), {"groups": 3}, "3 groups do not divide the 8 channels"),
        ((9, 6), {}, "3 to 5 axes"),
        ((9, 6, 3, 3), {"stride": 0}, "stride is 0"),
        ((9, 6, 3, 3), {"padding": -1}, "padding is"),
        ((9, 6, 3, 3), {"stride": (1, 1, 1)}, "3 numbers, but there are 2"),
        ((9, 6, 3, 3), {"stride": 2, "padding": "same"}, "needs a stride of 1"),
        ((9, 6, 3, 3), {"activation": "tanh"}, "activation is 'tanh'"),
    ],
)
def test_refusals(lib, whole, weight, options, message):
    with pytest.raises(ValueError, match=message):
        lib.conv(lib.put(whole((1, 6, 10, 10))), lib.put(whole(weight)), **options)
