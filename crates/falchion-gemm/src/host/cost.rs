//! A guess at how long a kernel takes, in clock cycles of a Hopper GPU. Only comparisons matter.

use falchion_arch::warp;
use falchion_core::ElementType;
use falchion_threadblock::scheduler::Schedule;

use super::checks::RawProblem;
use super::{Description, Kind, Split};

/// Bytes in a cycle: between L2 and one multiprocessor, through all of L2, and from memory.
const LINK_RATE: f64 = 70.0;
const CACHE_RATE: f64 = 8000.0;
const MEMORY_RATE: f64 = 2000.0;
/// Results and partial sums move at this share of those rates.
const WRITE_SHARE: f64 = 0.4;
/// One more launch, and one trip to L2 and back.
const LAUNCH: f64 = 3000.0;
const TRIP: f64 = 700.0;
/// From the release of one of Hopper's stages until it is full again, while memory is busy.
const REFILL: f64 = 2500.0;

/// The registers that a thread needs beside its sums.
const OTHER_REGISTERS: u32 = 104;

/// A kernel on the multiprocessors that it may use.
pub(super) struct Machine<'a> {
    kernel: &'a Description,
    multiprocessors: u32,
    /// The blocks on each.
    resident: u32,
}

impl<'a> Machine<'a> {
    pub fn new(
        kernel: &'a Description,
        multiprocessors: u32,
        shared_bytes: u32,
        is_limited: bool,
    ) -> Self {
        let threads = kernel.resources.block[0];
        let sums =
            kernel.tile.m * kernel.tile.n * kernel.partitions * kernel.sum.bits() / 32 / threads;
        let by_registers = 65_536 / (threads * (sums + OTHER_REGISTERS));
        let resident = by_registers.min(shared_bytes / kernel.resources.shared_bytes.max(1));
        // Under a limit there are no more blocks than multiprocessors.
        Self { kernel, multiprocessors, resident: if is_limited { 1 } else { resident.max(1) } }
    }

    /// The clusters that run at once.
    pub fn workers(&self) -> u32 {
        (self.multiprocessors * self.resident / self.cluster_blocks()).max(1)
    }

    /// The ways to cut K that are worth a look, for a problem with this many patches and steps.
    pub fn splits(&self, patches: u32, steps: u32) -> impl Iterator<Item = Split> {
        let slices = (self.workers() / patches.max(1)).min(steps / 2);
        let sliced = [slices, slices / 2].into_iter().filter(|&slices| slices > 1);
        let streamed = (steps >= 16 && patches < 8 * self.workers()).then_some(Split::Stream);
        sliced.flat_map(|slices| [Split::Parallel(slices), Split::Serial(slices)]).chain(streamed)
    }

    pub fn cycles(
        &self,
        problem: &RawProblem,
        split: Split,
        schedule: &Schedule,
        copied: usize,
    ) -> f64 {
        let Description { tile, output, sum, inputs, .. } = *self.kernel;
        let (batches, size) = (f64::from(problem.batches), problem.size);
        let [m, n, k] = [size.m, size.n, size.k].map(f64::from);
        let outputs = if problem.groups.is_some() { 1.0 } else { batches };
        let mut traffic =
            (outputs * m + batches * n) * k * bytes(inputs[0]) + outputs * m * n * bytes(output);

        let (steps, clusters) =
            (size.k.div_ceil(tile.k), (self.multiprocessors / self.cluster_blocks()).max(1));
        let (area, pieces) = (f64::from(tile.m * tile.n), schedule.pieces());
        let (rounds, steps) = match (split, pieces) {
            (Split::Stream, Some(pieces)) => {
                // Cut tiles are at different places along K, and so share no operands in L2.
                let patch = self.kernel.patch();
                traffic += f64::from(pieces.patches)
                    * f64::from(patch.row + patch.column)
                    * k
                    * bytes(inputs[0]);
                let patches = size.mn().div_ceil(self.kernel.patch());
                (
                    outputs * f64::from(patches.row) * f64::from(patches.column)
                        / f64::from(clusters),
                    steps,
                )
            }
            _ => {
                let slices = pieces.map_or(1, |pieces| pieces.most);
                (f64::from(schedule.items().div_ceil(clusters)), steps.div_ceil(slices))
            }
        };
        let busy = f64::from(schedule.items().min(clusters) * self.cluster_blocks());
        let together = rounds.clamp(1.0, self.resident.into());
        // The multiprocessor waits for each tile's first stage, unless it has other work meanwhile.
        let is_overlapped = self.kernel.kind == Kind::WarpSpecialized;
        let start = if is_overlapped { TRIP / 4.0 } else { 3.0 * TRIP / together };
        let each = f64::from(steps) * self.step(busy, together)
            + area * bytes(output) / (WRITE_SHARE * LINK_RATE)
            + start;

        let combining = pieces.map_or(0.0, |pieces| {
            let (trip, most) =
                (area * bytes(sum) / (WRITE_SHARE * LINK_RATE) + TRIP, f64::from(pieces.most));
            let all = f64::from(pieces.slots * self.cluster_blocks()) * area * bytes(sum)
                / (WRITE_SHARE * CACHE_RATE);
            match split {
                Split::Parallel(_) => trip.max(all) + LAUNCH + all + (1.0 + most / 16.0) * TRIP,
                _ => LAUNCH + trip.max(all) + (1.0 + most) * trip,
            }
        });
        let copying = if copied > 0 { LAUNCH + 2.0 * copied as f64 / MEMORY_RATE } else { 0.0 };
        copying + overlapped(rounds * each, traffic / MEMORY_RATE) + combining
    }

    /// One step along K of one tile, while `busy` multiprocessors each run `together` blocks.
    fn step(&self, busy: f64, together: f64) -> f64 {
        let Description { kind, tile, cluster, stages, inputs, resources, .. } = *self.kernel;
        // A multiprocessor has four quarters, and a warp runs on one.
        let share = (together * f64::from(resources.block[0] / warp::THREADS) / 4.0).min(1.0);
        let arithmetic = f64::from(tile.m * tile.n * tile.k) / (self.rate() * share);
        let line = f64::from(tile.k) * bytes(inputs[0]);
        let received = f64::from(tile.m + tile.n) * line;
        let fetched = f64::from(tile.m / cluster.column + tile.n / cluster.row) * line;
        let transfer = (received / LINK_RATE).max(fetched * busy / CACHE_RATE);
        let waiting = match kind {
            Kind::WarpSpecialized => REFILL / (f64::from(stages - 1) * together),
            _ => 0.0,
        };
        overlapped(arithmetic, transfer.max(waiting))
    }

    /// The multiply-adds of one multiprocessor in a cycle.
    fn rate(&self) -> f64 {
        let Description { kind, inputs: [input, _], instruction, .. } = *self.kernel;
        match input {
            ElementType::C32 | ElementType::C64 => 28.0,
            _ if input == ElementType::F64 || instruction.m == 1 => 112.0,
            _ if kind == Kind::WarpSpecialized => 4096.0 / bytes(input),
            _ => 2400.0 / bytes(input),
        }
    }

    fn cluster_blocks(&self) -> u32 {
        self.kernel.cluster.row * self.kernel.cluster.column
    }
}

/// Two things that happen side by side, though never perfectly.
fn overlapped(first: f64, second: f64) -> f64 {
    first.max(second) + 0.15 * first.min(second)
}

fn bytes(element: ElementType) -> f64 {
    f64::from(element.bits()) / 8.0
}
