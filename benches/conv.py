"""Times the three passes of convolutions beside cuDNN in benchmark mode, all channels-last."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import torch
from side_by_side import Sides, compare, rotated

import falchion  # noqa: F401 (it registers the operator)

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16}


class Row(NamedTuple):
    kind: str
    dtype: str
    n: int
    c: int
    k: int
    size: list[int]
    taps: list[int]
    stride: int
    padding: list[int]
    dilation: int = 1
    groups: int = 1

    def __str__(self) -> str:
        size, taps = ("x".join(map(str, it)) for it in (self.size, self.taps))
        return f"{self.kind} {self.n}x{size}x{self.c} to {self.k}, {taps}/{self.stride}, {self.groups} groups"

    def group(self) -> str:
        if self.groups > 1:
            return "depthwise" if self.groups == self.c else "groups"
        return "few channels" if min(self.c, self.k) < 16 else self.kind


def drawn(seed: int) -> Iterator[Row]:
    """Layers like those of image, audio and video models, of about 10 to 300 GFLOP where they are dense."""
    pick = random.Random(seed).choice
    for at in range(48):
        kind, dtype = pick(["fprop", "fprop", "dgrad", "wgrad"]), pick(list(DTYPES))
        c = pick([64, 96, 128, 192, 256, 320, 384, 512, 640, 768, 1024])
        k, side = (
            pick([c, c, 2 * c, c // 2]),
            pick([7, 12, 14, 20, 28, 40, 56, 64, 96, 128]),
        )
        n = max(1, min(256, pick([1, 2, 4]) * 2**31 // (side * side * c * k)))
        layer = Row(
            kind, dtype, n, c, k, [side] * 2, [3] * 2, pick([1, 1, 1, 2]), [1] * 2
        )
        many, taps, patch = (
            max(1, min(256, 2**25 // (side * side * c))),
            pick([3, 5, 7]),
            pick([4, 8, 14, 16, 32]),
        )
        images = layer._replace(
            kind=pick(["fprop", "wgrad"]),
            n=pick([32, 64, 96]),
            c=3,
            size=[pick([224, 448])] * 2,
        )
        yield [
            layer._replace(
                n=many,
                k=c,
                taps=[taps] * 2,
                stride=1,
                padding=[taps // 2] * 2,
                groups=c,
            ),
            pick(
                [
                    images._replace(
                        k=pick([32, 64]),
                        taps=[taps] * 2,
                        stride=2,
                        padding=[taps // 2] * 2,
                    ),
                    images._replace(
                        k=c, taps=[patch] * 2, stride=patch, padding=[0] * 2
                    ),
                    layer._replace(n=many, k=c, groups=c // pick([4, 8, 16, 32])),
                ]
            ),
            layer._replace(n=many, taps=[1] * 2, padding=[0] * 2),
            pick(
                [
                    layer._replace(size=[3 * side * side], taps=[3], padding=[1]),
                    layer._replace(
                        n=1,
                        size=[n + 2, side, side],
                        taps=[3] * 3,
                        stride=1,
                        padding=[0, 1, 1],
                    ),
                ]
            ),
            *[layer] * 4,
        ][at % 8]


def listed(cells: dict[str, str]) -> Row:
    """Its columns are pass, type, n, c, k, input, filter, stride, pad, dilation and groups."""
    size, taps, padding = (
        [int(it) for it in cells[name].split("x")]
        for name in ("input", "filter", "pad")
    )
    n, c, k, stride, dilation, groups = (
        int(cells[it]) for it in ("n", "c", "k", "stride", "dilation", "groups")
    )
    padding *= len(size) // len(padding)
    return Row(
        cells["pass"],
        cells["type"],
        n,
        c,
        k,
        size,
        taps,
        stride,
        padding,
        dilation,
        groups,
    )


def sides(row: Row) -> Sides:
    def values(first: int, channels: int, size: list[int]) -> torch.Tensor:
        return torch.randn(
            first, *size, channels, dtype=DTYPES[row.dtype], device="cuda"
        ).movedim(-1, 1)

    # PyTorch keeps channels innermost only from two axes on.
    lead = int(len(row.size) == 1)
    size, taps, padding = (
        [1] * lead + row.size,
        [1] * lead + row.taps,
        [0] * lead + row.padding,
    )
    stride, dilation = [row.stride] * len(size), [row.dilation] * len(size)
    window = stride, padding, dilation, False, [0] * len(size), row.groups
    x, w = values(row.n, row.c, size), values(row.k, row.c // row.groups, taps)
    w /= math.sqrt(w[0].numel())
    dy = torch.ops.aten.convolution(x, w, None, *window).normal_(std=0.1)

    def cudnn(it: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        backward = torch.ops.aten.convolution_backward
        if row.kind == "dgrad":
            return backward(it[0], x, it[1], None, *window, [True, False, False])[0]
        if row.kind == "wgrad":
            return backward(it[1], it[0], w, None, *window, [False, True, False])[1]
        return torch.ops.aten.convolution(*it, None, *window)

    factors, extent = {
        "fprop": ((x, w), []),
        "dgrad": ((dy, w), size),
        "wgrad": ((x, dy), taps),
    }[row.kind]
    options = (
        row.kind,
        extent,
        stride,
        padding,
        padding,
        dilation,
        row.groups,
        True,
        None,
    )
    ours = rotated(
        factors, lambda it: torch.ops.falchion.conv(*it, None, None, None, *options)
    )
    return Sides(rotated(factors, cudnn), ours, cudnn(factors))


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    compare(__doc__, drawn, listed, sides)
