"""The operator `falchion::grouped_matmul`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from . import dtypes
from .operator import PerTensor, Share, apply


class GroupedMatmul(NamedTuple):
    a: torch.Tensor
    b: torch.Tensor
    offsets: torch.Tensor
    a_scale: torch.Tensor | None = None
    b_scale: torch.Tensor | None = None
    out_dtype: torch.dtype | None = None

    def shape(self) -> tuple[int, ...]:
        a, b = self.a.shape, self.b.shape

        def mismatch() -> str:
            return f"cannot multiply a of shape {tuple(a)} and b of shape {tuple(b)} in groups"

        torch._check_value((len(a), len(b)) in [(2, 3), (2, 2), (3, 2)], mismatch)
        torch._check_value(a[-1] == b[-2], mismatch)
        return (*(self.offsets.shape[:1] if len(a) == len(b) else ()), a[-2], b[-1])

    def dtype(self) -> torch.dtype:
        return self.out_dtype or dtypes.of_product(self.a.dtype, self.a_scale is not None)

    def flops(self) -> int:
        count: int = 2 * self.a.shape[-2] * self.a.shape[-1] * self.b.shape[-1]
        return count

    def autocast(self, dtype: torch.dtype) -> GroupedMatmul:
        a, b = (it.to(dtype) if dtypes.is_autocast(it) else it for it in (self.a, self.b))
        return self._replace(a=a, b=b)

    def saved(self, needs: Sequence[bool]) -> Sequence[bool]:
        return needs[1], needs[0], True, False, False, False

    def gradients(
        self, result: torch.Tensor, gradient: torch.Tensor, needs: Sequence[bool]
    ) -> PerTensor:
        """The ranks of each pair of factors say which axis the groups cut, here as in the call."""
        gradient = gradient.to(self.dtype_of_derivatives())
        of_a = self.product(gradient, self.b.mT.conj()) if needs[0] else None
        of_b = self.product(self.a.mT.conj(), gradient) if needs[1] else None
        return of_a, of_b, None, None, None

    def tangent(self, result: torch.Tensor, tangents: PerTensor) -> torch.Tensor:
        pairs = [(tangents[0], self.b), (self.a, tangents[1])]
        first, *rest = (self.product(a, b) for a, b in pairs if a is not None and b is not None)
        return sum(rest, first)

    def batched(self, size: int, are_batched: Sequence[bool]) -> torch.Tensor | None:
        return None

    def shares(self) -> Iterator[Sequence[Share]]:
        """Any axis but the one that the groups cut."""
        if self.a_scale is None:
            a, b, rank = self.a.ndim, self.b.ndim, len(self.shape())
            if b == 2:
                yield rank - 2, a - 2, None, None, None, None
            if a == 2:
                yield rank - 1, None, b - 1, None, None, None
            if a != b:
                yield "sum", a - 1, b - 2, None, None, None

    def dtype_of_derivatives(self) -> torch.dtype:
        if self.a_scale is not None:
            raise NotImplementedError("8-bit inputs with block scales have no derivatives")
        return dtypes.of_derivatives(self.a.dtype)

    def product(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        """A product of derivatives in the same groups."""
        dtype = self.dtype_of_derivatives()
        return apply(GroupedMatmul(a.to(dtype), b.to(dtype), self.offsets))
