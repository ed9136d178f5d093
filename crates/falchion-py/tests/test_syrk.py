"""`syrk` on the arrays of every library."""

import numpy
import pytest


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(70, 9), (3, 5, 20), (2, 2, 33, 1), (4, 0), (0, 4)])
def test_the_result_is_whole(lib, whole, dtype, shape):
    a = whole(shape, dtype) * (1 + 2j if "complex" in dtype else 1)
    lib.assert_equal(lib.syrk(lib.put(a)), a @ a.mT)
    lib.assert_equal(lib.syrk(lib.put(a).swapaxes(-1, -2), alpha=-2), -2 * a.mT @ a)


def test_only_the_lower_triangle_of_c_is_read(lib, whole):
    a, c = whole((2, 40, 7), "float16"), whole((2, 40, 40))
    dirty = numpy.where(numpy.tri(40, dtype=bool), c, numpy.float32("nan"))
    expected = 3 * a @ a.mT + 2 * (numpy.tril(c) + numpy.tril(c, -1).mT)
    result = lib.syrk(lib.put(a), lib.put(dirty), alpha=3, beta=2, out_dtype=lib.module.float32)
    lib.assert_equal(result, expected)


def test_refusals(lib, whole):
    a = lib.put(whole((3, 4)))
    with pytest.raises(ValueError, match="must have matrices"):
        lib.syrk(a[0])
    with pytest.raises(ValueError, match=r"c has shape \(3, 4\)"):
        lib.syrk(a, a)
    with pytest.raises(TypeError, match="floats of 16 bits or more"):
        lib.syrk(lib.put(whole((3, 4), "int8")))
