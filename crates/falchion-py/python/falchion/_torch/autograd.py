"""An operator's node in autograd's graph.

`torch.library.register_autograd` has no tangents, and does not work under `torch.func.grad`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .. import _native
from . import sharding
from .dtypes import without_autocast
from .operator import TENSORS, name_of, names, tensors

_C: Any = torch._C

# The node of each operator, by its name.
NODES: dict[str, Any] = {}

# A node's arguments before its tensors: the dispatch keys, or None to pass the dispatcher by; the
# `device` of such a call; and the operator's arguments from `out_dtype` on.
_LEADING = 3


def kernel(kind: Any, operator: Any) -> Callable[..., torch.Tensor]:
    """The kernel for the dispatch key `Autograd` of the `operator` whose calls are of the type `kind`."""
    count, native = len(names(kind)), getattr(_native, name_of(kind))

    def saved(needs: tuple[bool, ...], options: tuple[Any, ...]) -> Sequence[bool]:
        found: Sequence[bool] = kind(*[None] * count, *options).saved(needs[_LEADING:])
        return found

    # A list cannot be a key.
    if not any("list" in it.__forward_arg__ for it in kind.__annotations__.values()):
        saved = functools.lru_cache(maxsize=256)(saved)

    def beneath(keys: Any, *arguments: Any) -> torch.Tensor:
        with _C._AutoDispatchBelowAutograd():
            return operator.redispatch(keys & _C._after_autograd_keyset, *arguments)

    def forward(
        context: Any, keys: Any, device: str | None, options: tuple[Any, ...], *inputs: Any
    ) -> torch.Tensor:
        if keys is None:
            result = native(TENSORS, inputs, (None, options[0]), device, options[1:])
        else:
            # A node turns both modes off, but an outer transform of `torch.func` has yet to see the call.
            with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
                result = beneath(keys, *inputs, *options)
            context.save_for_forward(*inputs, result)
        values, outlines = [*inputs, result], {}
        for at, is_saved in enumerate(saved(context.needs_input_grad, options)):
            value = values[at]
            if value is not None and not is_saved:
                values[at] = None
                if at < count:
                    outlines[at] = value.shape, value.dtype
        context.set_materialize_grads(False)
        context.save_for_backward(*values)
        context.kept = options, outlines
        return result

    def backward(context: Any, gradient: torch.Tensor | None) -> tuple[Any, ...]:
        if gradient is None:
            return (None,) * (_LEADING + count)
        (*inputs, result), (options, outlines) = context.saved_tensors, context.kept
        for at, (shape, dtype) in outlines.items():
            inputs[at] = SimpleNamespace(shape=shape, ndim=len(shape), dtype=dtype)
        call, needs = kind(*inputs, *options), context.needs_input_grad[_LEADING:]
        with without_autocast():
            return (None,) * _LEADING + (*call.gradients(result, gradient, needs),)

    def jvp(context: Any, *tangents: Any) -> torch.Tensor:
        *inputs, result = context.saved_tensors
        with without_autocast():
            tangent = kind(*inputs, *context.kept[0]).tangent(result, tangents[_LEADING:])
        # The copy keeps it apart from the tangent of a bias or a residual.
        return tangent.expand_as(result).to(result.dtype, copy=True)

    functions: list[Callable[..., Any]] = [forward, backward, jvp]
    methods = {it.__name__: staticmethod(it) for it in functions}
    node: Any = type(f"Falchion{kind.__name__}", (_SingleLevelFunction,), methods)
    NODES[name_of(kind)] = node

    def record(keys: Any, *arguments: Any) -> torch.Tensor:
        call = kind(*arguments)
        inputs = tensors(call)
        sharding.register_for(inputs)
        needs_gradient = any(it is not None and it.requires_grad for it in inputs)
        is_recorded = needs_gradient and torch.is_grad_enabled()
        if not is_recorded and forward_ad._current_level < 0:
            return beneath(keys, *call)
        with enable_single_level_autograd_function():
            return node.apply(keys, None, call[count:], *inputs)

    return record
