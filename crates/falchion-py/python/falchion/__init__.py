"""Matrix products and convolutions for PyTorch and CuPy, from GPU kernels written in Rust."""

from __future__ import annotations

import importlib
from numbers import Real
from types import ModuleType
from typing import Literal, TypeVar

from . import _native
from ._conv import conv, conv_transpose
from ._experts import QuantizedExperts, grouped_matmul, moe
from ._registry import library_of
from ._weights import PackedWeight, QuantizedWeight, SparseWeight

__all__ = [
    "QuantizedExperts",
    "QuantizedWeight",
    "SparseWeight",
    "conv",
    "conv_transpose",
    "grouped_matmul",
    "linear",
    "matmul",
    "moe",
    "quantize",
    "syrk",
    "warm_up",
]
__version__: str = _native.VERSION

_Array = TypeVar("_Array")
_Activation = Literal["relu", "gelu", "gelu_tanh", "fast_gelu_tanh", "silu"]


def matmul(
    a: _Array,
    b: _Array,
    /,
    *,
    out: _Array | None = None,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Returns `a @ b`, with the shapes and the broadcasting of `torch.matmul`.

    The arrays are all PyTorch's, all CuPy's or all NumPy's. On a GPU the product is queued on that
    library's current stream, and nothing waits for it. The arrays may have any strides: one that no
    kernel takes as it lies is copied. For PyTorch this is the operator `torch.ops.falchion.matmul`,
    with gradients, autocast and tracing.

    Args:
        a: Of shape (..., m, k) or (k,).
        b: Of shape (..., k, n) or (k,).
        out: The array to write and return, in place of a new one. It may overlap an input.
        out_dtype: The result's dtype. By default it is that of `out` or else of the inputs, but
            int32 for 8-bit integers and float32 for 8-bit floats.
        device: "emulator" to run arrays on the CPU through the emulator. They are refused otherwise.

    Raises:
        TypeError: An argument is no such array, or is of a subclass that means more than its
            elements, such as a masked array. Or there is no kernel for the dtypes.
        ValueError: A shape or a device does not fit, or `out` cannot be written.
        RuntimeError: The GPU cannot be used.
    """
    result: _Array = library_of(a).call("matmul", (a, b), (out, out_dtype), device)
    return result


def linear(
    x: _Array,
    weight: _Array | PackedWeight,
    bias: _Array | None = None,
    *,
    activation: _Activation | None = None,
    residual: _Array | None = None,
    gated: _Activation | bool | None = None,
    x_scale: _Array | float | None = None,
    weight_scale: _Array | float | None = None,
    batch_invariant: bool = False,
    fast_accum: bool = False,
    out: _Array | None = None,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Returns `activation(x_scale * weight_scale * (x @ weight.T) + bias + residual)`, rounded once.

    `out`, `out_dtype`, `device`, the stream and the errors are as for `matmul`. An activation, a gate
    or a scale needs a result of float16, bfloat16 or float32.

    Args:
        x: Of shape (..., k).
        weight: Of shape (n, k), as in `torch.nn.Linear`, or (k,). Or a `QuantizedWeight` or
            a `SparseWeight`.
        bias: Of shape (n,), or any that broadcasts to the result's. It has the result's dtype.
        activation: "gelu" is the form with erf, and "gelu_tanh" is GPT-2's. "fast_gelu_tanh" is
            that with the GPU's approximate tanh.
        residual: Of the result's shape, or any that broadcasts to it. It has the result's dtype, and
            may be `out`.
        gated: The activation of a gate, such as "silu" for SwiGLU, or True for `activation`. The
            first half of the weight's rows, of the bias and of the scales is then the gate's, and the
            result is `activation(gate) * up`, of shape (..., n / 2). A gate takes no residual.
        x_scale: A number, or a float32 array with one element or one for each row of `x`. With any
            scale, the result of 8-bit inputs is float32 by default.
            For 8-bit floats it may have the shape (..., ⌈k / 128⌉), as `quantize` gives it.
        weight_scale: The same for the rows of `weight`, or of shape (⌈n / 128⌉, ⌈k / 128⌉) for its blocks.
        batch_invariant: Makes the bits of a row of the result independent of the other rows of `x`.
        fast_accum: Lets the tensor cores keep the sums of 8-bit floats, which is faster and less exact.
    """
    library, packing = library_of(x), None
    if isinstance(weight, PackedWeight):
        packing, weight = weight.packing, weight.beside(x, library)
    if x_scale is not None or weight_scale is not None:
        x_scale, weight_scale = (
            library.scalar(x, float(it)) if isinstance(it, Real) else it
            for it in (x_scale, weight_scale)
        )
    inputs = (x, weight, bias, residual, x_scale, weight_scale)
    function, is_gated = (activation, False) if gated is None else _gate(activation, gated)
    options = (function, is_gated, batch_invariant, fast_accum, packing)
    result: _Array = library.call("linear", inputs, (out, out_dtype), device, options)
    return result


def syrk(
    a: _Array,
    c: _Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Returns `alpha * a @ a.mT + beta * c` for a symmetric `c`, in about half the time of `matmul`.

    Only the lower triangle is computed, and is then copied into the upper. So the result is exactly
    symmetric. `out_dtype`, `device`, the stream and the errors are as for `matmul`.

    Args:
        a: Of shape (..., n, k), with floats of 16 bits or more, or complex numbers.
        c: Of shape (..., n, n) and the result's dtype. Only its lower triangle is read.
        alpha: Scales the product.
        beta: Scales `c`, if there is one.
    """
    options = (float(alpha), float(beta))
    result: _Array = library_of(a).call("syrk", (a, c), (None, out_dtype), device, options)
    return result


def quantize(
    x: _Array, *, powers_of_two: bool = False, device: Literal["emulator"] | None = None
) -> tuple[_Array, _Array]:
    """Rounds a tensor of PyTorch's to e4m3, with a scale for each 128 elements of its last axis.

    A scale is max(the block's largest magnitude, 1e-4) / 448. It needs Hopper, and has no gradient.

    Args:
        x: Of shape (..., k), in float16, bfloat16 or float32.
        powers_of_two: Rounds each scale up to one, as `ue8m0` holds it.
        device: As for `matmul`.

    Returns:
        The codes, of the shape of `x`, and their float32 scales, of shape (..., ⌈k / 128⌉).
    """
    return library_of(x).quantize(x, powers_of_two, device)


def warm_up(
    weight: _Array | PackedWeight,
    max_rows: int,
    bias: _Array | None = None,
    *,
    activation: _Activation | None = None,
    gated: _Activation | bool | None = None,
    weight_scale: _Array | float | None = None,
    batch_invariant: bool = False,
    fast_accum: bool = False,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> None:
    """Has the driver compile every kernel that `linear` can pick for weights that lie like this one.

    No call with a contiguous `x` of the weight's dtype and up to `max_rows` rows then waits for the
    compiler. Nothing is computed. The other arguments and the errors are as for `linear`.

    Args:
        weight: Of shape (n, k). For a `QuantizedWeight`, `x` is bfloat16 unless `out_dtype` is float16.
        max_rows: The most rows that `x` will have over all its leading axes, up to 65,536.
        bias: Only whether there is one counts.
        weight_scale: Only its shape counts. Give any if the calls have an `x_scale`.
    """
    packing = None
    if isinstance(weight, PackedWeight):
        packing, weight = weight.packing, weight.data
    scales = None if weight_scale is None else tuple(getattr(weight_scale, "shape", ()))
    epilogue = (bias is not None, scales, out_dtype)
    options = (*_gate(activation, gated), batch_invariant, fast_accum, packing)
    _native.warm_up(library_of(weight), weight, max_rows, epilogue, device, options)


def _gate(activation: str | None, gated: str | bool | None) -> tuple[str | None, bool]:
    if gated is True and activation is None:
        raise ValueError("gated=True needs an activation: for SwiGLU, pass gated='silu'")
    if gated is None or isinstance(gated, bool):
        return activation, bool(gated)
    if activation not in (None, gated):
        raise ValueError(f"gated is {gated!r} and activation is {activation!r}, but a gate has one")
    return gated, True


def __getattr__(name: str) -> ModuleType:
    # `falchion.nn` imports PyTorch.
    if name == "nn":
        return importlib.import_module(".nn", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
