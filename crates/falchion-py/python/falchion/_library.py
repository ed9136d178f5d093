"""What the native half needs of an array library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from . import _native

Array = TypeVar("Array")
Shape = tuple[int, ...]
# `out` and `out_dtype`.
Output = tuple[Any, Any]
# The name, the dtype, the shape and the row-major bytes of a checkpoint's tensor.
Tensor = tuple[str, str, Shape, bytes]
# A packed weight's bytes, its packing, and a warning or None.
Packed = tuple[bytearray, str, Any]


class Library(ABC, Generic[Array]):
    """PyTorch, CuPy or NumPy. Only the copies to and from bytes wait for a GPU."""

    array_type: type[Array]
    # The types whose arrays mean no more than their elements, though they may define `hooks`.
    plain_types: tuple[type, ...]
    # The methods through which a subclass gives its arrays another meaning, which DLPack would drop.
    hooks: tuple[str, ...] = (
        "__array_finalize__",
        "__array_function__",
        "__array_ufunc__",
        "__array_wrap__",
        "__dlpack__",
        "__matmul__",
        "__rmatmul__",
    )

    @abstractmethod
    def capsule(self, array: Array) -> object:
        """The DLPack capsule of the array's own memory."""

    @abstractmethod
    def empty(self, like: Array, shape: Shape, dtype: str) -> Array:
        """A new row-major array on the device of `like`."""

    @abstractmethod
    def dtype_name(self, dtype: Any) -> str:
        """The name of the caller's `out_dtype`, such as `float16`."""

    @abstractmethod
    def steps(self, array: Array) -> Sequence[int]:
        """The array's strides in bytes."""

    @abstractmethod
    def broadcast(self, array: Array, shape: Shape) -> Array:
        """A view of the array that has this shape."""

    @abstractmethod
    def copy(self, target: Array, source: Array) -> None:
        """Writes `source`, which is broadcast if need be, to `target`."""

    @abstractmethod
    def add(self, target: Array, first: Array, second: Array) -> None:
        """Writes the sum of two arrays, which are broadcast if need be, to `target`."""

    @abstractmethod
    def to_bytes(self, array: Array) -> bytes:
        """The elements in row-major order. It waits for them."""

    @abstractmethod
    def from_bytes(self, like: Array, data: bytearray, dtype: str) -> Array:
        """A new vector of these bytes, on the device of `like`."""

    def place(self, array: Array) -> object:
        """What is equal for the arrays on one device."""
        return None

    def native_name(self, array: Any) -> str:
        """The name of the dtype of what `to_bytes` gives."""
        return self.dtype_name(array.dtype)

    def quantize(self, x: Array, powers_of_two: bool, device: str | None) -> tuple[Array, Array]:
        """The codes and the scales of `x`."""
        has = full_name(type(x))
        raise TypeError(f"x is a {has}, but only PyTorch's tensors have 8-bit floats")

    def call(
        self,
        name: str,
        inputs: tuple[Any, ...],
        output: Output,
        device: str | None,
        options: tuple[Any, ...] = (),
    ) -> Any:
        """Computes the operation `name` of the native half. An absent one of the `inputs` is None."""
        return getattr(_native, name)(self, inputs, output, device, options)

    def scalar(self, like: Array, value: float) -> Array:
        """A temporary `float32` array without dimensions, on the device of `like`."""
        array: Any = self.temporary(like, (), "float32")
        array.fill(value)
        scalar: Array = array
        return scalar

    def allows_tf32(self) -> bool:
        """Whether the library's settings let a product round `float32` inputs to tf32."""
        return False

    def allows_tf32_conv(self) -> bool:
        """The same for a convolution."""
        return False

    def empty_channels_last(self, like: Array, shape: Shape, dtype: str) -> Array:
        """Like `empty`, with the second axis innermost."""
        array: Any = self.empty(like, (shape[0], *shape[2:], shape[1]), dtype)
        moved: Array = array.transpose(0, -1, *range(1, len(shape) - 1))
        return moved

    def is_channels_last(self, array: Any) -> bool:
        """Whether the second axis has a shorter step than all later ones, of which there is a long one."""
        steps = self.steps(array)
        later = [abs(steps[at]) for at in range(2, array.ndim) if array.shape[at] > 1]
        return bool(later and array.shape[1] > 1 and all(abs(steps[1]) < it for it in later))

    def stream(self, ordinal: int) -> int:
        """The `CUstream` that is current on this GPU. By default it is CUDA's default stream."""
        return 0

    def temporary(self, like: Array, shape: Shape, dtype: str) -> Array:
        """Like `empty`, for an array that is dropped once its work is queued."""
        return self.empty(like, shape, dtype)

    def workspace(self, like: Array, size: int) -> Array | None:
        """Bytes that may be dropped once their work is queued, or None to have Falchion allocate."""
        return self.empty(like, (size,), "uint8")

    def packed(self, array: Array, shape: Shape, dtype: str, rank: int = 2) -> Array:
        """A temporary copy of the array, broadcast to `shape`, whose last `rank` axes are row-major.

        Along any other axis that is broadcast, it holds the elements only once.
        """
        whole: Any = self.broadcast(array, shape)
        batches = self.steps(whole)[: max(len(shape) - rank, 0)]
        distinct = whole[(*(slice(None if step else 1) for step in batches), ...)]
        copy = self.temporary(array, tuple(distinct.shape), dtype)
        self.copy(copy, distinct)
        return self.broadcast(copy, shape)

    def mark_written(self, out: Array) -> None:
        """Notes that `out` has new contents, if the library keeps track of that."""

    def export_input(self, array: Array, name: str) -> object:
        """The capsule of an argument that is read, or of a copy if DLPack cannot describe it."""
        self.check(array, name)
        return self.export(array, name)

    def writable(self, out: Array) -> Array:
        """Checks `out` and returns it, or a temporary in its place if DLPack cannot describe it."""
        self.check(out, "out")
        return out

    def export(self, array: Array, name: str) -> object:
        """The capsule of an array that has been checked, or is new."""
        try:
            return self.capsule(array)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"{name} cannot be shared through DLPack: {error}") from error

    def check(self, array: Any, name: str) -> None:
        """Refuses an argument whose memory cannot be used."""
        self.check_type(array, name)

    def check_type(self, array: Any, name: str) -> None:
        """Refuses what is not an array of this library, or means more than its elements."""
        kind = type(array)
        if kind in self.plain_types:
            return
        has, needs = full_name(kind), full_name(self.array_type)
        if not issubclass(kind, self.array_type):
            raise TypeError(f"{name} is a {has}, but must be a {needs} like the first argument")
        added = [it for it in kind.__mro__ if all(it not in t.__mro__ for t in self.plain_types)]
        if any(hook in vars(it) for it in added for hook in self.hooks):
            raise TypeError(
                f"{name} is a {has}, which can mean more than its elements, as with a mask or a "
                f"unit: pass a plain {needs} that holds the values to use"
            )


def full_name(kind: type) -> str:
    """The type's name as a caller would write it."""
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
