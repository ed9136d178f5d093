"""The operator `falchion::linear`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from .. import _native
from . import activations, dtypes
from .axes import as_rows, own_axis, padded
from .matmul import Matmul, tangent_terms
from .operator import PerTensor, Share, apply
from .quantize import BLOCK

# The dtype of x that a sparse weight of each format needs, among those of autocast.
_SPARSE_HALVES = {"2:4 f16": torch.float16, "2:4 bf16": torch.bfloat16}


class Linear(NamedTuple):
    x: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor | None = None
    residual: torch.Tensor | None = None
    x_scale: torch.Tensor | None = None
    weight_scale: torch.Tensor | None = None
    # DTensor keys its cache on the arguments from the first dtype on, so the options follow it.
    out_dtype: torch.dtype | None = None
    activation: str | None = None
    gated: bool = False
    batch_invariant: bool = False
    fast_accum: bool = False
    # With this, `weight` is the `data` of a packed weight.
    packing: str | None = None

    def shape(self) -> tuple[int, ...]:
        x, weight = self.x.shape, self.weight_shape()

        def mismatch() -> str:
            return f"cannot multiply x of shape {tuple(x)} and weight of shape {tuple(weight)}"

        torch._check_value(len(x) > 0 and 1 + self.gated <= len(weight) <= 2, mismatch)
        torch._check_value(x[-1] == weight[-1], mismatch)
        return (*x[:-1], *([weight[0] // 2] if self.gated else weight[:-1]))

    def dtype(self) -> torch.dtype:
        return self.out_dtype or dtypes.of_product(self.x.dtype, self.is_scaled())

    def flops(self) -> int:
        count: int = 2 * math.prod(self.x.shape[:-1]) * math.prod(self.weight_shape())
        return count

    def autocast(self, dtype: torch.dtype) -> Linear:
        if not (dtypes.is_autocast(self.x) and (self.packing or dtypes.is_autocast(self.weight))):
            return self
        if self.packing:
            _, name, is_sparse = _native.describe_weight(self.packing)
            dtype = _SPARSE_HALVES.get(name, self.x.dtype) if is_sparse else dtype
        # As in `residual + F.linear(x, weight)`, a residual stream in float32 stays so.
        is_wide = self.residual is not None and self.residual.dtype != dtype
        out_dtype = self.out_dtype or (torch.float32 if is_wide else dtype)
        bias, residual = (
            it.to(out_dtype) if it is not None and dtypes.is_autocast(it) else it
            for it in (self.bias, self.residual)
        )
        x, weight = self.x.to(dtype), self.weight if self.packing else self.weight.to(dtype)
        return self._replace(x=x, weight=weight, bias=bias, residual=residual, out_dtype=out_dtype)

    def saved(self, needs: Sequence[bool]) -> Sequence[bool]:
        redoes_sums = self.gated or self.activation not in (None, "relu")
        redoes_product = redoes_sums or needs[4] or needs[5]
        inputs = needs[1] or redoes_product, needs[0] or redoes_product or bool(self.packing)
        is_masked = self.activation == "relu" and not self.gated
        return *inputs, redoes_sums, redoes_sums, True, True, is_masked

    def gradients(
        self, result: torch.Tensor, gradient: torch.Tensor, needs: Sequence[bool]
    ) -> PerTensor:
        if self.is_compressed():
            return self.plain().gradients(result, gradient, needs)
        chain = activations.gate_gradient if self.gated else activations.chain
        of_sums = chain(self.activation, self.sums(result), gradient)
        found = [None, None, *(of_sums if it else None for it in needs[2:4]), None, None]

        dtype = dtypes.of_derivatives(self.x.dtype, self.is_scaled())
        of_rows, of_columns = self.factors()
        of_product = _times(of_sums, of_rows, of_columns).to(dtype)
        of_product = of_product.unsqueeze(-1) if self.weight.ndim == 1 else of_product
        if needs[0]:
            columns = as_rows(self.weight).to(dtype).conj().mT
            found[0] = apply(Linear(of_product, columns, batch_invariant=self.batch_invariant))
        if needs[1]:
            of_weight = apply(Matmul(as_rows(of_product).mT, as_rows(self.x).to(dtype).conj()))
            found[1] = of_weight.squeeze(0) if self.weight.ndim == 1 else of_weight
        if needs[4] or needs[5]:
            terms = of_sums * self.product()
            scales = [
                (4, self.x_scale, of_rows, of_columns),
                (5, self.weight_scale, of_columns, of_rows),
            ]
            for at, scale, own, other in scales:
                if needs[at] and scale is not None and own is not None:
                    found[at] = _times(terms, other).sum_to_size(own.shape).reshape(scale.shape)
        return found

    def tangent(self, result: torch.Tensor, tangents: PerTensor) -> torch.Tensor:
        if self.is_compressed():
            return self.plain().tangent(result, tangents)
        of_x, of_weight, of_bias, of_residual, of_x_scale, of_weight_scale = tangents
        dtype = dtypes.of_derivatives(self.x.dtype, self.is_scaled())
        of_inputs = of_x, None if of_weight is None else of_weight.t()
        factors = self.factors()
        terms = [
            _times(it, *factors) for it in tangent_terms(self.x, self.weight.t(), of_inputs, dtype)
        ]
        terms += [it for it in (of_bias, of_residual) if it is not None]
        of_factors = self._replace(x_scale=of_x_scale, weight_scale=of_weight_scale).factors()
        for own, other in zip(of_factors, reversed(factors)):
            if own is not None:
                terms.append(_times(self.product(), own, other))

        sums = self.sums(result)
        chain = activations.gate_tangent if self.gated else activations.chain
        return chain(self.activation, sums, sum(terms[1:], terms[0]).to(sums.dtype).expand_as(sums))

    def batched(self, size: int, are_batched: Sequence[bool]) -> torch.Tensor | None:
        has_x, has_weight, has_bias, has_residual, has_x_scale, has_weight_scale = are_batched
        if self.x.dtype.itemsize == 1 and not self.packing and self.may_have_blocks(has_x_scale):
            return None
        if has_weight and self.is_plain() and self.weight.ndim == 3:
            return Matmul(self.x, self.weight.mT, self.out_dtype).batched(size, are_batched[:2])
        if has_weight or has_bias or has_weight_scale or self.x.ndim == has_x:
            return None
        # The members are more rows of one product.
        x, residual, x_scale = self.x, self.residual, self.x_scale
        x = x if has_x else x.expand(size, *x.shape)
        if has_residual and residual is not None:
            residual = padded(residual, x.ndim + len(self.weight_shape()) - 2)
        if x_scale is not None and (has_x_scale or x_scale.numel() != 1):
            is_single = math.prod(x_scale.shape[has_x_scale:]) == 1
            rows = [1] * (x.ndim - 2) if is_single else x.shape[1:-1]
            x_scale = x_scale.reshape(size if has_x_scale else 1, *rows).expand(x.shape[:-1])
        return apply(self._replace(x=x, residual=residual, x_scale=x_scale))

    def shares(self) -> Iterator[Sequence[Share]]:
        x, weight, addends, rank = (
            self.x,
            self.weight,
            (self.bias, self.residual),
            len(self.shape()),
        )
        for axis in range(x.ndim - 1):
            rows = own_axis(x, axis - x.ndim)
            of_addends = [own_axis(it, axis - rank) for it in addends]
            yield axis, rows, None, *of_addends, rows if _varies(self.x_scale) else None, None
        if self.is_compressed():
            return
        # A cut through the rows of a gate's weight would part each gate from its other row.
        if weight.ndim == 2 and not self.gated:
            scales = self.weight_scale if _varies(self.weight_scale) else None
            of_scales = None if scales is None else int(scales.shape[0] == 1)
            of_addends = [own_axis(it, -1) for it in addends]
            yield rank - 1, None, own_axis(weight, -2), *of_addends, None, of_scales
        if self.activation is None and not self.gated and not self.batch_invariant:
            yield "sum", x.ndim - 1, weight.ndim - 1, "sum", "sum", None, None

    def is_scaled(self) -> bool:
        return self.x_scale is not None or self.weight_scale is not None

    def is_plain(self) -> bool:
        """Whether it is no more than `x @ weight.T`."""
        extras = self.bias, self.residual, self.x_scale, self.weight_scale, self.activation
        options = self.gated, self.batch_invariant, self.fast_accum, self.packing
        return all(it is None for it in extras) and not any(options)

    def weight_shape(self) -> Sequence[int]:
        return _native.describe_weight(self.packing)[0] if self.packing else self.weight.shape

    def may_have_blocks(self, has_x_scale: bool) -> bool:
        """Whether, under `vmap`, the scales of x can be those of blocks."""
        scale = self.x_scale
        return scale is not None and scale.ndim > has_x_scale and self.x.shape[-1] > BLOCK

    def is_compressed(self) -> bool:
        """Whether the weight is packed, or there are scales for blocks."""
        of_x, of_weight = self.x_scale, self.weight_scale
        if self.packing or self.weight.ndim != 2:
            return bool(self.packing)
        if of_x is not None and math.prod(of_x.shape) not in (1, math.prod(self.x.shape[:-1])):
            return True
        n = self.weight.shape[0]
        if of_weight is None or not _varies(of_weight):
            return False
        return tuple(of_weight.shape) not in [(n,), (n, 1), (1, n)]

    def plain(self) -> Linear:
        """The same call on the values of a packed weight, which are its product with the identity."""
        if not self.packing or self.x.dtype.itemsize == 1:
            raise NotImplementedError(
                "8-bit inputs with block scales or a sparse weight have no derivatives"
            )
        identity = torch.eye(self.x.shape[-1], dtype=self.x.dtype, device=self.weight.device)
        values = apply(Linear(identity, self.weight, packing=self.packing))
        return self._replace(weight=values.mT, packing=None)

    def factors(self) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        """The scales of the rows and of the columns, in shapes that broadcast to the product's."""
        rows = (*self.x.shape[:-1], *[1] * (self.weight.ndim - 1))
        of_rows, of_columns = (
            None if scale is None else scale.reshape(shape if _varies(scale) else ())
            for scale, shape in [(self.x_scale, rows), (self.weight_scale, self.weight.shape[:-1])]
        )
        return of_rows, of_columns

    def product(self) -> torch.Tensor:
        """`x @ weight.T` in float32."""
        out_dtype = torch.float32 if self.x.dtype.is_floating_point else None
        return apply(Linear(self.x, self.weight, out_dtype=out_dtype)).float()

    def sums(self, result: torch.Tensor) -> torch.Tensor:
        """What the activation was given, computed again unless the `result` tells its slope."""
        if self.activation in (None, "relu") and not self.gated:
            return result
        return apply(self._replace(activation=None, gated=False))


def _varies(scale: torch.Tensor | None) -> bool:
    return scale is not None and math.prod(scale.shape) != 1


def _times(tensor: torch.Tensor, *factors: torch.Tensor | None) -> torch.Tensor:
    """The `tensor` times those `factors` that there are, which is float32 if there are any."""
    for factor in factors:
        if factor is not None:
            # A factor without dimensions would not widen the product.
            tensor = tensor.float() * factor
    return tensor
