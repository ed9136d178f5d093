"""Matrix products for PyTorch and CuPy, from GPU kernels written in Rust."""

from __future__ import annotations

from typing import Literal, TypeVar

from . import _native
from ._registry import library_of

__all__ = ["linear", "matmul", "warm_up"]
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
    library's current stream, and nothing waits for it. No gradient is recorded. The arrays may have
    any strides: one that no kernel takes as it lies is copied.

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
        ValueError: A shape or a device does not fit, `out` cannot be written, or a tensor needs a
            gradient.
        RuntimeError: The GPU cannot be used, or PyTorch is tracing or transforming the call.
    """
    result: _Array = library_of(a).call(_native.matmul, (a, b), (out, out_dtype), device)
    return result


def linear(
    x: _Array,
    weight: _Array,
    bias: _Array | None = None,
    *,
    activation: _Activation | None = None,
    out: _Array | None = None,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Returns `activation(x @ weight.T + bias)`, which one kernel computes and rounds once.

    `out`, `out_dtype`, `device`, the stream and the errors are as for `matmul`.

    Args:
        x: Of shape (..., k).
        weight: Of shape (n, k), as in `torch.nn.Linear`, or (k,).
        bias: Of shape (n,), or any that broadcasts to the result's. It has the result's dtype.
        activation: "gelu" is the form with erf, and "gelu_tanh" is GPT-2's. "fast_gelu_tanh" is
            that with the GPU's approximate tanh. The result must be float16, bfloat16 or float32 to
            have one.
    """
    inputs, output = (x, weight, bias), (out, out_dtype)
    result: _Array = library_of(x).call(_native.linear, inputs, output, device, activation)
    return result


def warm_up(
    weight: _Array,
    max_rows: int,
    bias: _Array | None = None,
    *,
    activation: _Activation | None = None,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> None:
    """Has the driver compile every kernel that `linear` can pick for weights that lie like this one.

    No call with a contiguous `x` of the weight's dtype and up to `max_rows` rows then waits for the
    compiler. Nothing is computed. The other arguments and the errors are as for `linear`.

    Args:
        weight: Of shape (n, k).
        max_rows: The most rows that `x` will have over all its leading axes, up to 65,536.
        bias: Only whether there is one counts.
    """
    epilogue = (bias is not None, activation, out_dtype)
    _native.warm_up(library_of(weight), weight, max_rows, epilogue, device)
