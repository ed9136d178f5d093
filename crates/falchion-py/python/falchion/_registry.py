"""Finding the library that an array belongs to."""

from __future__ import annotations

import importlib
import os
import sys
import threading
from typing import Any

from ._imports import when_imported
from ._library import Library, full_name

# Each library's module and the name of its array type. The module `_<library>` here has its `LIBRARY`.
_ARRAY_TYPES = {"torch": "Tensor", "cupy": "ndarray", "numpy": "ndarray"}

_OLDEST_TORCH = (2, 7)

_LOADED: list[Library[Any]] = []

# A fork waits for this lock. A child that inherited a half-done import would wait for it for good.
_LOADING = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_LOADING.acquire, after_in_parent=_LOADING.release, after_in_child=_LOADING.release
    )


def library_of(array: object, argument: str = "the first argument") -> Library[Any]:
    """The array's library. One that the caller has not imported stays unloaded."""
    for library in _LOADED:
        if isinstance(array, library.array_type):
            return library
    for module, name in _ARRAY_TYPES.items():
        if isinstance(array, getattr(sys.modules.get(module), name, ())):
            if module == "torch" and not _takes_torch():
                needs = ".".join(map(str, _OLDEST_TORCH))
                raise RuntimeError(f"Falchion needs PyTorch {needs} or newer")
            with _LOADING:
                return _load(module)
    has = full_name(type(array))
    raise TypeError(f"{argument} is a {has}, but must be a PyTorch, CuPy or NumPy array")


def _load(module: str) -> Library[Any]:
    library: Library[Any] = importlib.import_module(f"._{module}", __package__).LIBRARY
    if library not in _LOADED:
        _LOADED.append(library)
    return library


def _takes_torch() -> bool:
    return bool(importlib.import_module("torch").__version__ >= _OLDEST_TORCH)


# The operators must exist before any call, for a first one that is compiled and for a saved program.
when_imported("torch", lambda: _takes_torch() and _load("torch"))
