"""Times grouped products and the mixture-of-experts layer beside PyTorch's grouped products."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from quantized import BF16, E4M3, quantized, scales, values
from side_by_side import Sides, compare, rotated
from torch.nn import functional

import falchion

KINDS = [
    ("grouped", "bf16"),
    ("grouped", "e4m3_block"),
    ("grouped_k", "bf16"),
    ("moe", "bf16"),
    ("moe", "mxfp4"),
]


class Row(NamedTuple):
    """`m` tokens, and weights of `n` by `k`. For the layer, those are the width and the hidden size."""

    op: str
    weights: str
    m: int
    n: int
    k: int
    experts: int
    top_k: int

    def __str__(self) -> str:
        return (
            f"{self.group()} {self.m}x{self.n}x{self.k}, {self.top_k} of {self.experts}"
        )

    def group(self) -> str:
        return f"{self.op} {self.weights}"


def drawn(seed: int) -> Iterator[Row]:
    """Layers of 8 to 256 experts, with 0.2 to 1 billion weights in a product."""
    dice = random.Random(seed)
    for op, weights in KINDS:
        tokens = (
            (2048, 8192)
            if op == "grouped_k"
            else (8, 64 if weights == "mxfp4" else 8192)
        )
        for _ in range(6):
            m, experts, size, k = (
                math.exp(dice.uniform(math.log(low), math.log(high)))
                for low, high in [tokens, (8, 256), (2e8, 1e9), (1536, 7168)]
            )
            n = size / experts / k / (2 if op == "moe" else 1)
            n, k = (math.ceil(side / 128) * 128 for side in (n, k))
            yield Row(
                op, weights, round(m), n, k, round(experts), min(round(experts / 4), 8)
            )


def listed(row: dict[str, str]) -> Row | None:
    """A row with the columns op, type, m, n, k, experts and top_k, if its `op` is `grouped`, `grouped_k` or `moe`."""
    if row["op"] not in dict(KINDS):
        return None
    return Row(row["op"], row["type"], *(int(row[it]) for it in Row._fields[2:]))


class Routing:
    """Each token's experts, which are drawn evenly, and the choices sorted by their experts."""

    def __init__(self, row: Row) -> None:
        self.ids = torch.rand(row.m, row.experts, device="cuda").topk(row.top_k).indices
        order, counts = (
            self.ids.flatten().argsort(),
            self.ids.flatten().bincount(minlength=row.experts),
        )
        self.tokens, self.places = order // row.top_k, order.argsort().view_as(self.ids)
        self.ends, self.share = (
            counts.cumsum(0).int(),
            int(counts.count_nonzero()) / row.experts,
        )


def grouped(row: Row, routing: Routing) -> Sides:
    x, w = (
        values(BF16, row.m * row.top_k, row.k),
        values(BF16, row.experts, row.n, row.k).mT,
    )
    theirs = rotated(
        w, lambda it: torch._grouped_mm(x, it, routing.ends), routing.share
    )
    ours = rotated(
        w, lambda it: falchion.grouped_matmul(x, it, routing.ends), routing.share
    )
    return Sides(theirs, ours, theirs[0](0))


def block_scaled(row: Row, routing: Routing) -> Sides:
    """PyTorch has no block scales in groups. It gets one for each row, and the blocks repeat those."""
    x, w = (
        values(E4M3, row.m * row.top_k, row.k),
        values(E4M3, row.experts, row.n, row.k).mT,
    )
    depth, across = math.ceil(row.k / 128), math.ceil(row.n / 128)
    of_x, of_w = scales(len(x)), scales(row.experts, across)
    each = of_w.repeat_interleave(128, 1)[:, : row.n].contiguous()
    a_scale, b_scale = (
        of_x[:, None].repeat(1, depth),
        of_w[..., None].repeat(1, 1, depth).mT,
    )
    theirs = rotated(
        w,
        lambda it: torch._scaled_grouped_mm(
            x, it, of_x, each, routing.ends, out_dtype=BF16
        ),
        routing.share,
    )
    ours = rotated(
        w,
        lambda it: falchion.grouped_matmul(
            x, it, routing.ends, a_scale=a_scale, b_scale=b_scale, out_dtype=BF16
        ),
        routing.share,
    )
    return Sides(theirs, ours, theirs[0](0))


def grouped_k(row: Row, routing: Routing) -> Sides:
    factors = (
        values(BF16, row.m * row.top_k, row.n).T,
        values(BF16, row.m * row.top_k, row.k),
    )
    theirs = rotated(factors, lambda it: torch._grouped_mm(it[0], it[1], routing.ends))
    ours = rotated(
        factors, lambda it: falchion.grouped_matmul(it[0], it[1], routing.ends)
    )
    return Sides(theirs, ours, theirs[0](0))


def layer(row: Row, routing: Routing) -> Sides:
    """The peer has bf16 weights and sorted choices. Inductor writes its three kernels beside the products."""
    x, weights = values(BF16, row.m, row.k) / math.sqrt(row.k), scales(row.m, row.top_k)
    shapes = (2 * row.n, row.k), (row.k, row.n)
    own: tuple[Any, ...]
    if row.weights == "bf16":
        own = dense = tuple(values(BF16, row.experts, *shape) for shape in shapes)
    else:
        own = tuple(
            falchion.QuantizedExperts(
                quantized(row.weights, *shape) for _ in range(row.experts)
            )
            for shape in shapes
        )
        dense = tuple(
            torch.stack([it[e].dequantize().to(BF16) for e in range(len(it))])
            for it in own
        )

    def peer(both: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        gate, up = torch._grouped_mm(x[routing.tokens], both[0].mT, routing.ends).chunk(
            2, 1
        )
        results = torch._grouped_mm(
            functional.silu(gate) * up, both[1].mT, routing.ends
        )
        return (results[routing.places] * weights[..., None]).sum(1).to(BF16)

    torch.compiler.reset()
    theirs = rotated(
        dense, torch.compile(peer, fullgraph=True, dynamic=False), routing.share
    )
    ours = rotated(
        own,
        lambda it: falchion.moe(x, it[0], it[1], routing.ids, weights),
        routing.share,
    )
    return Sides(theirs, ours, theirs[0](0))


def sides(row: Row) -> Sides:
    product = block_scaled if row.weights == "e4m3_block" else grouped
    return {"grouped": product, "grouped_k": grouped_k, "moe": layer}[row.op](
        row, Routing(row)
    )


if __name__ == "__main__":
    compare(__doc__, drawn, listed, sides)
