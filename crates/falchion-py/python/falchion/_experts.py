"""Grouped products, and the mixture-of-experts layer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from . import _native
from ._packed import PackedData
from ._registry import library_of
from ._weights import QuantizedWeight

_Array = TypeVar("_Array")
_Gate = Literal["silu", "clamped_swiglu", "relu", "gelu", "gelu_tanh", "fast_gelu_tanh"]


class QuantizedExperts(PackedData):
    """The `weights` of all experts in one array, as `moe` takes them. They have one format and one shape.

    Attributes:
        data: A row of bytes for each expert, where the first weight's are.
        shape: (experts, n, k).
    """

    def __init__(self, weights: Iterable[QuantizedWeight]) -> None:
        data, first, count = bytearray(), None, 0
        for count, weight in enumerate(weights, 1):
            if not isinstance(weight, QuantizedWeight):
                raise TypeError(f"an expert is a {type(weight).__name__}, not a QuantizedWeight")
            first = first or weight
            if weight.packing != first.packing:
                raise ValueError(
                    f"expert {count - 1} is {weight!r}, and is not packed as the first, {first!r}: "
                    "all need the same shape, groups, type of scales and use of zero points"
                )
            data += weight.to_bytes()
        if first is None:
            raise ValueError("a layer needs at least one expert")
        rows = library_of(first.data).from_bytes(first.data, data, "uint8").reshape(count, -1)
        self._hold(rows, first.packing)

    @classmethod
    def from_mxfp4(cls, blocks: Any, scales: Any) -> QuantizedExperts:
        """gpt-oss's `..._blocks` of shape (experts, n, k / 32, 16), and `..._scales` of (experts, n, k / 32)."""
        if len(blocks) != len(scales):
            raise ValueError(f"blocks has {len(blocks)} experts, but scales has {len(scales)}")
        return cls(map(QuantizedWeight.from_mxfp4, blocks, scales))

    @property
    def shape(self) -> tuple[int, int, int]:
        return (len(self), *_native.describe_weight(self.packing)[0])

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, expert: int) -> QuantizedWeight:
        """One expert's weight, in the same memory."""
        return QuantizedWeight.__new__(QuantizedWeight)._hold(self.data[expert], self.packing)

    def __repr__(self) -> str:
        return f"QuantizedExperts({_native.describe_weight(self.packing)[1]}, shape={self.shape})"


def grouped_matmul(
    a: _Array,
    b: _Array,
    /,
    offsets: _Array | None = None,
    *,
    a_scale: _Array | None = None,
    b_scale: _Array | None = None,
    out_dtype: object = None,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Multiplies in groups, with the shapes of `torch._grouped_mm`. Nothing waits for the offsets.

    | `a`       | `b`       | The groups cut | Result    |
    |-----------|-----------|----------------|-----------|
    | (m, k)    | (g, k, n) | m              | (m, n)    |
    | (m, k)    | (k, n)    | k              | (g, m, n) |
    | (g, m, k) | (k, n)    | n              | (m, n)    |
    | (g, m, k) | (g, k, n) | nothing        | (g, m, n) |

    Groups may have any size. What lies after the last gives zeros. `out_dtype`, `device`, the stream and
    the errors are as for `matmul`.

    Args:
        offsets: The end of each group, as int32. They ascend, and a group that would go back is empty.
        a_scale: For 8-bit floats in groups that cut m, a float32 for each 1×128 block of `a`.
        b_scale: Those for the 128×128 blocks of `b`, of shape (g, ⌈k / 128⌉, ⌈n / 128⌉).
    """
    library, output = library_of(a), (None, out_dtype)
    if offsets is not None:
        result: _Array = library.call(
            "grouped_matmul", (a, b, offsets, a_scale, b_scale), output, device
        )
        return result
    of_a, of_b = (tuple(getattr(it, "shape", ())) for it in (a, b))
    has_scales = a_scale is not None or b_scale is not None
    if len(of_a) != 3 or len(of_b) != 3 or of_a[0] != of_b[0] or has_scales:
        raise ValueError(
            f"a has shape {of_a} and b {of_b}, but without offsets both are stacks of as many "
            "matrices, with no scales"
        )
    result = library.call("matmul", (a, b), output, device)
    return result


def moe(
    x: _Array,
    gate_up: _Array | QuantizedExperts,
    down: _Array | QuantizedExperts,
    expert_ids: _Array,
    expert_weights: _Array,
    *,
    activation: _Gate = "silu",
    gate_up_bias: _Array | None = None,
    down_bias: _Array | None = None,
    gate_up_scale: _Array | None = None,
    down_scale: _Array | None = None,
    interleaved: bool = False,
    weights_on_input: bool = False,
    expert_map: _Array | None = None,
    device: Literal["emulator"] | None = None,
) -> _Array:
    """Returns for each token the sum of `weight * down(activation(gate(x)) * up(x))` over its experts.

    It never waits for the GPU, and gives the same bits on every run. For PyTorch it has gradients, unless
    the experts are quantised. `device`, the stream and the errors are as for `matmul`.

    Args:
        x: Of shape (..., hidden), in float16, bfloat16 or float32.
        gate_up: Of shape (experts, 2 * width, hidden), with each gate's rows before its up rows. It has the
            dtype of `x`, or is float8_e4m3fn with scales, or is `QuantizedExperts`.
        down: The same, of shape (experts, hidden, width).
        expert_ids: Of shape (..., top_k), in int32 or int64. An id of no expert, such as -1, adds nothing.
        expert_weights: Of that shape, in any of the dtypes of `x`. They are not normalised.
        activation: That of the gate. "clamped_swiglu" is gpt-oss's.
        gate_up_bias: Of shape (experts, 2 * width).
        down_bias: Of shape (experts, hidden).
        gate_up_scale: For 8-bit floats, a float32 for each 128×128 block of each expert.
        down_scale: The same for `down`.
        interleaved: Says that gate rows and up rows take turns, as in gpt-oss.
        weights_on_input: Has each weight multiply its expert's input and not its result, as in Llama 4.
        expert_map: The expert that each id stands for, as int32, for a GPU that holds only some.
    """
    library = library_of(x)
    (first, of_first), (second, of_second) = (
        (it.beside(x, library), it.packing) if isinstance(it, QuantizedExperts) else (it, None)
        for it in (gate_up, down)
    )
    extras = gate_up_bias, down_bias, gate_up_scale, down_scale, expert_map
    inputs = (x, first, second, expert_ids, expert_weights, *extras)
    options = activation, interleaved, weights_on_input, of_first, of_second
    result: _Array = library.call("moe", inputs, (None, None), device, options)
    return result
