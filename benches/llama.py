"""Times Llama-3-8B's blocks as PyTorch runs them and after `falchion.nn.convert`."""

from __future__ import annotations

import copy
import functools
import time
from collections.abc import Callable
from statistics import median

import torch
from torch import nn
from torch.nn import functional

import falchion

HIDDEN, WIDTH, HEADS, GROUPS, HEAD_SIZE = 4096, 14336, 32, 8, 128
BLOCKS = 4
# The tokens that each sequence has behind it in a decode step.
CONTEXT = 1024

# Both sides are timed in each round, and take turns to go first.
ROUNDS = 12
ROUND_SECONDS = 0.1
# Calls in a round of host time. They fit the stream's queue, so none waits for the GPU.
CALLS = 200

Step = Callable[[], object]

# A default device would be a mode that sees every call.
random = functools.partial(torch.randn, device="cuda")


class Block(nn.Module):  # type: ignore[misc, unused-ignore]
    """A decoder block with the checkpoint's seven linear modules, and without the rotary embedding."""

    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.RMSNorm(HIDDEN), nn.RMSNorm(HIDDEN)
        self.q, self.o = (nn.Linear(HIDDEN, HIDDEN, bias=False) for _ in range(2))
        self.k, self.v = (
            nn.Linear(HIDDEN, GROUPS * HEAD_SIZE, bias=False) for _ in range(2)
        )
        self.gate, self.up = (nn.Linear(HIDDEN, WIDTH, bias=False) for _ in range(2))
        self.down = nn.Linear(WIDTH, HIDDEN, bias=False)

    def forward(self, x: torch.Tensor, cache: torch.Tensor | None) -> torch.Tensor:
        normed = self.attention_norm(x)
        q, k, v = (
            it(normed).unflatten(2, (-1, HEAD_SIZE)).transpose(1, 2)
            for it in (self.q, self.k, self.v)
        )
        if cache is not None:
            cache[0, :, :, -1:], cache[1, :, :, -1:] = k, v
            k, v = cache
        mixed = functional.scaled_dot_product_attention(
            q, k, v, is_causal=cache is None, enable_gqa=True
        )
        x = x + self.o(mixed.transpose(1, 2).flatten(2))
        normed = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))


def run(
    model: nn.ModuleList, x: torch.Tensor, caches: torch.Tensor | None = None
) -> torch.Tensor:
    for at, block in enumerate(model):
        x = block(x, None if caches is None else caches[at])
    return x


def decode(model: nn.ModuleList, tokens: int) -> Step:
    x = random(tokens, 1, HIDDEN)
    caches = random(BLOCKS, 2, tokens, GROUPS, CONTEXT, HEAD_SIZE)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        run(model, x, caches)
        with torch.cuda.graph(graph):
            run(model, x, caches)
    # The graph does not keep its inputs alive.
    return lambda: (graph.replay(), x, caches)


def prefill(model: nn.ModuleList, tokens: int) -> Step:
    x = random(1, tokens, HIDDEN)
    step: Step = torch.no_grad()(lambda: run(model, x))
    return step


def training(model: nn.ModuleList, tokens: int) -> Step:
    x = random(1, tokens, HIDDEN, requires_grad=True)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)

    def step() -> None:
        run(model, x).square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def seconds(step: Step, calls: int, waits: bool) -> float:
    """The time of one of `calls` steps in a row: until the GPU has run them, or until they are queued."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        step()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def compare(name: str, steps: list[Step], waits: bool = True) -> None:
    """Prints the median times of PyTorch's step and of Falchion's."""
    for step in steps:
        seconds(step, 3, True)
    calls = (
        max(round(ROUND_SECONDS / seconds(steps[0], 3, True)), 1) if waits else CALLS
    )
    times: list[list[float]] = [[], []]
    for at in range(ROUNDS):
        for side in (at % 2, 1 - at % 2):
            times[side].append(seconds(steps[side], calls, waits) * 1e6)
    theirs, ours = map(median, times)
    print(f"{name:38} {theirs:10.1f} {ours:10.1f} {theirs / ours:7.3f}", flush=True)


def host_times() -> None:
    x, layer = random(16, HIDDEN), nn.Linear(HIDDEN, GROUPS * HEAD_SIZE).cuda()

    def call(linear: Callable[..., object], bias: torch.Tensor | None) -> Step:
        weight = layer.weight
        return lambda: linear(x, weight, bias)

    for is_recorded in (False, True):
        for bias in (None, layer.bias):
            name = (
                "host: call"
                + ", bias" * (bias is not None)
                + ", autograd" * is_recorded
            )
            with torch.set_grad_enabled(is_recorded):
                compare(
                    name,
                    [call(it, bias) for it in (functional.linear, falchion.linear)],
                    False,
                )


def main() -> None:
    torch.manual_seed(1)
    torch.set_default_dtype(torch.bfloat16)
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {BLOCKS} blocks in bf16"
    )
    print(f"{'µs':38} {'PyTorch':>10} {'Falchion':>10} {'speed':>7}")
    theirs = nn.ModuleList(Block() for _ in range(BLOCKS)).cuda()
    models = [theirs, falchion.nn.convert(copy.deepcopy(theirs))]
    for kind, tokens in [(decode, 1), (decode, 32), (prefill, 2048), (training, 2048)]:
        compare(
            f"{kind.__name__}, {tokens} tokens", [kind(it, tokens) for it in models]
        )
    host_times()


if __name__ == "__main__":
    main()
