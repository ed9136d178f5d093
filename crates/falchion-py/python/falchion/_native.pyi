from typing import Any, TypeVar

from ._library import Library

_Array = TypeVar("_Array")

VERSION: str

def matmul(
    library: Library[Any],
    inputs: tuple[_Array, _Array],
    output: tuple[_Array | None, object],
    device: str | None,
) -> _Array: ...
def linear(
    library: Library[Any],
    inputs: tuple[_Array, _Array, _Array | None],
    output: tuple[_Array | None, object],
    device: str | None,
    activation: str | None,
) -> _Array: ...
def warm_up(
    library: Library[Any],
    weight: object,
    max_rows: int,
    epilogue: tuple[bool, str | None, object],
    device: str | None,
) -> None: ...
