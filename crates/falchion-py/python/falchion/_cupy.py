"""CuPy's arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cupy
import numpy

from ._library import Library, Shape


class CuPy(Library[cupy.ndarray]):
    array_type = cupy.ndarray
    plain_types = (cupy.ndarray,)

    def capsule(self, array: cupy.ndarray) -> object:
        # -1 asks for no ordering with another stream: the product runs on the current one.
        return array.__dlpack__(stream=-1)

    def empty(self, like: cupy.ndarray, shape: Shape, dtype: str) -> cupy.ndarray:
        with like.device:
            return cupy.empty(shape, dtype)

    def dtype_name(self, dtype: Any) -> str:
        return str(cupy.dtype(dtype))

    def steps(self, array: cupy.ndarray) -> Sequence[int]:
        return tuple(array.strides)

    def broadcast(self, array: cupy.ndarray, shape: Shape) -> cupy.ndarray:
        return cupy.broadcast_to(array, shape)

    def copy(self, target: cupy.ndarray, source: cupy.ndarray) -> None:
        with target.device:
            cupy.copyto(target, source)

    def add(self, target: cupy.ndarray, first: cupy.ndarray, second: cupy.ndarray) -> None:
        with target.device:
            cupy.add(first, second, out=target)

    def to_bytes(self, array: cupy.ndarray) -> bytes:
        return bytes(array.get().tobytes())

    def from_bytes(self, like: cupy.ndarray, data: bytearray, dtype: str) -> cupy.ndarray:
        with like.device:
            return cupy.array(numpy.frombuffer(data, dtype), blocking=True)

    def place(self, array: cupy.ndarray) -> object:
        return array.device.id

    def scalar(self, like: cupy.ndarray, value: float) -> cupy.ndarray:
        with like.device:
            return super().scalar(like, value)

    def stream(self, ordinal: int) -> int:
        return int(cupy.cuda.get_current_stream(ordinal).ptr)

    def temporary(self, like: cupy.ndarray, shape: Shape, dtype: str) -> cupy.ndarray:
        if not _is_capturing(like):
            return self.empty(like, shape, dtype)
        with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
            return self.empty(like, shape, dtype)

    def workspace(self, like: cupy.ndarray, size: int) -> cupy.ndarray | None:
        return None if _is_capturing(like) else super().workspace(like, size)

    def check(self, array: Any, name: str) -> None:
        super().check(array, name)
        # CuPy's DLPack export says nothing of the byte order, and rounds strides to whole elements.
        if not array.dtype.isnative:
            raise TypeError(f"{name} is byte-swapped, so the GPU cannot read it")
        size = array.itemsize
        if not array.flags.c_contiguous and any(step % size for step in array.strides):
            raise ValueError(f"a stride of {name} is not a multiple of its element size")


def _is_capturing(like: cupy.ndarray) -> bool:
    """Whether a graph is being captured on the array's device, so that CuPy's pool must be avoided.

    The pool sets nothing aside for a graph, whose replays would then overwrite whichever array got
    the memory next. An allocation in stream order becomes part of the graph instead.
    """
    with like.device:
        return bool(cupy.cuda.get_current_stream().is_capturing())


LIBRARY = CuPy()
