"""Times Falchion and a peer in CUDA graphs, on problems that are drawn or listed."""

from __future__ import annotations

import argparse
import copy
import csv
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple, Protocol, TypeVar

import torch

# Calls in a graph take turns on so many bytes of weights, which L2 cannot hold.
ROTATED_BYTES = 200e6
# Both sides are timed in each round, and take turns to go first.
ROUNDS, ROUND_SECONDS = 6, 0.02

# The call on the copy of the weights with each index, and the number of those.
Side = tuple[Callable[[int], Any], int]


class Sides(NamedTuple):
    theirs: Side
    ours: Side
    # What Falchion must give, within 1%.
    expected: torch.Tensor


class Problem(Protocol):
    def group(self) -> str:
        """The name of the mean that the problem counts in."""


Row = TypeVar("Row", bound=Problem)


def rotated(weight: Any, call: Callable[[Any], Any], share: float = 1) -> Side:
    """The call on copies of a weight or a tuple of weights, of whose bytes it reads this `share`."""
    parts = weight if isinstance(weight, tuple) else [weight]
    read = share * sum(it.data.nbytes for it in parts)
    copies = [
        copy.deepcopy(weight) for _ in range(max(math.ceil(ROTATED_BYTES / read), 2))
    ]
    return lambda at: call(copies[at]), len(copies)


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


def microseconds(row: Problem, sides: Sides) -> list[float]:
    """The peer's time and Falchion's, whose result is checked first."""
    both, expected = [sides.theirs, sides.ours], sides.expected.float()
    error = (sides.ours[0](0).float() - expected).norm() / expected.norm()
    if not error < 0.01:
        raise SystemExit(f"{row} has a relative error of {error}")
    timers = [timer(side) for side in both]
    replays = [
        math.ceil(ROUND_SECONDS / it(1) / side[1]) for it, side in zip(timers, both)
    ]
    times: list[list[float]] = [[], []]
    for at in range(ROUNDS):
        for side in (at % 2, 1 - at % 2):
            times[side].append(1e6 * timers[side](replays[side]))
    return [median(it) for it in times]


def compare(
    description: str,
    drawn: Callable[[int], Iterable[Row]],
    listed: Callable[[dict[str, str]], Row | None],
    sides: Callable[[Row], Sides],
) -> None:
    """The whole program: it prints both times of each problem, and then the speeds of each group."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=1, help="draws the problems")
    parser.add_argument(
        "--rows", type=Path, help=f"a CSV to take in place of those. {listed.__doc__}"
    )
    options, speeds = parser.parse_args(), defaultdict(list)
    if options.rows:
        with options.rows.open(encoding="utf-8-sig", newline="") as file:
            rows = [it for it in map(listed, csv.DictReader(file)) if it is not None]
    else:
        rows = list(drawn(options.seed))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for row in rows:
        theirs, ours = microseconds(row, sides(row))
        speeds[row.group()].append(theirs / ours)
        print(
            f"{row!s:46} {theirs:7.1f} {ours:7.1f} µs {theirs / ours:5.2f}", flush=True
        )
    for group, of_rows in sorted(speeds.items()):
        mean, least = geometric_mean(of_rows), min(of_rows)
        print(f"{group:24} {len(of_rows):2} rows: {mean:.2f}, least {least:.2f}")
    print(
        f"All rows: {geometric_mean(it for each in speeds.values() for it in each):.2f}"
    )
