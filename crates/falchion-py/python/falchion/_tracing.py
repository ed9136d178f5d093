"""Keeping a call from PyTorch's tracers and transforms, which cannot see the work of its kernels."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from ._library import Result

_C: Any = torch._C
_PRE_DISPATCH = _C.DispatchKey.PreDispatch


def call_untraced(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls `function` between the graphs of `torch.compile`, and refuses any other tracing."""
    # Nothing is being compiled unless Dynamo is loaded, and loading it takes seconds.
    call = _call_outside_dynamo if "torch._dynamo" in sys.modules else _call
    return call(function, arguments)


def _call(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    if _C._len_torch_dispatch_stack() or _C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH):
        observer = "a dispatch mode, such as that of make_fx or torch.export"
    elif _C._are_functorch_transforms_active():
        observer = "a transform of torch.func"
    elif _C._is_tracing():
        observer = "torch.jit.trace"
    else:
        return function(*arguments)
    raise RuntimeError(
        f"Falchion cannot run under {observer}: its functions are not PyTorch operators, so the "
        "product would be left out. Call it eagerly, or from torch.compile without fullgraph"
    )


# Dynamo would otherwise compile each method that the native half calls, and an allocation in a compiled
# graph may return memory that its next run reuses.
_call_outside_dynamo: Any = torch._disable_dynamo(_call)
