"""Finding the library that an array belongs to."""

from __future__ import annotations

import importlib
import os
import sys
import threading
from typing import Any

from ._library import Library, full_name

# Each library's module and the name of its array type. The module `_<library>` here has its `LIBRARY`.
_ARRAY_TYPES = {"torch": "Tensor", "cupy": "ndarray", "numpy": "ndarray"}

_KNOWN: dict[type, Library[Any]] = {}

# A fork waits for this lock. A child that inherited a half-done import would wait for it for good.
_LOADING = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_LOADING.acquire, after_in_parent=_LOADING.release, after_in_child=_LOADING.release
    )


def library_of(array: object) -> Library[Any]:
    """The array's library. One that the caller has not imported stays unloaded."""
    return _KNOWN.get(type(array)) or _load(type(array))


def _load(kind: type) -> Library[Any]:
    for module, name in _ARRAY_TYPES.items():
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            with _LOADING:
                _KNOWN[kind] = importlib.import_module(f"._{module}", __package__).LIBRARY
            return _KNOWN[kind]
    has = full_name(kind)
    raise TypeError(f"the first argument is a {has}, but must be a PyTorch, CuPy or NumPy array")
