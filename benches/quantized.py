"""Times block-scaled, quantised and sparse products beside cuBLASLt and cuSPARSELt, through PyTorch."""

from __future__ import annotations

import argparse
import copy
import csv
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import falchion
from falchion import QuantizedWeight

E4M3, BF16 = torch.float8_e4m3fn, torch.bfloat16
SPARSE = {"sparse_bf16": BF16, "sparse_e4m3": E4M3, "sparse_s8": torch.int8}
FOUR_BITS = ["int4_g128", "nvfp4", "q4_0", "int4_g128", "q4_k", "mxfp4"]
EIGHT_BITS = ["int8_channel", "e4m3_channel", "q8_0"]
# A GGUF block's values and bytes, where its floats are, and their size.
GGUF = {
    "q4_0": (32, 18, [0], 0.25),
    "q8_0": (32, 34, [0], 0.02),
    "q4_k": (256, 144, [0, 2], 0.004),
    "q6_k": (256, 210, [208], 0.001),
}

# Calls in a graph take turns on so many bytes of weights, which L2 cannot hold.
ROTATED_BYTES = 200e6
# Both sides are timed in each round, and take turns to go first.
ROUNDS, ROUND_SECONDS = 6, 0.02

# The call on the copy of the weights with each index, and the number of those.
Side = tuple[Callable[[int], Any], int]


class Row(NamedTuple):
    weights: str
    m: int
    n: int
    k: int

    def group(self) -> str:
        if self.weights == "e4m3_block":
            return "block-scaled fp8"
        if self.weights in SPARSE:
            return "2:4, up to 16 rows" if self.m <= 16 else "2:4, more rows"
        bits = (
            "8-bit"
            if self.weights in EIGHT_BITS
            else "6-bit"
            if self.weights == "q6_k"
            else "4-bit"
        )
        rows = (
            "up to 16"
            if self.m <= 16
            else "17 to 255"
            if self.m < 256
            else "256 or more"
        )
        return f"{bits}, {rows} rows"


def drawn(seed: int) -> Iterator[Row]:
    """Layers of 15 to 130 million weights, as models of 8 to 70 billion have."""
    dice = random.Random(seed)
    kinds = [
        (["e4m3_block"] * 4, 1, 128),
        (["e4m3_block"] * 4, 2048, 6144),
        (FOUR_BITS * 2, 1, 16),
        (FOUR_BITS, 48, 64),
        (FOUR_BITS, 256, 4096),
        (EIGHT_BITS, 1, 16),
        (["sparse_bf16"] * 2, 8, 16),
        ([*SPARSE] * 2, 256, 4096),
    ]
    for formats, least, most in kinds:
        for weights in formats:
            m, size, k = (
                math.exp(dice.uniform(math.log(low), math.log(high)))
                for low, high in [(least, most), (15e6, 130e6), (2048, 16384)]
            )
            # cuSPARSELt takes no other sizes.
            unit = 16 if weights in SPARSE and m > 16 else 1
            yield Row(
                weights,
                round(m / unit) * unit,
                round(size / k / 128) * 128,
                round(k / 512) * 512,
            )


