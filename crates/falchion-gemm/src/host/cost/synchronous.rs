//! The time of a kernel for Turing or Ampere. Its rates are rough ones, from an H100.

use falchion_arch::warp;
use falchion_core::ElementType;

use super::{Candidate, Machine, bytes};
use crate::{Description, Split};

/// Bytes in a cycle: between L2 and one multiprocessor, through all of L2, and from memory.
const LINK_RATE: f64 = 70.0;
const CACHE_RATE: f64 = 8000.0;
const MEMORY_RATE: f64 = 2000.0;
/// Results and partial sums move at this share of those rates.
const WRITE_SHARE: f64 = 0.4;
/// A launch that adds up slices or clears their counts, and one trip to L2 and back.
const SHORT_LAUNCH: f64 = 3000.0;
const TRIP: f64 = 700.0;

pub(super) fn cycles(machine: &Machine, candidate: Candidate) -> f64 {
    let (Candidate { problem, split, schedule, .. }, blocks) = (candidate, machine.multiprocessors);
    let Description { tile, output, sum, inputs, .. } = *machine.kernel;
    let (size, mut traffic) = (problem.size, problem.least_bytes().iter().sum::<f64>());
    let (steps, area, pieces) =
        (size.k.div_ceil(tile.k), f64::from(tile.m * tile.n), schedule.pieces());
    let (rounds, steps) = match (split, pieces) {
        (Split::Stream, Some(pieces)) => {
            // Cut tiles are at different places along K, and so share no operands in L2.
            let lines = f64::from(pieces.patches) * f64::from(tile.m + tile.n);
            traffic += lines * f64::from(size.k) * bytes(inputs[0]);
            let tiles = size.mn().div_ceil(tile.mn());
            let tiles = problem.outputs() * f64::from(tiles.row) * f64::from(tiles.column);
            (tiles / f64::from(blocks), steps)
        }
        _ => {
            let slices = pieces.map_or(1, |pieces| pieces.most);
            (f64::from(schedule.items().div_ceil(blocks)), steps.div_ceil(slices))
        }
    };
    let busy = f64::from(schedule.items().min(blocks));
    let together = rounds.clamp(1.0, machine.resident.into());
    // The multiprocessor waits for each tile's first stage, unless it has other work meanwhile.
    let each = f64::from(steps) * step(machine.kernel, busy, together)
        + area * bytes(output) / (WRITE_SHARE * LINK_RATE)
        + 3.0 * TRIP / together;

    let combining = pieces.map_or(0.0, |pieces| {
        let (trip, most) =
            (area * bytes(sum) / (WRITE_SHARE * LINK_RATE) + TRIP, f64::from(pieces.most));
        let all = f64::from(pieces.slots) * area * bytes(sum) / (WRITE_SHARE * CACHE_RATE);
        match split {
            Split::Parallel(_) => trip.max(all) + SHORT_LAUNCH + all + (1.0 + most / 16.0) * TRIP,
            _ => SHORT_LAUNCH + trip.max(all) + (1.0 + most) * trip,
        }
    });
    overlapped(rounds * each, traffic / MEMORY_RATE) + combining
}

/// One step along K of one tile, while `busy` multiprocessors each run `together` blocks.
fn step(kernel: &Description, busy: f64, together: f64) -> f64 {
    let Description { tile, inputs, resources, .. } = *kernel;
    // A multiprocessor has four quarters, and a warp runs on one.
    let share = (together * f64::from(resources.block[0] / warp::THREADS) / 4.0).min(1.0);
    let arithmetic = f64::from(tile.m * tile.n * tile.k) / (rate(kernel) * share);
    let received = f64::from((tile.m + tile.n) * tile.k) * bytes(inputs[0]);
    overlapped(arithmetic, (received / LINK_RATE).max(received * busy / CACHE_RATE))
}

/// The multiply-adds of one multiprocessor in a cycle.
fn rate(kernel: &Description) -> f64 {
    match kernel.inputs[0] {
        ElementType::C32 | ElementType::C64 => 28.0,
        input if input == ElementType::F64 || kernel.instruction.m == 1 => 112.0,
        input => 2400.0 / bytes(input),
    }
}

/// Two things that happen side by side, though never perfectly.
fn overlapped(first: f64, second: f64) -> f64 {
    first.max(second) + 0.15 * first.min(second)
}
