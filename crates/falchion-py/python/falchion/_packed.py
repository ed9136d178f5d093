"""The bytes of packed weights, which follow the arrays that they are multiplied with."""

from __future__ import annotations

import importlib
from typing import Any, TypeVar

from ._library import Library
from ._registry import library_of

_Self = TypeVar("_Self", bound="PackedData")


class PackedData:
    """`data` and its `packing`, with a copy of the data for each other place where it was used."""

    def _hold(self: _Self, data: Any, packing: str) -> _Self:
        self.data, self.packing = data, packing
        self._copies: dict[object, Any] = {}
        return self

    def to(self: _Self, device: Any) -> _Self:
        """The weight with its `data` as a tensor on this device of PyTorch's."""
        like = importlib.import_module("torch").empty(0, device=device)
        return type(self).__new__(type(self))._hold(self._data_beside(like), self.packing)

    def beside(self, x: Any, library: Library[Any]) -> Any:
        """`data`, or its copy in the `library` and on the device of `x`."""
        if isinstance(self.data, library.array_type) and library.place(self.data) == library.place(
            x
        ):
            return self.data
        key = library.array_type, library.place(x)
        if key not in self._copies:
            self._copies[key] = self._data_beside(x)
        return self._copies[key]

    def _data_beside(self, like: Any) -> Any:
        data = bytearray(library_of(self.data).to_bytes(self.data))
        return library_of(like).from_bytes(like, data, "uint8").reshape(self.data.shape)

    def __getstate__(self) -> tuple[Any, str]:
        return self.data, self.packing

    def __setstate__(self, state: tuple[Any, str]) -> None:
        self._hold(*state)
