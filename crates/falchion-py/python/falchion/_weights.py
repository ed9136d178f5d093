"""Weights that are packed once, into the layout that kernels read."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, TypeVar

from . import _native
from ._library import Packed, Tensor
from ._packed import PackedData
from ._registry import library_of

_Self = TypeVar("_Self", bound="PackedWeight")


class PackedWeight(PackedData):
    """A weight of shape (n, k) that `falchion.linear` takes in place of an array.

    Attributes:
        data: Its bytes, as an array of the library and on the device of the arrays it was made from.
            A product with an `x` that lies elsewhere first copies them there, and keeps that copy.
        packing: Its format and shape, as the operator `torch.ops.falchion.linear` takes them.
        shape: (n, k).
    """

    _is_sparse: ClassVar[bool]

    def _hold(self: _Self, data: Any, packing: str) -> _Self:
        self.shape, self._format, is_sparse = _native.describe_weight(packing)
        if is_sparse != self._is_sparse:
            raise ValueError(f"a weight of {self._format} is no {type(self).__name__}")
        return super()._hold(data, packing)

    def _take(self: _Self, packed: Packed, like: Any) -> _Self:
        data, packing, warning = packed
        if warning is not None:
            warnings.warn(warning, stacklevel=4)
        return self._hold(library_of(like).from_bytes(like, data, "uint8"), packing)

    @classmethod
    def from_bytes(cls: type[_Self], data: bytes, like: Any) -> _Self:
        """The weight that `to_bytes` gave, in any release, beside the array `like`."""
        return cls.__new__(cls)._take(_native.open_weight(bytes(data)), like)

    def to_bytes(self) -> bytes:
        """The whole weight, with the version of its layout."""
        return library_of(self.data).to_bytes(self.data)

    def dequantize(self) -> Any:
        """The values that the weight stands for, as an array of float32 beside `data`."""
        values = _native.unpack_weight(self.to_bytes())
        return library_of(self.data).from_bytes(self.data, values, "float32").reshape(self.shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._format}, shape={self.shape})"


class SparseWeight(PackedWeight):
    """A `weight` of shape (n, k) in which each aligned four elements of a row have two zeros or more.

    Its dtype has 16 or 8 bits, and is that of `x`.

    Raises:
        ValueError: The weight is not 2:4 sparse. The message has the first such place.
    """

    _is_sparse = True

    def __init__(self, weight: Any) -> None:
        self._take(_native.pack_sparse(_tensor("weight", weight)), weight)


class QuantizedWeight(PackedWeight):
    """Codes and scales for an `x` of float16 or bfloat16, from tensors as a checkpoint holds them.

    Scales are float16, bfloat16 or float32. A `group_size` of -1 means one group for all of k. Where
    a library has no dtype for 8-bit floats, uint8 holds their bits.

    Raises:
        TypeError: A tensor has another dtype than the format's.
        ValueError: A shape does not fit the others.
    """

    _is_sparse = False

    def __init__(self) -> None:
        raise TypeError("state the format, with `QuantizedWeight.from_gptq` or one of its kin")

    @classmethod
    def _of(cls, packed: Packed, like: Any) -> QuantizedWeight:
        return cls.__new__(cls)._take(packed, like)

    @classmethod
    def from_gptq(
        cls,
        qweight: Any,
        qzeros: Any,
        scales: Any,
        g_idx: Any = None,
        *,
        group_size: int,
        version: Literal[1, 2, "gptq", "gptq_v2"],
        bits: int = 4,
    ) -> QuantizedWeight:
        """A GPTQ layer. `version` is the `checkpoint_format`: the first stores each zero less one."""
        if version not in (1, 2, "gptq", "gptq_v2"):
            raise ValueError(f"version is {version!r}, but must be 1 or 'gptq', or 2 or 'gptq_v2'")
        tensors = _tensors(qweight=qweight, qzeros=qzeros, scales=scales)
        indices, is_v2 = _optional("g_idx", g_idx), version in (2, "gptq_v2")
        return cls._of(
            _native.pack_gptq(tensors, indices, _groups(bits, group_size), is_v2), qweight
        )

    @classmethod
    def from_awq(
        cls, qweight: Any, qzeros: Any, scales: Any, *, group_size: int
    ) -> QuantizedWeight:
        """An AWQ layer of the version `gemm`."""
        tensors = _tensors(qweight=qweight, qzeros=qzeros, scales=scales)
        return cls._of(_native.pack_awq(tensors, _groups(4, group_size)[1]), qweight)

    @classmethod
    def from_compressed_tensors(
        cls,
        weight_packed: Any,
        weight_scale: Any,
        weight_shape: Sequence[int],
        weight_zero_point: Any = None,
        weight_g_idx: Any = None,
        *,
        group_size: int,
        bits: int = 4,
    ) -> QuantizedWeight:
        """A `pack-quantized` layer of compressed-tensors."""
        packed = _native.pack_compressed_tensors(
            _tensors(weight_packed=weight_packed, weight_scale=weight_scale),
            [
                _optional("weight_zero_point", weight_zero_point),
                _optional("weight_g_idx", weight_g_idx),
            ],
            _sides("weight_shape", weight_shape),
            _groups(bits, group_size),
        )
        return cls._of(packed, weight_packed)

    @classmethod
    def from_int8(
        cls, weight: Any, scale: Any, *, block: Sequence[int] | None = None
    ) -> QuantizedWeight:
        """int8 codes, with one `scale` for all, for each row, or for each `block` of (rows, columns)."""
        return cls._of(_pack_bytes(weight, scale, block, is_float=False), weight)

    @classmethod
    def from_fp8(
        cls, weight: Any, scale: Any, *, block: Sequence[int] | None = None
    ) -> QuantizedWeight:
        """As `from_int8`, for e4m3. A checkpoint's `weight_scale_inv` is such a `scale`."""
        return cls._of(_pack_bytes(weight, scale, block, is_float=True), weight)

    @classmethod
    def from_mxfp4(cls, blocks: Any, scales: Any) -> QuantizedWeight:
        """MXFP4 as safetensors hold it: (n, k / 32, 16) or (n, k / 2) bytes, and (n, k / 32) exponents."""
        return cls._of(_native.pack_mxfp4(_tensors(blocks=blocks, scales=scales)), blocks)

    @classmethod
    def from_nvfp4(
        cls,
        weight: Any,
        weight_scale: Any,
        *,
        weight_scale_2: Any = None,
        weight_global_scale: Any = None,
    ) -> QuantizedWeight:
        """NVFP4, with ModelOpt's `weight_scale_2` or compressed-tensors' `weight_global_scale`."""
        if (weight_scale_2 is None) == (weight_global_scale is None):
            raise ValueError(
                "pass either weight_scale_2, which multiplies, or weight_global_scale, which divides"
            )
        whole = weight_global_scale if weight_scale_2 is None else weight_scale_2
        whole = whole.item() if hasattr(whole, "item") else whole
        tensors = _tensors(weight=weight, weight_scale=weight_scale)
        return cls._of(_native.pack_nvfp4(tensors, whole, weight_scale_2 is None), weight)

    @classmethod
    def from_gguf(cls, blocks: Any, kind: Any, shape: Sequence[int]) -> QuantizedWeight:
        """The bytes of a GGUF tensor whose `shape` is (n, k), the reverse of the file's order.

        `kind` is "Q4_0", "Q8_0", "Q4_K", "Q6_K" or "MXFP4", or that member of `gguf`'s enumeration.
        """
        name = str(getattr(kind, "name", kind))
        return cls._of(
            _native.pack_gguf(_tensor("blocks", blocks), name, _sides("shape", shape)), blocks
        )


