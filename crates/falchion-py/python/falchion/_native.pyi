from typing import Any

from ._library import Library, Output, Packed, Tensor

VERSION: str

# `activation`, `gated`, `batch_invariant`, `fast_accum`, and a packed weight's `packing`.
_LinearOptions = tuple[str | None, bool, bool, bool, str | None]
# The bits of a code, and the size of a group.
_Groups = tuple[int, int | None]

def matmul(
    library: Library[Any],
    inputs: tuple[Any, Any],
    output: Output,
    device: str | None,
    options: tuple[()],
    /,
) -> Any: ...
def linear(
    library: Library[Any],
    inputs: tuple[Any, Any, Any, Any, Any, Any],
    output: Output,
    device: str | None,
    options: _LinearOptions,
) -> Any: ...
def grouped_matmul(
    library: Library[Any],
    inputs: tuple[Any, Any, Any, Any, Any],
    output: Output,
    device: str | None,
    options: tuple[()],
    /,
) -> Any: ...
def syrk(
    library: Library[Any],
    inputs: tuple[Any, Any],
    output: Output,
    device: str | None,
    options: tuple[float, float],
) -> Any: ...
def moe(
    library: Library[Any],
    inputs: tuple[Any, ...],
    output: Output,
    device: str | None,
    options: tuple[str | None, bool, bool, str | None, str | None],
) -> Any: ...
def conv(
    library: Library[Any],
    inputs: tuple[Any, Any, Any, Any],
    output: Output,
    device: str | None,
    options: tuple[Any, ...],
) -> Any: ...
def warm_up(
    library: Library[Any],
    weight: object,
    max_rows: int,
    epilogue: tuple[bool, tuple[int, ...] | None, object],
    device: str | None,
    options: _LinearOptions,
) -> None: ...
def quantize(
    library: Library[Any], x: Any, has_powers_of_two: bool, device: str | None
) -> tuple[Any, Any]: ...
def pack_gptq(
    tensors: list[Tensor], g_idx: Tensor | None, groups: _Groups, is_v2: bool, /
) -> Packed: ...
def pack_awq(tensors: list[Tensor], group_size: int | None, /) -> Packed: ...
def pack_compressed_tensors(
    tensors: list[Tensor], optional: list[Tensor | None], shape: list[int], groups: _Groups, /
) -> Packed: ...
def pack_bytes(tensors: list[Tensor], block: list[int], is_float: bool, /) -> Packed: ...
def pack_mxfp4(tensors: list[Tensor], /) -> Packed: ...
def pack_nvfp4(tensors: list[Tensor], global_scale: float, divides: bool, /) -> Packed: ...
def pack_gguf(blocks: Tensor, kind: str, shape: list[int], /) -> Packed: ...
def pack_sparse(weight: Tensor, /) -> Packed: ...
def open_weight(data: bytes, /) -> Packed: ...
def unpack_weight(data: bytes, /) -> bytearray: ...
def describe_weight(packing: str, /) -> tuple[tuple[int, int], str, bool]: ...
