//! The time of a synchronous kernel. Its rates are rough ones, from an H100.

use falchion_arch::warp;
use falchion_core::ElementType;
use falchion_runtime::Device;

use super::{Candidate, Machine, Model, bytes};
use crate::{Description, Split};

/// Bytes in a cycle: between L2 and one SM, through all of L2, and from memory.
const LINK_RATE: f64 = 70.0;
const CACHE_RATE: f64 = 8000.0;
const MEMORY_RATE: f64 = 2000.0;
/// Results and partial sums move at this share of those rates.
const WRITE_SHARE: f64 = 0.4;
/// A launch that adds up slices or clears their counts, and one trip to L2 and back.
const SHORT_LAUNCH: f64 = 3000.0;
const TRIP: f64 = 700.0;
/// The trips to L2 before a tile's first stage is full, and the slices that a second launch reads in one trip.
const FIRST_STAGE_TRIPS: f64 = 3.0;
const SLICES_PER_TRIP: f64 = 16.0;
/// The multiply-adds of an SM in a cycle: of complex numbers, and in its FMA or `f64` units. Then the bytes of
/// one operand that its tensor cores multiply.
const COMPLEX_RATE: f64 = 28.0;
const FMA_RATE: f64 = 112.0;
const TENSOR_RATE: f64 = 2400.0;
/// Loads of fragments take issue slots from FMAs: this share of them, over the side of a thread's square tile.
const FRAGMENT_LOADS: f64 = 0.5;
/// The share of the shorter of two overlapping times that shows.
const IMPERFECT_OVERLAP: f64 = 0.15;

/// The registers of an SM, and those that a thread needs beside its accumulators.
const SM_REGISTERS: u32 = 65_536;
const OTHER_REGISTERS: u32 = 104;
/// An SM has this many warp schedulers, and a warp runs on one.
const SCHEDULERS: f64 = 4.0;

pub(in crate::host) struct Synchronous;

impl Model for Synchronous {
    fn cycles(&self, machine: &Machine, candidate: Candidate) -> f64 {
        cycles(machine, candidate)
    }

    fn resident_blocks(&self, kernel: &Description, device: &Device) -> u32 {
        let Description { tile, partitions, sum, resources, .. } = *kernel;
        let threads = resources.block[0];
        let accumulators = tile.m * tile.n * partitions * sum.bits() / 32 / threads;
        let by_registers = SM_REGISTERS / (threads * (accumulators + OTHER_REGISTERS));
        by_registers.min(device.shared_bytes_per_block() / resources.shared_bytes.max(1))
    }

    fn most_streamed_waves(&self) -> u32 {
        8
    }
}

fn cycles(machine: &Machine, candidate: Candidate) -> f64 {
    let (Candidate { problem, split, schedule, .. }, blocks) = (candidate, machine.sms);
    let Description { tile, output, sum, inputs, .. } = *machine.kernel;
    let (size, mut traffic) = (problem.size, problem.least_bytes().iter().sum::<f64>());
    let (depth, area, pieces) =
        (size.k.div_ceil(tile.k), f64::from(tile.m * tile.n), schedule.pieces());
    let (waves, depth) = match (split, pieces) {
        (Split::Stream, Some(pieces)) => {
            // Cut tiles are at different places along K, and so share no operands in L2.
            let lines = f64::from(pieces.patches) * f64::from(tile.m + tile.n);
            traffic += lines * f64::from(size.k) * bytes(inputs[0]);
            let tiles = size.mn().div_ceil(tile.mn());
            let tiles = problem.outputs() * f64::from(tiles.row) * f64::from(tiles.column);
            (tiles / f64::from(blocks), depth)
        }
        _ => {
            let slices = pieces.map_or(1, |pieces| pieces.most);
            (f64::from(schedule.items().div_ceil(blocks)), depth.div_ceil(slices))
        }
    };
    let busy = f64::from(schedule.items().min(blocks));
    let together = waves.clamp(1.0, machine.resident.into());
    // The SM waits for each tile's first stage, unless it has other work meanwhile.
    let each = f64::from(depth) * k_tile(machine.kernel, busy, together)
        + area * bytes(output) / (WRITE_SHARE * LINK_RATE)
        + FIRST_STAGE_TRIPS * TRIP / together;

    let combining = pieces.map_or(0.0, |pieces| {
        let (trip, most) =
            (area * bytes(sum) / (WRITE_SHARE * LINK_RATE) + TRIP, f64::from(pieces.most));
        let all = f64::from(pieces.slots) * area * bytes(sum) / (WRITE_SHARE * CACHE_RATE);
        match split {
            Split::Parallel(_) => {
                trip.max(all) + SHORT_LAUNCH + all + (1.0 + most / SLICES_PER_TRIP) * TRIP
            }
            _ => SHORT_LAUNCH + trip.max(all) + (1.0 + most) * trip,
        }
    });
    overlapped(waves * each, traffic / MEMORY_RATE) + combining
}

/// The time of one k-tile, while `busy` SMs each run `together` blocks.
fn k_tile(kernel: &Description, busy: f64, together: f64) -> f64 {
    let Description { tile, inputs, resources, .. } = *kernel;
    let share = (together * f64::from(resources.block[0] / warp::THREADS) / SCHEDULERS).min(1.0);
    let arithmetic = f64::from(tile.m * tile.n * tile.k) / (rate(kernel) * share);
    let received = f64::from((tile.m + tile.n) * tile.k) * bytes(inputs[0]);
    overlapped(arithmetic, (received / LINK_RATE).max(received * busy / CACHE_RATE))
}

/// The multiply-adds of one SM in a cycle.
fn rate(kernel: &Description) -> f64 {
    let Description { tile, partitions, resources, .. } = *kernel;
    let is_simt = kernel.instruction.m == 1;
    let peak = match kernel.inputs[0] {
        ElementType::C32 | ElementType::C64 => COMPLEX_RATE,
        input if input == ElementType::F64 || is_simt => FMA_RATE,
        input => TENSOR_RATE / bytes(input),
    };
    let side = f64::from(tile.m * tile.n * partitions / resources.block[0]).sqrt();
    if is_simt { peak / (1.0 + FRAGMENT_LOADS / side) } else { peak }
}

/// Two things that happen side by side, though never perfectly.
fn overlapped(first: f64, second: f64) -> f64 {
    first.max(second) + IMPERFECT_OVERLAP * first.min(second)
}
