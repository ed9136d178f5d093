"""Times the routines of libfalchion.so beside cuBLAS's, which take the same arguments."""

from __future__ import annotations

import argparse
import ctypes
import itertools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import torch

DTYPES = {
    "S": torch.float32,
    "D": torch.float64,
    "C": torch.complex64,
    "Z": torch.complex128,
}
ROUTINES = ["syrk", "herk", "syr2k", "her2k", "symm", "hemm", "trmm"]
# Each size is drawn from one of these ranges.
OCTAVES = [(1024, 1448), (1448, 2896), (2896, 5792), (5792, 8192)]
ROUND_SECONDS = 0.01
MATH_SPLIT_F32 = 1 << 8
BF16, COMPUTE_32F = 14, 68


class Library:
    """cuBLAS or Falchion, with a handle on the default stream."""

    def __init__(self, path: str, prefix: str, version: str, width: str) -> None:
        self.library, self.prefix = ctypes.CDLL(path), prefix
        self.suffix, self.handle = version + width, ctypes.c_void_p()
        getattr(self.library, f"{prefix}Create{version}")(ctypes.byref(self.handle))

    def bind(self, name: str, *arguments: Any) -> Callable[[], None]:
        """The call with these arguments, among which tensors stand for their addresses."""
        function = getattr(self.library, self.prefix + name + self.suffix)
        values = [
            ctypes.c_void_p(it.data_ptr())
            if isinstance(it, torch.Tensor)
            else ctypes.c_int64(it)
            for it in arguments
        ]

        def call() -> None:
            if status := function(self.handle, *values):
                raise SystemExit(f"{name}{arguments} gave status {status}")

        return call


class Row(NamedTuple):
    letter: str
    routine: str
    n: int
    uplo: int
    trans: int
    side: int

    def __str__(self) -> str:
        letters = "LU"[self.uplo] + "NTC"[self.trans] + "LR"[self.side]
        return f"{self.letter}{self.routine} {self.n} {letters}"

    def arguments(self, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> list[Any]:
        """Those after the handle, for square matrices, α = 1 and β = 0."""
        n, one, zero = self.n, *(torch.full([1], it, dtype=a.dtype) for it in (1, 0))
        if self.routine == "trmm":
            return [self.side, self.uplo, self.trans, 0, n, n, one, a, n, b, n, c, n]
        if self.routine.endswith("mm"):
            return [self.side, self.uplo, n, n, one, a, n, b, n, zero, c, n]
        second = [b, n] * self.routine.endswith("2k")
        return [self.uplo, self.trans, n, n, one, a, n, *second, zero, c, n]


def drawn(seed: int) -> Iterator[Row]:
    """Each routine of each type at a size of each octave, which is a multiple of 8."""
    pick = random.Random(seed)
    for letter, routine, (least, end) in itertools.product(DTYPES, ROUTINES, OCTAVES):
        if letter in "CZ" or not routine.startswith("he"):
            n, transposed = pick.randrange(least, end, 8), 1 + routine.startswith("he")
            uplo, trans, side = (pick.randrange(2) for _ in range(3))
            yield Row(letter, routine, n, uplo, trans * transposed, side)


def microseconds(calls: list[Callable[[], None]]) -> list[float]:
    """The time of each call, back to back. They take turns, and long ones have fewer."""

    def seconds(call: Callable[[], None], count: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        call()
        start.record()
        for _ in range(count):
            call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / count

    counts = [math.ceil(ROUND_SECONDS / seconds(it, 1)) for it in calls]
    rounds = range(2 if min(counts) == 1 else 3)
    times = [[seconds(*it) for it in zip(calls, counts)] for _ in rounds]
    return [1e6 * median(it) for it in zip(*times)]


def routines(both: list[Library], seed: int) -> None:
    speeds = defaultdict(list)
    for row in drawn(seed):
        a, b = torch.randn(2, row.n, row.n, dtype=DTYPES[row.letter], device="cuda")
        results = [torch.zeros_like(a) for _ in both]
        arguments = [row.arguments(a, b, c) for c in results]
        name = row.letter + row.routine
        theirs, ours = microseconds(
            [it.bind(name, *own) for it, own in zip(both, arguments)]
        )
        error = (results[1] - results[0]).norm() / results[0].norm()
        if not error < 200 * torch.finfo(a.dtype).eps:
            raise SystemExit(f"{row} has a relative error of {error}")
        for group in (row.letter, row.routine, "all"):
            speeds[group].append(theirs / ours)
        print(f"{row!s:18} {theirs:8.1f} {ours:8.1f} µs {theirs / ours:5.2f}")
    for group, of_rows in speeds.items():
        mean, least = geometric_mean(of_rows), min(of_rows)
        print(f"{group:6} {len(of_rows):2} rows: {mean:.2f}, least {least:.2f}")


def bf16_syrk(ours: Library, n: int = 8192) -> None:
    a, c = torch.randn(2, n, n, dtype=torch.bfloat16, device="cuda")
    one, zero = torch.ones(1), torch.zeros(1)
    factor, result = [a, BF16, n], [zero, c, BF16, n]
    gemm, syrk = microseconds(
        [
            ours.bind(
                "GemmEx", 1, 0, n, n, n, one, *factor, *factor, *result, COMPUTE_32F, -1
            ),
            ours.bind("SyrkEx", 0, 1, n, n, one, *factor, *result),
        ]
    )
    print(f"bf16 {n}: GEMM {gemm:.1f} µs, SYRK {syrk:.1f} µs, {syrk / gemm:.2f} of it")


def split_f32(both: list[Library]) -> None:
    both[1].bind("SetMathMode", MATH_SPLIT_F32)()
    one, zero = torch.ones(1), torch.zeros(1)
    for n, binades in itertools.product([4096, 8192], [0, 20, 40, 80, 120]):
        a, b = values = torch.randn(2, n, n, device="cuda")
        if binades:
            values.sign_().mul_(2 ** (binades * (torch.rand_like(values) - 0.5)))
        results, exact = [torch.empty_like(a) for _ in both], b.double() @ a.double()
        theirs, ours = microseconds(
            [
                it.bind("Sgemm", 0, 0, n, n, n, one, a, n, b, n, zero, c, n)
                for it, c in zip(both, results)
            ]
        )
        errors = [((it - exact).norm() / exact.norm()).item() for it in results]
        data = f"log-uniform over 2^{binades}" if binades else "normal"
        print(
            f"split f32 {n} {data:22} {theirs:8.1f} {ours:8.1f} µs {theirs / ours:5.2f},"
            f" errors {errors[0]:.2e} {errors[1]:.2e}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libfalchion.so")
    parser.add_argument("--seed", type=int, default=1, help="draws the problems")
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    both = [
        Library("libcublas.so.13", "cublas", "_v2", "_64"),
        Library(options.library, "falchion", "", ""),
    ]
    routines(both, options.seed)
    bf16_syrk(both[1])
    split_f32(both)


if __name__ == "__main__":
    main()
