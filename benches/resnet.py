"""Times a converted ResNet-50 with seeded weights beside PyTorch's, with cuDNN in benchmark mode."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from torch import nn

import falchion

IMAGES, ROUNDS, CALLS = 128, 6, 3


def normed(c: int, k: int, taps: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(c, k, taps, stride, taps // 2, bias=False), nn.BatchNorm2d(k)
    )


class Bottleneck(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, c: int, width: int, stride: int) -> None:
        super().__init__()
        first, second = normed(c, width, 1), normed(width, width, 3, stride)
        self.body = nn.Sequential(
            first, nn.ReLU(True), second, nn.ReLU(True), normed(width, 4 * width, 1)
        )
        self.skip = nn.Identity() if c == 4 * width else normed(c, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.skip(x)).relu_()


def resnet50() -> nn.Module:
    layers, c = [normed(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            layers.append(Bottleneck(c, width, 2 if block == 0 and width > 64 else 1))
            c = 4 * width
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(c, 1000)
    )


def forward(model: nn.Module, x: torch.Tensor) -> Callable[[], Any]:
    model.eval()
    return torch.no_grad()(lambda: model(x))  # type: ignore[no-any-return, unused-ignore]


def training(model: nn.Module, x: torch.Tensor) -> Callable[[], Any]:
    optimiser = torch.optim.SGD(model.train().parameters(), lr=1e-4)

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(
            model(x), torch.arange(len(x), device=x.device)
        )
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def milliseconds(call: Callable[[], Any]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / CALLS


def main() -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, bf16, {IMAGES} images"
    )
    for order in (torch.channels_last, torch.contiguous_format):
        theirs = resnet50().to("cuda", torch.bfloat16, memory_format=order)
        ours = falchion.nn.convert(copy.deepcopy(theirs))
        x = torch.randn(IMAGES, 3, 224, 224).to(
            "cuda", torch.bfloat16, memory_format=order
        )
        for use in (forward, training):
            calls = [use(theirs, x), use(ours, x)]
            expected, found = (call().float() for call in calls)
            if not (found - expected).norm() < 0.02 * expected.norm():
                raise SystemExit(f"{use.__name__} differs: {found} and {expected}")
            rounds = [[milliseconds(call) for call in calls] for _ in range(ROUNDS)]
            slow, fast = map(median, zip(*rounds))
            print(
                f"{order!s:24} {use.__name__:8} {slow:6.2f} {fast:6.2f} ms {slow / fast:5.2f}"
            )


if __name__ == "__main__":
    main()
