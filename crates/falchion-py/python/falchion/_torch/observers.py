"""Whether anything in PyTorch must see a call. If not, the call saves the dispatcher's time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch.autograd import forward_ad

_C: Any = torch._C
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)

# The keys that a thread always includes. Dispatch modes, tracers and the transforms of `torch.func` add theirs.
_USUAL_KEYS = _C.DispatchKeySet(_C.DispatchKey.BackendSelect).add(_C.DispatchKey.ADInplaceOrView)
_USUAL_BITS = _USUAL_KEYS.raw_repr()


def is_dynamo_watching() -> bool:
    """Whether Dynamo traces this frame, or would compile the next one."""
    return (
        torch.compiler.is_compiling() or _C._dynamo.eval_frame.get_eval_frame_callback() is not None
    )


def is_observed(tensors: Sequence[Any]) -> bool:
    """Whether a call with these `tensors`, of which any may be None, must be made as an operator."""
    return observer(tensors) is not None


def observer(tensors: Sequence[Any]) -> Literal["dispatcher", "gradients", None]:
    """Who must see such a call. If only backward gradients are recorded, a node of autograd is enough."""
    if is_dynamo_watching():
        return "dispatcher"
    keys = _C._dispatch_tls_local_include_set()
    if (
        (keys.raw_repr() != _USUAL_BITS and (keys - _USUAL_KEYS).raw_repr())
        or _C._is_torch_function_mode_enabled()
        or _C._is_any_autocast_enabled()
        or _C._autograd._profiler_enabled()
        or forward_ad._current_level >= 0
    ):
        return "dispatcher"
    needs_gradient = False
    for tensor in tensors:
        if tensor is not None:
            is_plain = type(tensor) in _PLAIN_TYPES and _C._has_storage(tensor)
            if not is_plain or tensor.is_meta or tensor._is_zerotensor():
                return "dispatcher"
            needs_gradient = needs_gradient or tensor.requires_grad
    return "gradients" if needs_gradient and torch.is_grad_enabled() else None
