"""NumPy's arrays, which only the emulator takes."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy

from ._library import Library, Output, Shape


class NumPy(Library[numpy.ndarray]):
    array_type = numpy.ndarray
    plain_types = (numpy.ndarray, numpy.matrix, numpy.memmap)

    def capsule(self, array: numpy.ndarray) -> object:
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:
            # Before 2.1, NumPy has only the older capsule, and refuses to export a read-only array
            # such as a broadcast one. So it gets a writable view of the same memory.
            interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
            alias = SimpleNamespace(__array_interface__=interface, owner=array)
            return numpy.asarray(alias).__dlpack__()

    def empty(self, like: numpy.ndarray, shape: Shape, dtype: str) -> numpy.ndarray:
        return numpy.empty(shape, dtype)

    def dtype_name(self, dtype: Any) -> str:
        return str(numpy.dtype(dtype))

    def steps(self, array: numpy.ndarray) -> Sequence[int]:
        return tuple(array.strides)

    def broadcast(self, array: numpy.ndarray, shape: Shape) -> numpy.ndarray:
        return numpy.broadcast_to(array, shape)

    def copy(self, target: numpy.ndarray, source: numpy.ndarray) -> None:
        numpy.copyto(target, source)

    def add(self, target: numpy.ndarray, first: numpy.ndarray, second: numpy.ndarray) -> None:
        numpy.add(first, second, out=target)

    def native_name(self, array: Any) -> str:
        return str(array.dtype.name)

    def to_bytes(self, array: numpy.ndarray) -> bytes:
        return bytes(array.astype(array.dtype.newbyteorder("="), copy=False).tobytes())

    def from_bytes(self, like: numpy.ndarray, data: bytearray, dtype: str) -> numpy.ndarray:
        return numpy.frombuffer(data, dtype).copy()

    def call(
        self,
        name: str,
        inputs: tuple[Any, ...],
        output: Output,
        device: str | None,
        options: tuple[Any, ...] = (),
    ) -> Any:
        result = super().call(name, inputs, output, device, options)
        # As with `@`, a matrix gives a matrix, so that a later `*` is still a matrix product.
        has_matrix = any(isinstance(array, numpy.matrix) for array in inputs)
        if has_matrix and output[0] is None and numpy.ndim(result) == 2:
            return numpy.asarray(result).view(numpy.matrix)
        return result

    def export_input(self, array: numpy.ndarray, name: str) -> object:
        self.check(array, name)
        if _is_beyond_dlpack(array):
            array = self.packed(array, array.shape, array.dtype.name)
        return self.export(array, name)

    def writable(self, out: numpy.ndarray) -> numpy.ndarray:
        self.check(out, "out")
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        return self.temporary(out, out.shape, out.dtype.name) if _is_beyond_dlpack(out) else out


def _is_beyond_dlpack(array: numpy.ndarray) -> bool:
    """Whether it holds numbers that are byte-swapped, or that lie a broken number of elements apart."""
    if array.dtype.kind not in "iufc":
        return False
    return not array.dtype.isnative or any(step % array.itemsize for step in array.strides)


LIBRARY = NumPy()
