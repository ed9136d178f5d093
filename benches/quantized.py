"""Times block-scaled, quantised and sparse products beside cuBLASLt and cuSPARSELt, through PyTorch."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import torch
from side_by_side import Sides, compare, rotated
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


class Row(NamedTuple):
    weights: str
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.weights} {self.m}x{self.n}x{self.k}"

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


def listed(row: dict[str, str]) -> Row | None:
    """A row with the columns op, type, m, n and k, if its `op` is `linear` or `sparse`."""
    if row["op"] not in ("linear", "sparse"):
        return None
    weights = "sparse_" * (row["op"] == "sparse") + row["type"]
    return Row(weights, *(int(row[side]) for side in "mnk"))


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


def block_scaled(row: Row) -> Sides:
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
    return Sides(theirs, ours, theirs[0](0)[: row.m])


def weight_only(row: Row) -> Sides:
    x, weight = values(BF16, row.m, row.k), quantized(row.weights, row.n, row.k)
    theirs = rotated(weight.dequantize().to(BF16), lambda it: functional.linear(x, it))
    return Sides(
        theirs, rotated(weight, lambda it: falchion.linear(x, it)), theirs[0](0)
    )


def sparse(row: Row) -> Sides:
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
        return Sides(rotated(w, lambda it: functional.linear(x, it)), ours, expected)
    compressed = torch._cslt_compress(w)
    found = torch._C._cusparselt.mm_search(compressed, x.T, None, None, out, True)
    options = dict(
        zip(["alg_id", "split_k", "split_k_mode"], found),
        out_dtype=out,
        transpose_result=True,
    )
    return Sides(
        rotated(compressed, lambda it: torch._cslt_sparse_mm(it, x.T, **options)),
        ours,
        expected,
    )


def sides(row: Row) -> Sides:
    if row.weights == "e4m3_block":
        return block_scaled(row)
    return sparse(row) if row.weights in SPARSE else weight_only(row)


if __name__ == "__main__":
    compare(__doc__, drawn, listed, sides)
