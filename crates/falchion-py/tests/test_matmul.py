"""`matmul` gives what NumPy's does, whatever the shapes, strides and dtypes."""

import numpy
import pytest


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ((70, 40), (40, 50)),
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 3, 5), (5, 4)),
        ((3, 5), (2, 5, 4)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((0, 5), (5, 3)),
        ((3, 0), (0, 4)),
        ((0, 3, 5), (1, 5, 2)),
    ],
)
def test_shapes_are_those_of_numpy(lib, whole, of_a, of_b):
    a, b = whole(of_a), whole(of_b)
    lib.assert_equal(lib.matmul(lib.put(a), lib.put(b)), a @ b)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
def test_the_result_has_the_inputs_dtype(lib, whole, dtype):
    unit = 1j if dtype.startswith("complex") else 1
    a, b = (whole(shape, dtype) + unit * whole(shape, dtype) for shape in [(33, 24), (24, 40)])
    lib.assert_equal(lib.matmul(lib.put(a), lib.put(b)), a @ b)


@pytest.mark.parametrize("of_a", ["int8", "uint8"])
@pytest.mark.parametrize("of_b", ["int8", "uint8"])
def test_bytes_give_int32(lib, whole, of_a, of_b):
    a, b = whole((33, 48), of_a), whole((48, 40), of_b)
    lib.assert_equal(lib.matmul(lib.put(a), lib.put(b)), a.astype("int32") @ b.astype("int32"))


def test_out_dtype_keeps_what_float16_would_lose(lib):
    a = lib.put(numpy.full((2, 32), 255, "float16"))
    result = lib.matmul(a, a.T, out_dtype=lib.module.float32)
    lib.assert_equal(result, numpy.full((2, 2), 32 * 255 * 255, "float32"))
