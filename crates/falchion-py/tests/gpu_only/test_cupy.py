"""CuPy's arrays that DLPack would misdescribe, or that the GPU cannot read, are refused."""

import cupy
import pytest

import falchion


def test_a_stride_of_a_broken_number_of_elements_is_refused():
    memory, b = cupy.zeros(64, "float32"), cupy.zeros((4, 4), "float32")
    with pytest.raises(ValueError, match="a stride of a is not a multiple"):
        falchion.matmul(cupy.ndarray((4, 4), "float32", memory.data, (18, 4)), b)


def test_an_unaligned_array_is_refused():
    memory, b = cupy.zeros(64, "float32"), cupy.zeros((4, 4), "float32")
    with pytest.raises(ValueError, match="the address of a is not a multiple"):
        falchion.matmul(cupy.ndarray((4, 4), "float32", memory.data + 2), b)


def test_a_subclass_with_a_meaning_of_its_own_is_refused():
    class Metres(cupy.ndarray):
        def __array_ufunc__(self, *arguments, **options):
            return NotImplemented

    a = cupy.zeros((4, 4), "float32")
    with pytest.raises(TypeError, match="b is a .* can mean more than its elements"):
        falchion.matmul(a, Metres((4, 4), "float32"))
