"""The operator `falchion::conv`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from . import activations, dtypes
from .operator import TENSORS, PerTensor, Share, apply


class Conv(NamedTuple):
    """One pass. The factors are x and the weight for "fprop", dy and the weight for "dgrad", and x and dy
    for "wgrad". So the gradients of each pass are the other two."""

    x: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor | None
    residual: torch.Tensor | None
    out_dtype: torch.dtype | None
    kind: str
    # The spatial size of a gradient.
    size: list[torch.SymInt]
    stride: list[int]
    before: list[int]
    after: list[int]
    dilation: list[int]
    groups: int
    channels_last: bool
    activation: str | None

    def shape(self) -> tuple[int, ...]:
        x, weight = self.x.shape, self.weight.shape
        if self.kind == "dgrad":
            return (x[0], weight[1] * self.groups, *self.size)
        if self.kind == "wgrad":
            return (weight[1], x[1] // self.groups, *self.size)

        def mismatch() -> str:
            return f"cannot convolve x of shape {tuple(x)} and weight of shape {tuple(weight)}"

        torch._check_value(x[1] == weight[1] * self.groups, mismatch)
        size = []
        for at, (pixels, taps) in enumerate(zip(x[2:], weight[2:])):
            room = pixels + self.before[at] + self.after[at] - self.dilation[at] * (taps - 1) - 1
            torch._check_value(room >= 0, mismatch)
            size.append(room // self.stride[at] + 1)
        return (x[0], weight[0], *size)

    def dtype(self) -> torch.dtype:
        return self.out_dtype or dtypes.of_product(self.x.dtype)

    def empty(self) -> torch.Tensor:
        """A tensor with the strides of the result."""
        make = TENSORS.empty_channels_last if self.channels_last else TENSORS.empty
        return make(self.x, self.shape(), TENSORS.dtype_name(self.dtype()))

    def flops(self) -> int:
        x, weight, result = self.x.shape, self.weight.shape, self.shape()
        y, w = {"fprop": (result, weight), "dgrad": (x, weight), "wgrad": (weight, result)}[
            self.kind
        ]
        count: int = 2 * math.prod(y) * math.prod(w[1:])
        return count

    def autocast(self, dtype: torch.dtype) -> Conv:
        if not (dtypes.is_autocast(self.x) and dtypes.is_autocast(self.weight)):
            return self
        bias, residual = (
            it if it is None else it.to(self.out_dtype or dtype)
            for it in (self.bias, self.residual)
        )
        x, weight = self.x.to(dtype), self.weight.to(dtype)
        return self._replace(x=x, weight=weight, bias=bias, residual=residual)

    def saved(self, needs: Sequence[bool]) -> Sequence[bool]:
        redoes = self.activation not in (None, "relu")
        return needs[1] or redoes, needs[0] or redoes, redoes, redoes, self.activation == "relu"

    def gradients(
        self, result: torch.Tensor, gradient: torch.Tensor, needs: Sequence[bool]
    ) -> PerTensor:
        of_sums = activations.chain(self.activation, self.sums(result), gradient)
        x, weight = self.x, self.weight
        of_x, of_weight = {
            "fprop": (("dgrad", of_sums, weight), ("wgrad", x, of_sums)),
            "dgrad": (("fprop", of_sums, weight), ("wgrad", of_sums, x)),
            "wgrad": (("dgrad", weight, of_sums), ("fprop", x, of_sums)),
        }[self.kind]
        return (
            self.product(*of_x, x.shape[2:]) if needs[0] else None,
            self.product(*of_weight, weight.shape[2:]) if needs[1] else None,
            of_sums.sum((0, *range(2, of_sums.ndim))) if needs[2] else None,
            of_sums if needs[3] else None,
        )

    def tangent(self, result: torch.Tensor, tangents: PerTensor) -> torch.Tensor:
        of_x, of_weight, of_bias, of_residual = tangents
        pairs = [(of_x, self.weight), (self.x, of_weight)]
        terms = [
            self.product(self.kind, a, b, self.size)
            for a, b in pairs
            if a is not None and b is not None
        ]
        if of_bias is not None:
            terms.append(of_bias.reshape(-1, *[1] * len(self.stride)))
        if of_residual is not None:
            terms.append(of_residual)
        sums = self.sums(result)
        total = sum(terms[1:], terms[0]).to(sums.dtype).expand_as(sums)
        return activations.chain(self.activation, sums, total)

    def batched(self, size: int, are_batched: Sequence[bool]) -> torch.Tensor | None:
        if self.kind == "wgrad" or self.residual is not None or any(are_batched[1:]):
            return None
        # The members are more images.
        return apply(self._replace(x=self.x.flatten(0, 1))).unflatten(0, self.x.shape[:2])

    def shares(self) -> Iterator[Sequence[Share]]:
        """The images."""
        yield ("sum", 0, 0, None, None) if self.kind == "wgrad" else (0, 0, None, None, 0)

    def sums(self, result: torch.Tensor) -> torch.Tensor:
        """What the activation was given, computed again unless the `result` tells its slope."""
        return (
            result if self.activation in (None, "relu") else apply(self._replace(activation=None))
        )

    def product(
        self, kind: str, a: torch.Tensor, b: torch.Tensor, size: Sequence[int]
    ) -> torch.Tensor:
        """The plain sums of a pass with the same windows."""
        dtype = dtypes.of_derivatives(self.x.dtype)
        if a.dtype != dtype or b.dtype != dtype:
            a, b = a.to(dtype), b.to(dtype)
        window = self.stride, self.before, self.after, self.dilation, self.groups
        plain = Conv(a, b, None, None, None, kind, list(size), *window, self.channels_last, None)
        return apply(plain)
