"""PyTorch's tensors, as the native half sees them: beneath autograd and every tracer."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from .._library import Library, Shape

# What PyTorch's own compiled kernels call. Unlike `torch.cuda.current_stream`, it builds no object.
_raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)


class Tensors(Library[torch.Tensor]):
    array_type = torch.Tensor
    plain_types = (torch.Tensor, torch.nn.Parameter)
    hooks = ("__matmul__", "__rmatmul__", "__torch_dispatch__", "__torch_function__")

    def capsule(self, array: torch.Tensor) -> object:
        # `Tensor.__dlpack__` refuses parameters even under `no_grad`, and tensors on any GPU but the
        # current one. This also touches no stream, so it is safe during a capture.
        return to_dlpack(array)

    def empty(self, like: torch.Tensor, shape: Shape, dtype: str) -> torch.Tensor:
        return like.new_empty(shape, dtype=getattr(torch, dtype))

    def dtype_name(self, dtype: Any) -> str:
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"out_dtype is {dtype!r}, but must be a torch.dtype")
        return str(dtype).removeprefix("torch.")

    def steps(self, array: torch.Tensor) -> Sequence[int]:
        return [stride * array.element_size() for stride in array.stride()]

    def broadcast(self, array: torch.Tensor, shape: Shape) -> torch.Tensor:
        return array.expand(shape)

    def copy(self, target: torch.Tensor, source: torch.Tensor) -> None:
        target.copy_(source)

    def add(self, target: torch.Tensor, first: torch.Tensor, second: torch.Tensor) -> None:
        torch.add(first.expand_as(target), second, out=target)

    def to_bytes(self, array: torch.Tensor) -> bytes:
        # PyTorch has no copy for some narrow floats, and `Tensor.numpy` would need NumPy.
        plain = array.detach().resolve_neg()
        plain = (plain.view(torch.uint8) if plain.itemsize == 1 else plain).cpu().contiguous()
        return bytes((ctypes.c_char * plain.nbytes).from_address(plain.data_ptr()))

    def from_bytes(self, like: torch.Tensor, data: bytearray, dtype: str) -> torch.Tensor:
        if not data:
            return self.empty(like, (0,), dtype)
        return torch.frombuffer(data, dtype=getattr(torch, dtype)).to(like.device, copy=True)

    def place(self, array: torch.Tensor) -> object:
        return array.device

    def scalar(self, like: torch.Tensor, value: float) -> torch.Tensor:
        return like.new_full((), value, dtype=torch.float32)

    def allows_tf32(self) -> bool:
        return _allows_tf32(torch.backends.cuda.matmul, torch.backends.cuda.matmul)

    def allows_tf32_conv(self) -> bool:
        return _allows_tf32(torch.backends.cudnn, getattr(torch.backends.cudnn, "conv", None))

    def empty_channels_last(self, like: torch.Tensor, shape: Shape, dtype: str) -> torch.Tensor:
        # A view of another tensor could not be changed in place once autograd has seen it.
        order, kind = (0, *range(2, len(shape)), 1), getattr(torch, dtype)
        return torch.empty_permuted(shape, order, dtype=kind, device=like.device)

    def stream(self, ordinal: int) -> int:
        if _raw_stream is None:
            return int(torch.cuda.current_stream(ordinal).cuda_stream)
        return int(_raw_stream(ordinal))

    def mark_written(self, out: torch.Tensor) -> None:
        # A backward pass that has saved the old contents then fails, and gives no wrong gradient.
        torch.autograd.graph.increment_version(out)

    def export(self, array: torch.Tensor, name: str) -> object:
        # This is on every call's path, so it spares the frame of `capsule`.
        try:
            return to_dlpack(array)
        except (BufferError, RuntimeError):
            return super().export(array, name)

    def export_input(self, array: torch.Tensor, name: str) -> object:
        self.check(array, name)
        # DLPack has no place for these bits.
        if array.is_conj() or array.is_neg():
            array = self.packed(array, array.shape, self.dtype_name(array.dtype))
        return self.export(array, name)

    def writable(self, out: torch.Tensor) -> torch.Tensor:
        self.check(out, "out")
        if out.is_inference() and not torch.is_inference_mode_enabled():
            raise ValueError("out was made in inference mode, and cannot be written outside it")
        if out.is_conj() or out.is_neg():
            return self.temporary(out, out.shape, self.dtype_name(out.dtype))
        return out

    def check(self, array: Any, name: str) -> None:
        if type(array) not in self.plain_types:
            self.check_type(array, name)
        if array.layout is not torch.strided or array.is_nested:
            raise TypeError(f"{name} is a sparse or nested tensor, but must be a dense one")
        # Sharded training frees a storage under its views. An offset hides that the address is null.
        if array.storage_offset() and array.numel() and not array.untyped_storage().nbytes():
            raise ValueError(f"{name} has no memory behind its elements")


def _allows_tf32(older: Any, newer: Any) -> bool:
    # From PyTorch 2.9 on, `fp32_precision` follows `allow_tf32`, but not the other way round.
    precision = getattr(newer, "fp32_precision", None)
    return bool(older.allow_tf32 if precision is None else precision == "tf32")
