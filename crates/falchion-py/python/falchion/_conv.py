"""Convolutions, with PyTorch's shapes."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import Any, Literal, TypeVar, Union

from ._registry import library_of

_Array = TypeVar("_Array")
_Activation = Literal["relu", "gelu", "gelu_tanh", "fast_gelu_tanh", "silu"]
_PerAxis = Union[int, Sequence[int]]


def conv(
    x: _Array,
    weight: _Array,
    bias: _Array | None = None,
    stride: _PerAxis = 1,
    padding: _PerAxis | Sequence[tuple[int, int]] | Literal["same", "valid"] = 0,
    dilation: _PerAxis = 1,
    groups: int = 1,
    activation: _Activation | None = None,
    *,
    residual: _Array | None = None,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Returns `activation(convNd(x, weight) + bias + residual)`, rounded once, for N from 1 to 3.

    Arrays whose channels are innermost are read where they lie, and others are copied first. The result
    is channels-last if `x` or `weight` is. With PyTorch, `float32` follows `cudnn.allow_tf32`. The stream,
    `out_dtype`, `device` and the errors are as for `matmul`.

    Args:
        x: Of shape (n, c, *size) or (c, *size).
        weight: Of shape (k, c / groups, *taps).
        bias: Of shape (k,), with the result's dtype.
        padding: Zeros on both sides, or a pair (before, after) for each axis.
        activation: As for `linear`.
        residual: Of the result's shape and dtype.
    """
    rank = _rank(x, weight)
    strides, dilations = _each("stride", stride, rank, 1), _each("dilation", dilation, rank, 1)
    given: Any = padding
    if padding == "same":
        if any(it != 1 for it in strides):
            raise ValueError(f'padding="same" needs a stride of 1, but the stride is {stride}')
        zeros = [step * (taps - 1) for step, taps in zip(dilations, _shape(weight)[2:])]
        given = [(it // 2, it - it // 2) for it in zeros]
    elif isinstance(padding, str):
        if padding != "valid":
            raise ValueError(f'padding is {padding!r}, but must be numbers, "same" or "valid"')
        given = 0
    pairs = [it if isinstance(it, Sequence) else (it, it) for it in _listed(given)]
    if any(len(it) != 2 for it in pairs):
        raise ValueError(f"padding is {padding}, but an axis takes a number or a pair")
    before, after = (_each("padding", [it[side] for it in pairs], rank, 0) for side in (0, 1))
    options: tuple[Any, ...] = ("fprop", [], strides, before, after, dilations)
    result: _Array = _call(
        (x, weight, bias, residual), options, groups, activation, out_dtype, device
    )
    return result


def conv_transpose(
    x: _Array,
    weight: _Array,
    bias: _Array | None = None,
    stride: _PerAxis = 1,
    padding: _PerAxis = 0,
    output_padding: _PerAxis = 0,
    groups: int = 1,
    dilation: _PerAxis = 1,
    activation: _Activation | None = None,
    *,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Returns `activation(conv_transposeNd(x, weight) + bias)`, and is otherwise like `conv`.

    Args:
        x: Of shape (n, k, *size) or (k, *size).
        weight: Of shape (k, c / groups, *taps).
        output_padding: More pixels at the end of each axis, but fewer than the stride.
    """
    rank = _rank(x, weight)
    strides, dilations = _each("stride", stride, rank, 1), _each("dilation", dilation, rank, 1)
    zeros, more = (
        _each("padding", padding, rank, 0),
        _each("output_padding", output_padding, rank, 0),
    )
    if any(it >= most for it, most in zip(more, strides)):
        raise ValueError(
            f"output_padding is {output_padding}, but must be under the stride {stride}"
        )
    pixels, taps = _shape(x)[-rank:], _shape(weight)[2:]
    size = [
        (pixels[at] - 1) * strides[at]
        + (taps[at] - 1) * dilations[at]
        + 1
        + more[at]
        - 2 * zeros[at]
        for at in range(rank)
    ]
    if any(it < 1 for it in size):
        raise ValueError(
            f"with a padding of {padding}, the result would have the size {tuple(size)}"
        )
    options = ("dgrad", size, strides, zeros, zeros, dilations)
    result: _Array = _call((x, weight, bias, None), options, groups, activation, None, device)
    return result


def _call(
    inputs: tuple[Any, ...],
    window: tuple[Any, ...],
    groups: int,
    activation: str | None,
    out_dtype: object,
    device: str | None,
) -> Any:
    x, weight, bias, residual = inputs
    library, is_single = library_of(x), x.ndim < weight.ndim
    if is_single:
        x, residual = x[None], None if residual is None else residual[None]
    is_last = library.is_channels_last(x) or library.is_channels_last(weight)
    options = (*window, _each("groups", groups, 1, 1)[0], is_last, activation)
    result = library.call("conv", (x, weight, bias, residual), (None, out_dtype), device, options)
    return result[0] if is_single else result


def _shape(array: Any) -> Sequence[int]:
    shape: Sequence[int] = array.shape
    return shape


def _rank(x: Any, weight: Any) -> int:
    """The number of spatial axes."""
    library = library_of(x)
    if not isinstance(weight, library.array_type):
        library.check_type(weight, "weight")
    if not (3 <= weight.ndim <= 5 and weight.ndim - 1 <= x.ndim <= weight.ndim):
        raise ValueError(
            f"cannot convolve x of shape {tuple(x.shape)} and weight of shape {tuple(weight.shape)}: "
            "the weight needs 3 to 5 axes, and x as many or one fewer"
        )
    return len(_shape(weight)) - 2


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, Sequence) else [given]


def _each(name: str, given: Any, rank: int, least: int) -> list[int]:
    """A number for each axis, from one for all or one for each."""
    numbers = [index(it) for it in _listed(given)]
    if len(numbers) not in (1, rank):
        raise ValueError(f"{name} has {len(numbers)} numbers, but there are {rank} spatial axes")
    if not all(least <= it < 2**31 for it in numbers):
        raise ValueError(f"{name} is {given}, but must be from {least} to {2**31 - 1}")
    return numbers * (rank // len(numbers))
