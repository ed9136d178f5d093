"""The activations and the gate in PyTorch's operators, for their derivatives."""

from __future__ import annotations

import torch
from torch.autograd import forward_ad
from torch.nn import functional

# PyTorch's `approximate` for each form of GELU.
_GELUS = {"gelu": "none", "gelu_tanh": "tanh", "fast_gelu_tanh": "tanh"}
# The limit and the slope of "clamped_swiglu".
_LIMIT, _SLOPE = 7.0, 1.702


def value(name: str | None, sums: torch.Tensor) -> torch.Tensor:
    if name is None:
        return sums
    if name in _GELUS:
        return functional.gelu(sums, approximate=_GELUS[name])
    return getattr(functional, name)(sums)


def chain(name: str | None, sums: torch.Tensor, derivative: torch.Tensor) -> torch.Tensor:
    """The `derivative` times the activation's slope at the `sums`."""
    if name is None:
        return derivative
    if name in _GELUS:
        return torch.ops.aten.gelu_backward(derivative, sums, approximate=_GELUS[name])
    if name == "relu":
        return torch.ops.aten.threshold_backward(derivative, sums, 0)
    # `silu_backward` has no derivative of its own.
    if not torch.is_grad_enabled() and forward_ad._current_level < 0:
        return torch.ops.aten.silu_backward(derivative, sums)
    wide = sums.float()
    sigmoid = wide.sigmoid()
    return (derivative * sigmoid * (1 + wide * (1 - sigmoid))).to(sums.dtype)


def gate(name: str | None, sums: torch.Tensor) -> torch.Tensor:
    """The gated result of the `sums`."""
    gate, up = _halves(sums)
    if name != "clamped_swiglu":
        return value(name, gate) * up
    return value("silu", _SLOPE * gate.clamp(max=_LIMIT)) / _SLOPE * (up.clamp(-_LIMIT, _LIMIT) + 1)


def gate_gradient(name: str | None, sums: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    """The gradient of the `sums`, from that of their gated result."""
    gate, up = _halves(sums)
    if name == "clamped_swiglu":
        steep, factor = _SLOPE * gate.clamp(max=_LIMIT), up.clamp(-_LIMIT, _LIMIT) + 1
        of_gate = torch.where(gate > _LIMIT, 0, chain("silu", steep, gradient * factor))
        of_up = torch.where(up.abs() > _LIMIT, 0, gradient * value("silu", steep) / _SLOPE)
        return torch.cat([of_gate, of_up], -1)
    return torch.cat([chain(name, gate, gradient * up), gradient * value(name, gate)], -1)


def gate_tangent(name: str | None, sums: torch.Tensor, tangent: torch.Tensor) -> torch.Tensor:
    """The tangent of the gated result, from that of its `sums`."""
    (gate, up), (of_gate, of_up) = _halves(sums), _halves(tangent)
    return chain(name, gate, of_gate) * up + value(name, gate) * of_up


def _halves(sums: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    half = sums.shape[-1] // 2
    return sums[..., :half], sums[..., half:]