def listed(path: Path) -> Iterator[Row]:
    """The rows of a CSV whose `op` is `linear` or `sparse`."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if row["op"] in ("linear", "sparse"):
                weights = "sparse_" * (row["op"] == "sparse") + row["type"]
                yield Row(weights, *(int(row[side]) for side in "mnk"))


def values(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    normal = torch.randn(shape, device="cuda")
    return (normal if dtype.is_floating_point else (30 * normal).clamp(-127, 127)).to(
        dtype
    )


def codes(*shape: int) -> torch.Tensor:
    return torch.randint(256, shape, dtype=torch.uint8, device="cuda")


def scales(*shape: int) -> torch.Tensor:
    return 0.5 + torch.rand(shape, device="cuda")


def quantized(weights: str, n: int, k: int) -> QuantizedWeight:
    if weights in GGUF:
        count, size, places, scale = GGUF[weights]
        blocks = codes(n * k // count, size)
        for at in places:
            blocks[:, at : at + 2] = (
                (scale * scales(len(blocks), 1)).half().view(torch.uint8)
            )
        return QuantizedWeight.from_gguf(blocks, weights, (n, k))
    if weights == "int4_g128":
        words, of_groups = (
            codes(n, k // 2).view(torch.int32),
            scales(n, k // 128).to(BF16) / 4,
        )
        return QuantizedWeight.from_compressed_tensors(
            words, of_groups, (n, k), group_size=128
        )
    if weights == "nvfp4":
        return QuantizedWeight.from_nvfp4(
            codes(n, k // 2), scales(n, k // 16).to(E4M3), weight_scale_2=0.5
        )
    if weights == "mxfp4":
        return QuantizedWeight.from_mxfp4(codes(n, k // 2), 124 + codes(n, k // 32) % 4)
    if weights == "int8_channel":
        return QuantizedWeight.from_int8(values(torch.int8, n, k), scales(n) / 30)
    if weights == "e4m3_channel":
        return QuantizedWeight.from_fp8(values(E4M3, n, k), scales(n))
    raise ValueError(f"{weights!r} is no format of weights")


def rotated(weight: Any, call: Callable[[Any], Any]) -> Side:
    data = weight if isinstance(weight, torch.Tensor) else weight.data
    copies = [
        copy.deepcopy(weight)
        for _ in range(max(math.ceil(ROTATED_BYTES / data.nbytes), 2))
    ]
    return lambda at: call(copies[at]), len(copies)


def block_scaled(row: Row) -> tuple[Side, Side, torch.Tensor]:
    # cuBLASLt gets m in fours, and its own orders and padding of the scales.
    m, depth, across = math.ceil(row.m / 4) * 4, row.k // 128, math.ceil(row.n / 128)
    x, w = values(E4M3, m, row.k), values(E4M3, row.n, row.k)
    of_x, of_w = scales(depth, m).T, scales(across, math.ceil(depth / 4) * 4)
    kinds = functional.ScalingType
    blocks = of_x, kinds.BlockWise1x128, of_w.T, kinds.BlockWise128x128
    theirs = rotated(
        w, lambda it: functional.scaled_mm(x, it.T, *blocks, output_dtype=BF16)
    )
    own = {
        "x_scale": of_x[: row.m].contiguous(),
        "weight_scale": of_w[:, :depth].contiguous(),
    }
    rows = x[: row.m]
    ours = rotated(w, lambda it: falchion.linear(rows, it, **own, out_dtype=BF16))
    return theirs, ours, theirs[0](0)[: row.m]


def weight_only(row: Row) -> tuple[Side, Side, torch.Tensor]:
    x, weight = values(BF16, row.m, row.k), quantized(row.weights, row.n, row.k)
    theirs = rotated(weight.dequantize().to(BF16), lambda it: functional.linear(x, it))
    return theirs, rotated(weight, lambda it: falchion.linear(x, it)), theirs[0](0)


def sparse(row: Row) -> tuple[Side, Side, torch.Tensor]:
    """The peer is dense for few rows. Both sides keep short sums of 8-bit floats."""
    dtype = SPARSE[row.weights]
    is_kept = torch.rand(row.n, row.k // 4, 4, device="cuda").argsort(2).flatten(1) < 2
    x, w = (
        values(dtype, row.m, row.k),
        (values(dtype, row.n, row.k).float() * is_kept).to(dtype),
    )
    out = {BF16: None, E4M3: BF16, torch.int8: torch.int32}[dtype]
    ours = rotated(
        falchion.SparseWeight(w),
        lambda it: falchion.linear(x, it, out_dtype=out, fast_accum=True),
    )
    expected = x.float() @ w.float().T
    if row.m <= 16:
        return rotated(w, lambda it: functional.linear(x, it)), ours, expected
    compressed = torch._cslt_compress(w)
    found = torch._C._cusparselt.mm_search(compressed, x.T, None, None, out, True)
    options = dict(
        zip(["alg_id", "split_k", "split_k_mode"], found),
        out_dtype=out,
        transpose_result=True,
    )
    return (
        rotated(compressed, lambda it: torch._cslt_sparse_mm(it, x.T, **options)),
        ours,
        expected,
    )


def timer(side: Side) -> Callable[[int], float]:
    """A function that gives the seconds of one call among so many replays."""
    (call, count), graph = side, torch.cuda.CUDAGraph()
    call(0)
    with torch.cuda.graph(graph):
        for at in range(count):
            call(at)

    def seconds(replays: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        for _ in range(replays):
            graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / replays / count

    return seconds


def microseconds(row: Row) -> list[float]:
    """The peer's time and Falchion's, whose result is checked first."""
    kind = (
        block_scaled
        if row.weights == "e4m3_block"
        else sparse
        if row.weights in SPARSE
        else weight_only
    )
    theirs, ours, expected = kind(row)
    sides = [theirs, ours]
    error = (ours[0](0).float() - expected.float()).norm() / expected.float().norm()
    if not error < 0.01:
        raise SystemExit(f"{row} has a relative error of {error}")
    timers = [timer(side) for side in sides]
    replays = [
        math.ceil(ROUND_SECONDS / it(1) / side[1]) for it, side in zip(timers, sides)
    ]
    times: list[list[float]] = [[], []]
    for at in range(ROUNDS):
        for side in (at % 2, 1 - at % 2):
            times[side].append(1e6 * timers[side](replays[side]))
    return [median(it) for it in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="draws the problems")
    parser.add_argument(
        "--rows",
        type=Path,
        help="a CSV with the columns op, type, m, n and k, in place of those",
    )
    options, speeds = parser.parse_args(), defaultdict(list)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for row in list(listed(options.rows) if options.rows else drawn(options.seed)):
        theirs, ours = microseconds(row)
        speeds[row.group()].append(theirs / ours)
        size = "x".join(map(str, row[1:]))
        print(
            f"{row.weights:13} {size:18} {theirs:7.1f} {ours:7.1f} µs {theirs / ours:5.2f}",
            flush=True,
        )
    for group, of_rows in sorted(speeds.items()):
        print(
            f"{group:24} {len(of_rows):2} rows: {geometric_mean(of_rows):.2f}, least {min(of_rows):.2f}"
        )


if __name__ == "__main__":
    main()
