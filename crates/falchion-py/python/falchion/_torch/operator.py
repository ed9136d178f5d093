"""What an operator says about itself, and how one is computed.

An operator is a named tuple of its arguments: first the tensors, then `out_dtype`, then the options
that the native function of the same name takes. `registration` derives the rest from its methods.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Optional, Protocol, Union

import torch

from .observers import is_dynamo_watching, is_observed
from .tensors import Tensors

# One value for each of an operator's tensors.
PerTensor = Sequence[Optional[torch.Tensor]]

# How ranks share a tensor: by cutting this axis, as terms of a sum, or (None) by each having all of it.
Share = Union[int, Literal["sum"], None]


class Operator(Protocol):
    """One call of an operator."""

    def __iter__(self) -> Iterator[Any]: ...

    def shape(self) -> tuple[int, ...]:
        """The shape of the result, from no more than the shapes of the tensors."""

    def dtype(self) -> torch.dtype:
        """The dtype of the result."""

    def flops(self) -> int:
        """Twice the multiplications of the products."""

    def autocast(self, dtype: torch.dtype) -> Operator:
        """The call to make under an autocast to `dtype`."""

    def saved(self, needs: Sequence[bool]) -> Sequence[bool]:
        """For each tensor and then the result, whether `gradients` reads more than its shape and dtype.

        Only the options decide that, and the tensors may be None.
        """

    def gradients(
        self, result: torch.Tensor, gradient: torch.Tensor, needs: Sequence[bool]
    ) -> PerTensor:
        """The gradient of each tensor that `needs` one. Autograd undoes broadcasts, and casts."""

    def tangent(self, result: torch.Tensor, tangents: PerTensor) -> torch.Tensor:
        """The result's tangent, or one that broadcasts to it."""

    def batched(self, size: int, are_batched: Sequence[bool]) -> torch.Tensor | None:
        """The results for tensors of which some have a first axis of `size`, or None to loop over it."""

    def shares(self) -> Iterator[Sequence[Share]]:
        """The ways to cut the work among ranks: the result's share, and then that of each tensor."""


# The type of each operator, by its name. The type's fields and defaults are the operator's schema.
OPERATORS: dict[str, Any] = {}

TENSORS = Tensors()


@functools.cache
def name_of(kind: type) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", kind.__name__).lower()


def names(kind: Any) -> tuple[str, ...]:
    """The names of the tensors of an operator, or of a call."""
    fields: tuple[str, ...] = kind._fields
    return fields[: fields.index("out_dtype")]


def tensors(call: Operator) -> tuple[Any, ...]:
    fields: Any = call
    found: tuple[Any, ...] = fields[: fields._fields.index("out_dtype")]
    return found


def with_tensors(call: Any, others: Sequence[Any]) -> Any:
    """The same call on `others`."""
    return type(call)(*others, *call[len(others) :])


def apply(call: Operator) -> torch.Tensor:
    """The call's result, as autograd and every tracer see it."""
    if is_observed(tensors(call)):
        return getattr(torch.ops.falchion, name_of(type(call))).default(*call)
    return _compute(call)


def compute(call: Operator) -> torch.Tensor:
    """The call's result from the native half: on the tensors' GPU, or else on the emulator."""
    return _compute_outside_dynamo(call) if is_dynamo_watching() else _compute(call)


def _compute(call: Operator) -> torch.Tensor:
    inputs = tensors(call)
    out_dtype, *options = tuple(call)[len(inputs) :]
    device = "emulator" if inputs[0].is_cpu else None
    return TENSORS.call(name_of(type(call)), inputs, (None, out_dtype), device, tuple(options))


# Dynamo would otherwise compile each method that the native half calls, and an allocation in a compiled
# graph may return memory that its next run reuses.
_compute_outside_dynamo: Any = torch._disable_dynamo(_compute)
