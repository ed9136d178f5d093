"""PyTorch modules whose products and convolutions are Falchion's."""

from __future__ import annotations

from typing import Any, Literal, TypeVar

import torch

from . import conv, conv_transpose, linear

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "Linear",
    "convert",
]

_Module = TypeVar("_Module", bound="torch.nn.Module")


class Linear(torch.nn.Linear):  # type: ignore[misc, unused-ignore]
    """`torch.nn.Linear`, with the same parameters and initial values, on `falchion.linear`.

    Args:
        device: As for PyTorch's, or "emulator" for parameters on the CPU that run on the emulator.
        batch_invariant: Makes the bits of a row of the result independent of the input's other rows.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        *,
        batch_invariant: bool = False,
    ) -> None:
        is_emulated = device == "emulator"
        super().__init__(in_features, out_features, bias, "cpu" if is_emulated else device, dtype)
        self.is_emulated, self.batch_invariant = is_emulated, batch_invariant

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        weight, bias, device = self.weight, self.bias, _device(self, input)
        return linear(input, weight, bias, batch_invariant=self.batch_invariant, device=device)


class _Convolution:
    """PyTorch's arguments and parameters. `device` may also be "emulator", as for `Linear`."""

    def __init__(self, *arguments: Any, device: Any = None, **options: Any) -> None:
        is_emulated = device == "emulator"
        if device is not None:
            options["device"] = "cpu" if is_emulated else device
        super().__init__(*arguments, **options)
        self.is_emulated = is_emulated


class _Forward(_Convolution):
    def _conv_forward(
        self: Any, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        padding, device = self.padding, _device(self, input)
        if self.padding_mode != "zeros":
            sides = self._reversed_padding_repeated_twice
            input, padding = torch.nn.functional.pad(input, sides, self.padding_mode), 0
        return conv(
            input, weight, bias, self.stride, padding, self.dilation, self.groups, device=device
        )


class _Transposed(_Convolution):
    def forward(
        self: Any, input: torch.Tensor, output_size: list[int] | None = None
    ) -> torch.Tensor:
        stride, padding, dilation, taps = self.stride, self.padding, self.dilation, self.kernel_size
        more = self._output_padding(input, output_size, stride, padding, taps, len(taps), dilation)
        options = stride, padding, more, self.groups, dilation
        return conv_transpose(input, self.weight, self.bias, *options, device=_device(self, input))


class Conv1d(_Forward, torch.nn.Conv1d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.Conv1d` on `falchion.conv`."""


class Conv2d(_Forward, torch.nn.Conv2d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.Conv2d` on `falchion.conv`."""


class Conv3d(_Forward, torch.nn.Conv3d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.Conv3d` on `falchion.conv`."""


class ConvTranspose1d(_Transposed, torch.nn.ConvTranspose1d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.ConvTranspose1d` on `falchion.conv_transpose`."""


class ConvTranspose2d(_Transposed, torch.nn.ConvTranspose2d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.ConvTranspose2d` on `falchion.conv_transpose`."""


class ConvTranspose3d(_Transposed, torch.nn.ConvTranspose3d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.ConvTranspose3d` on `falchion.conv_transpose`."""


# Falchion's class for each of PyTorch's, and for itself.
_CONVOLUTIONS = {
    key: kind
    for kind in [*_Forward.__subclasses__(), *_Transposed.__subclasses__()]
    for key in (kind, kind.__bases__[1])
}


def convert(
    model: _Module, device: Literal["emulator"] | None = None, *, batch_invariant: bool = False
) -> _Module:
    """Gives each linear layer and convolution of `model` Falchion's class in place, and returns `model`.

    The modules stay the same objects, so their parameters, ties, hooks and optimisers hold, and so
    does the `state_dict`. A subclass of PyTorch's modules may compute anything, and is left alone. So is a
    convolution that Falchion lacks: in float64, complex, or with an `output_padding` of a stride or more.

    Args:
        device: "emulator" to run tensors on the CPU through the emulator. They are refused otherwise.
        batch_invariant: As for `Linear`. It does not cover convolutions.
    """
    if device not in (None, "emulator"):
        cure = "move the model with its own `to`"
        raise ValueError(f'device is {device!r}, but must be "emulator" or None: {cure}')
    for module in model.modules():
        if type(module) in (torch.nn.Linear, Linear):
            module.__class__ = Linear
            module.is_emulated, module.batch_invariant = device == "emulator", batch_invariant
        elif type(module) in _CONVOLUTIONS and _has_kernels(module):
            module.__class__ = _CONVOLUTIONS[type(module)]
            module.is_emulated = device == "emulator"
    return model


def _has_kernels(module: Any) -> bool:
    fits = all(more < stride for more, stride in zip(module.output_padding, module.stride))
    return fits and module.weight.dtype in (torch.float16, torch.bfloat16, torch.float32)


def _device(module: Any, input: torch.Tensor) -> Literal["emulator"] | None:
    """A module that was moved to a GPU runs there."""
    return "emulator" if module.is_emulated and input.is_cpu else None
