"""An operator's node in autograd's graph.

`torch.library.register_autograd` has no tangents, and does not work under `torch.func.grad`.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from . import sharding
from .dtypes import without_autocast
from .operator import compute, names, tensors

_C: Any = torch._C

# The node of each operator's type. `apply` takes the dispatch keys, or None to pass the dispatcher by.
NODES: dict[type, Any] = {}


def kernel(kind: Any, operator: Any) -> Callable[..., torch.Tensor]:
    """The kernel for the dispatch key `Autograd` of the `operator` whose calls are of the type `kind`."""
    count = len(names(kind))

    def beneath(keys: Any, call: Any) -> torch.Tensor:
        with _C._AutoDispatchBelowAutograd():
            return operator.redispatch(keys & _C._after_autograd_keyset, *call)

    def forward(context: Any, keys: Any, call: Any, *inputs: Any) -> torch.Tensor:
        if keys is None:
            result = compute(call)
        else:
            # A node turns both modes off, but an outer transform of `torch.func` has yet to see the call.
            with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
                result = beneath(keys, call)
            context.save_for_forward(*inputs, result)
        values, saved = (*inputs, result), call.saved(context.needs_input_grad[2:])
        context.set_materialize_grads(False)
        context.save_for_backward(
            *[it if is_saved else None for it, is_saved in zip(values, saved)]
        )
        context.outlines = [None if it is None else (it.shape, it.dtype) for it in inputs]
        context.options = call[count:]
        return result

    def backward(context: Any, gradient: torch.Tensor | None) -> tuple[Any, ...]:
        if gradient is None:
            return (None,) * (2 + count)
        *saved, result = context.saved_tensors
        inputs = [
            _stand_in(outline) if it is None else it for it, outline in zip(saved, context.outlines)
        ]
        call, needs = kind(*inputs, *context.options), context.needs_input_grad[2:]
        with without_autocast():
            return (None, None, *call.gradients(result, gradient, needs))

    def jvp(context: Any, _keys: None, _call: None, *tangents: Any) -> torch.Tensor:
        *inputs, result = context.saved_tensors
        with without_autocast():
            tangent = kind(*inputs, *context.options).tangent(result, tangents)
        # The copy keeps it apart from the tangent of a bias or a residual.
        return tangent.expand_as(result).to(result.dtype, copy=True)

    functions: list[Callable[..., Any]] = [forward, backward, jvp]
    methods = {it.__name__: staticmethod(it) for it in functions}
    node: Any = type(f"Falchion{kind.__name__}", (_SingleLevelFunction,), methods)
    NODES[kind] = node

    def record(keys: Any, *arguments: Any) -> torch.Tensor:
        call = kind(*arguments)
        inputs = tensors(call)
        sharding.register_for(inputs)
        needs_gradient = any(it is not None and it.requires_grad for it in inputs)
        is_recorded = needs_gradient and torch.is_grad_enabled()
        if not is_recorded and forward_ad._current_level < 0:
            return beneath(keys, call)
        with enable_single_level_autograd_function():
            return node.apply(keys, call, *inputs)

    return record


def _stand_in(outline: tuple[torch.Size, torch.dtype] | None) -> SimpleNamespace | None:
    """What stands for a tensor of this shape and dtype that is not saved."""
    if outline is None:
        return None
    return SimpleNamespace(shape=outline[0], ndim=len(outline[0]), dtype=outline[1])
