"""The operator `falchion::moe`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from .. import _native
from . import activations, dtypes
from .axes import as_rows
from .grouped import GroupedMatmul
from .operator import PerTensor, Share, apply


class Moe(NamedTuple):
    x: torch.Tensor
    gate_up: torch.Tensor
    down: torch.Tensor
    expert_ids: torch.Tensor
    expert_weights: torch.Tensor
    gate_up_bias: torch.Tensor | None = None
    down_bias: torch.Tensor | None = None
    gate_up_scale: torch.Tensor | None = None
    down_scale: torch.Tensor | None = None
    expert_map: torch.Tensor | None = None
    # The result has the dtype of x, and no other can be asked for.
    out_dtype: torch.dtype | None = None
    # None stands for SiLU.
    activation: str | None = None
    interleaved: bool = False
    weights_on_input: bool = False
    # With these, `gate_up` and `down` are the `data` of quantised experts.
    gate_up_packing: str | None = None
    down_packing: str | None = None

    def shape(self) -> tuple[int, ...]:
        return tuple(self.x.shape)

    def dtype(self) -> torch.dtype:
        return self.x.dtype

    def flops(self) -> int:
        packing = self.down_packing
        down = _native.describe_weight(packing)[0] if packing else self.down.shape[1:]
        count: int = 6 * math.prod(self.expert_ids.shape) * math.prod(down)
        return count

    def autocast(self, dtype: torch.dtype) -> Moe:
        names = "x", "gate_up", "down", "gate_up_bias", "down_bias"
        given = ((name, getattr(self, name)) for name in names)
        cast = {
            name: it.to(dtype) for name, it in given if it is not None and dtypes.is_autocast(it)
        }
        return self._replace(**cast)

    def saved(self, needs: Sequence[bool]) -> Sequence[bool]:
        return *[True] * len(needs), False

    def gradients(
        self, result: torch.Tensor, gradient: torch.Tensor, needs: Sequence[bool]
    ) -> PerTensor:
        """The first product is computed again, so that the call keeps nothing but its inputs."""
        if self.gate_up.dtype.itemsize == 1 or self.down.dtype.itemsize == 1:
            raise NotImplementedError("quantised experts have no derivatives")
        order, dtype = _Order(self), self.x.dtype
        rows, of_results = (as_rows(it.to(dtype))[order.tokens] for it in (self.x, gradient))
        weights = order.weights(self.expert_weights)
        before, after = (weights, None) if self.weights_on_input else (None, weights)

        products = order.times(rows, self.gate_up.mT)
        sums = _scaled(products, before)
        sums = sums if self.gate_up_bias is None else sums + order.of_experts(self.gate_up_bias)
        sums = sums.unflatten(1, (-1, 2)).mT.flatten(1) if self.interleaved else sums
        name = self.activation or "silu"
        hidden, of_hidden = activations.gate(name, sums), order.times(of_results, self.down)
        of_sums = activations.gate_gradient(name, sums, _scaled(of_hidden, after))
        of_sums = of_sums.unflatten(1, (2, -1)).mT.flatten(1) if self.interleaved else of_sums
        of_products = _scaled(of_sums, before)

        found: list[torch.Tensor | None] = [None] * len(needs)
        if needs[0]:
            found[0] = order.undone(order.times(of_products, self.gate_up)).sum(-2)
        if needs[1]:
            found[1] = order.times(of_products.mT, rows)
        if needs[2]:
            found[2] = order.times(of_results.mT, _scaled(hidden, after))
        if needs[4]:
            pairs = [(of_sums, products)] if self.weights_on_input else [(of_hidden, hidden)]
            if self.down_bias is not None and not self.weights_on_input:
                pairs.append((of_results, order.of_experts(self.down_bias)))
            dots = sum((a.float() * b).sum(1, keepdim=True) for a, b in pairs)
            found[4] = order.undone(torch.where(order.has_expert, dots, 0)).squeeze(-1)
        if needs[5]:
            found[5] = order.totals(of_sums)
        if needs[6]:
            found[6] = order.totals(_scaled(of_results, after))
        return found

    def tangent(self, result: torch.Tensor, tangents: PerTensor) -> torch.Tensor:
        raise NotImplementedError("falchion.moe has gradients, but no forward-mode derivative")

    def batched(self, size: int, are_batched: Sequence[bool]) -> torch.Tensor | None:
        return None

    def shares(self) -> Iterator[Sequence[Share]]:
        for axis in range(self.x.ndim - 1):
            yield axis, axis, None, None, axis, axis, None, None, None, None, None


class _Order:
    """A call's choices, sorted by their experts. Each is then a row, and those of no expert come last."""

    def __init__(self, call: Moe) -> None:
        self.shape, count, ids = (
            call.expert_ids.shape,
            call.down.shape[0],
            call.expert_ids.flatten(),
        )
        if call.expert_map is not None:
            mapped = torch.nn.functional.pad(call.expert_map, (0, 1), value=-1)
            ids = mapped[_or_none(ids, call.expert_map.shape[0])]
        experts, self.choices = _or_none(ids, count).sort(stable=True)
        numbers = torch.arange(count, dtype=experts.dtype, device=experts.device)
        self.ends = torch.searchsorted(experts, numbers, out_int32=True, right=True)
        self.tokens = self.choices // max(self.shape[-1], 1)
        self.experts, self.has_expert = experts.clamp(max=count - 1), (experts < count).unsqueeze(1)

    def weights(self, weights: torch.Tensor) -> torch.Tensor:
        """A column with each row's weight. That of a row without an expert may be NaN, and counts as 0."""
        return torch.where(self.has_expert, weights.flatten()[self.choices].unsqueeze(1).float(), 0)

    def of_experts(self, vectors: torch.Tensor) -> torch.Tensor:
        return vectors[self.experts]

    def times(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return apply(GroupedMatmul(a, b, self.ends))

    def totals(self, rows: torch.Tensor) -> torch.Tensor:
        """The sum of each expert's rows."""
        return self.times(rows.new_ones(rows.shape[0], 1).mT, rows).squeeze(1)

    def undone(self, rows: torch.Tensor) -> torch.Tensor:
        """The rows in the order and with the shape of the choices."""
        return rows[self.choices.argsort()].reshape(*self.shape, rows.shape[1])


def _or_none(ids: torch.Tensor, count: int) -> torch.Tensor:
    """The ids, with `count` for each that is not below it or is negative."""
    return torch.where((ids >= 0) & (ids < count), ids, count)


def _scaled(rows: torch.Tensor, weights: torch.Tensor | None) -> torch.Tensor:
    return rows if weights is None else (rows * weights).to(rows.dtype)
