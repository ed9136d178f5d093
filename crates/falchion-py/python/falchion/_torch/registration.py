"""Telling PyTorch's dispatcher about an operator."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from .._imports import when_imported
from . import autograd
from .dtypes import without_autocast
from .operator import OPERATORS, apply, compute, name_of, names, tensors, with_tensors

LIBRARY = torch.library.Library("falchion", "DEF")

# The schema's word for each annotation of an operator's fields.
_SCHEMA_TYPES = {
    "torch.Tensor": "Tensor",
    "torch.Tensor | None": "Tensor?",
    "torch.dtype | None": "ScalarType?",
    "str | None": "str?",
    "str": "str",
    "bool": "bool",
    "int": "int",
    "float": "float",
    "list[int]": "int[]",
    "list[torch.SymInt]": "SymInt[]",
}


def register(kind: Any) -> None:
    """Makes the `Operator` type `kind` one of `torch.ops.falchion`."""
    name = name_of(kind)
    OPERATORS[name] = kind
    LIBRARY.define(f"{name}({_parameters(kind)}) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
    packet = getattr(torch.ops.falchion, name)

    LIBRARY.impl(name, lambda *arguments: compute(kind(*arguments)), "CompositeExplicitAutograd")
    LIBRARY.impl(name, autograd.kernel(kind, packet.default), "Autograd", with_keyset=True)
    for device, key in [("cpu", "AutocastCPU"), ("cuda", "AutocastCUDA")]:
        LIBRARY.impl(name, functools.partial(_autocast, kind, packet.default, device), key)
    torch.library.register_fake(packet.default, lambda *it: _fake(kind(*it)), lib=LIBRARY)
    torch.library.register_vmap(packet.default, functools.partial(_vmap, kind), lib=LIBRARY)
    when_imported("torch.utils.flop_counter", lambda: _count_flops(kind, packet))


def _parameters(kind: Any) -> str:
    def parameter(field: str) -> str:
        annotation = kind.__annotations__[field].__forward_arg__
        default = f"={kind._field_defaults[field]}" if field in kind._field_defaults else ""
        return f"{_SCHEMA_TYPES[annotation]} {field}{default}"

    return ", ".join(map(parameter, kind._fields))


def _fake(call: Any) -> torch.Tensor:
    # One meta tensor among real ones leads here too, and must not give an unwritten result.
    for name, tensor in zip(names(call), call):
        if tensor is not None and tensor.device != call[0].device:
            raise ValueError(
                f"{names(call)[0]} is on {call[0].device}, but {name} is on {tensor.device}"
            )
    if hasattr(call, "empty"):
        return call.empty()
    return call[0].new_empty(call.shape(), dtype=call.dtype())


def _autocast(kind: Any, operator: Any, device: str, *arguments: Any) -> torch.Tensor:
    with without_autocast():
        return operator(*kind(*arguments).autocast(torch.get_autocast_dtype(device)))


def _vmap(
    kind: Any, info: Any, axes: Sequence[int | None], *arguments: Any
) -> tuple[torch.Tensor, int]:
    call = kind(*arguments)
    # The dispatcher leaves out the last arguments if they have their defaults.
    axes = [*axes, *[None] * len(names(kind))]
    pairs = [
        (tensor, False) if axis is None else (tensor.movedim(axis, 0), True)
        for tensor, axis in zip(tensors(call), axes)
    ]
    moved, are_batched = zip(*pairs)
    result = with_tensors(call, moved).batched(info.batch_size, are_batched)
    if result is None:
        members = ([it[at] if has else it for it, has in pairs] for at in range(info.batch_size))
        result = torch.stack([apply(with_tensors(call, member)) for member in members])
    return result, 0


def _count_flops(kind: Any, packet: Any) -> None:
    from torch.utils.flop_counter import register_flop_formula

    def flops(*arguments: Any, out_val: object = None) -> int:
        count: int = kind(*arguments).flops()
        return count

    register_flop_formula(packet, get_raw=True)(flops)