def _tensor(name: str, array: Any) -> Tensor:
    library = library_of(array, name)
    library.check(array, name)
    return name, library.native_name(array), tuple(array.shape), library.to_bytes(array)


def _tensors(**arrays: Any) -> list[Tensor]:
    return [_tensor(name, array) for name, array in arrays.items()]


def _optional(name: str, array: Any) -> Tensor | None:
    return None if array is None else _tensor(name, array)


def _groups(bits: int, group_size: int) -> tuple[int, int | None]:
    if bits not in (4, 8):
        raise ValueError(f"bits is {bits}, but must be 4 or 8")
    if group_size != -1 and not 0 < group_size < 2**31:
        raise ValueError(f"group_size is {group_size}, but must be a size, or -1 for all of k")
    return bits, None if group_size == -1 else group_size


def _sides(name: str, sides: Sequence[int]) -> list[int]:
    given = [int(side) for side in sides]
    if len(given) != 2 or not all(0 <= side < 2**31 for side in given):
        raise ValueError(f"{name} is {tuple(given)}, but must be two sizes: rows and columns")
    return given


def _pack_bytes(weight: Any, scale: Any, block: Sequence[int] | None, is_float: bool) -> Packed:
    codes, (name, dtype, shape, values) = _tensors(weight=weight, scale=scale)
    if block is None and len(codes[2]) == 2:
        n, k = codes[2]
        if shape in ((n,), (n, 1)):
            block, shape = (1, max(k, 1)), (n, 1)
        elif math.prod(shape) == 1:
            block, shape = (max(n, 1), max(k, 1)), (1, 1)
        else:
            raise ValueError(
                f"scale has shape {shape}, but needs one element or the shape ({n}, 1) for a weight "
                f"of shape {codes[2]}, unless `block` says what each scale covers"
            )
    sides = _sides("block", (1, 1) if block is None else block)
    return _native.pack_bytes([codes, (name, dtype, shape, values)], sides, is_float)
