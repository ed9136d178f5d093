"""PyTorch: a call is one of the operators in `torch.ops.falchion`, unless nothing could tell."""

from __future__ import annotations

from typing import Any

import torch

from .. import _native
from .._library import Output
from . import quantize, sharding
from .autograd import NODES
from .conv import Conv
from .grouped import GroupedMatmul
from .linear import Linear
from .matmul import Matmul
from .moe import Moe
from .observers import is_observed, observer
from .operator import OPERATORS, names
from .registration import register
from .syrk import Syrk
from .tensors import Tensors

register(Matmul)
register(Linear)
register(GroupedMatmul)
register(Moe)
register(Conv)
register(Syrk)
quantize.register()


class Torch(Tensors):
    def quantize(self, x: torch.Tensor, powers_of_two: bool, device: str | None) -> Any:
        if not is_observed((x,)):
            return _native.quantize(self, x, powers_of_two, device)
        _check_device(x, device)
        return torch.ops.falchion.quantize.default(x, powers_of_two)

    def call(
        self,
        name: str,
        inputs: tuple[Any, ...],
        output: Output,
        device: str | None,
        options: tuple[Any, ...] = (),
    ) -> Any:
        out, out_dtype = output
        seen_by = observer((*inputs, out))
        if seen_by is None:
            return getattr(_native, name)(self, inputs, output, device, options)
        if seen_by == "gradients" and out is None:
            return NODES[name].apply(None, device, (out_dtype, *options), *inputs)

        if not torch.compiler.is_compiling():
            for argument, tensor in zip((*names(OPERATORS[name]), "out"), (*inputs, out)):
                if tensor is not None and not _takes_operators(tensor):
                    self.check_type(tensor, argument)
            if out_dtype is not None:
                self.dtype_name(out_dtype)
            sharding.register_for(inputs)
        _check_device(inputs[0], device)
        operator = getattr(torch.ops.falchion, name).default
        if out is None:
            return operator(*inputs, out_dtype, *options)

        if out_dtype not in (None, out.dtype):
            raise TypeError(f"out is {out.dtype}, but out_dtype is {out_dtype}")
        # As for PyTorch's own operators, autocast leaves a call with `out` alone.
        with torch.autocast("cuda" if out.is_cuda else "cpu", enabled=False):
            result = operator(*inputs, out.dtype, *options)
        if out.shape != result.shape:
            raise ValueError(f"out has shape {tuple(out.shape)}, but needs {tuple(result.shape)}")
        if out.device != result.device:
            raise ValueError(f"the inputs are on {result.device}, but out is on {out.device}")
        return out.copy_(result)


def _takes_operators(tensor: object) -> bool:
    """Whether it is of a subclass that handles each operator itself, as a fake or a distributed tensor does."""
    own = getattr(type(tensor), "__torch_dispatch__", None)
    return own is not None and own is not torch.Tensor.__torch_dispatch__


def _check_device(first: torch.Tensor, device: str | None) -> None:
    """The operators have no `device`: on the CPU they run the emulator, which the caller must ask for."""
    if device not in (None, "emulator"):
        raise ValueError(
            f'device is {device!r}, but must be "emulator", or None for the arrays\' own GPU'
        )
    if first.is_cpu and device is None:
        raise ValueError('the inputs are on the CPU: move them to a GPU, or pass device="emulator"')
    if first.is_cuda and device is not None:
        raise ValueError("the inputs are on a GPU, but the emulator takes only arrays on the CPU")


LIBRARY = Torch()
