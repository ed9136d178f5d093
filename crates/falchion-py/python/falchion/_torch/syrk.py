"""The operator `falchion::syrk`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from . import dtypes
from .matmul import Matmul
from .operator import PerTensor, Share, apply


class Syrk(NamedTuple):
    a: torch.Tensor
    c: torch.Tensor | None = None
    out_dtype: torch.dtype | None = None
    alpha: float = 1.0
    beta: float = 1.0

    def shape(self) -> tuple[int, ...]:
        a = self.a.shape
        torch._check_value(len(a) > 1, lambda: f"a has shape {tuple(a)}, but must have matrices")
        return (*a[:-1], a[-2])

    def dtype(self) -> torch.dtype:
        return self.out_dtype or self.a.dtype

    def flops(self) -> int:
        count: int = math.prod(self.a.shape) * (self.a.shape[-2] + 1)
        return count

    def autocast(self, dtype: torch.dtype) -> Syrk:
        a, c = self.a, self.c
        if not dtypes.is_autocast(a):
            return self
        return self._replace(a=a.to(dtype), c=None if c is None else c.to(self.out_dtype or dtype))

    def saved(self, needs: Sequence[bool]) -> Sequence[bool]:
        return needs[0], False, False

    def gradients(
        self, result: torch.Tensor, gradient: torch.Tensor, needs: Sequence[bool]
    ) -> PerTensor:
        both, of_a, of_c = gradient + gradient.mT, None, None
        if needs[0]:
            of_a = self.alpha * apply(Matmul(both.to(self.a.dtype), self.a.conj()))
        if needs[1]:
            of_c = self.beta * (gradient.tril() + gradient.mT.tril(-1))
        return of_a, of_c

    def tangent(self, result: torch.Tensor, tangents: PerTensor) -> torch.Tensor:
        (of_a, of_c), terms = tangents, []
        if of_a is not None:
            half = apply(Matmul(of_a, self.a.mT, self.out_dtype))
            terms.append(self.alpha * (half + half.mT))
        if of_c is not None:
            terms.append(self.beta * (of_c.tril() + of_c.tril(-1).mT))
        return sum(terms[1:], terms[0])

    def batched(self, size: int, are_batched: Sequence[bool]) -> torch.Tensor | None:
        has_all = are_batched[0] and (self.c is None or are_batched[1])
        return apply(self) if has_all and self.a.ndim > 2 else None

    def shares(self) -> Iterator[Sequence[Share]]:
        has_c = self.c is not None
        for axis in range(self.a.ndim - 2):
            yield axis, axis, axis if has_c else None
        yield "sum", self.a.ndim - 1, "sum" if has_c else None
