"""The operator `falchion::quantize`, whose two results have no derivatives."""

from __future__ import annotations

from typing import Any

import torch

from .. import _native
from .registration import LIBRARY
from .tensors import Tensors

# The side of a block that has one scale.
BLOCK = 128

_TENSORS = Tensors()


def register() -> None:
    schema = "quantize(Tensor x, bool powers_of_two=False) -> (Tensor, Tensor)"
    LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    LIBRARY.impl("quantize", torch._disable_dynamo(_compute), "CompositeExplicitAutograd")
    LIBRARY.impl("quantize", _untracked, "Autograd")
    torch.library.register_fake("falchion::quantize", _fake, lib=LIBRARY)


def _compute(x: torch.Tensor, powers_of_two: bool = False) -> Any:
    return _native.quantize(_TENSORS, x, powers_of_two, "emulator" if x.is_cpu else None)


def _untracked(x: torch.Tensor, powers_of_two: bool = False) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.falchion.quantize.default(x, powers_of_two)


def _fake(x: torch.Tensor, powers_of_two: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    torch._check_value(x.ndim > 0, lambda: "x has no dimensions")
    of_scales = (*x.shape[:-1], (x.shape[-1] + BLOCK - 1) // BLOCK)
    return x.new_empty(x.shape, dtype=torch.float8_e4m3fn), x.new_empty(
        of_scales, dtype=torch.float32
    )
