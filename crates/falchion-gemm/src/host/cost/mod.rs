//! A guess at how long a kernel takes, in clock cycles of a Hopper GPU. Only comparisons matter.

mod asynchronous;
mod synchronous;

use falchion_core::{ElementType, MatrixCoord};
use falchion_runtime::Device;
use falchion_threadblock::scheduler::Schedule;

use super::checks::RawProblem;
use super::copies::Copies;
use super::split::CLUSTER_BLOCKS;
use super::{Description, Kind, Split};

/// The bytes that memory delivers in a cycle.
const MEMORY_RATE: f64 = 1860.0;
/// A launch that does not overlap with those around it, beyond its work.
const LAUNCH: f64 = 5600.0;

/// The L2 of Hopper's whole chip.
const WHOLE_CACHE_BYTES: u32 = 60 << 20;

/// The registers that a thread needs beside its sums.
const OTHER_REGISTERS: u32 = 104;

/// A kernel on the multiprocessors that it may use.
pub(super) struct Machine<'a> {
    kernel: &'a Description,
    multiprocessors: u32,
    /// The blocks on each.
    resident: u32,
    /// Whether L2 has all the slices of Hopper's chip, as in an H200. An H100 lacks a sixth of them.
    has_whole_cache: bool,
}

/// One way for a kernel to run a problem.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub problem: &'a RawProblem,
    pub copies: &'a Copies,
    pub split: Split,
    pub schedule: &'a Schedule,
}

impl<'a> Machine<'a> {
    pub fn new(kernel: &'a Description, device: &Device, limit: Option<u32>) -> Self {
        let limit = limit.filter(|&limit| limit < device.multiprocessors());
        let shared_bytes = device.shared_bytes_per_block();
        let threads = kernel.resources.block[0];
        let sums =
            kernel.tile.m * kernel.tile.n * kernel.partitions * kernel.sum.bits() / 32 / threads;
        let by_registers = 65_536 / (threads * (sums + OTHER_REGISTERS));
        let resident = match kernel.kind.has_wgmma() {
            true => kernel.resources.resident_blocks,
            false => by_registers.min(shared_bytes / kernel.resources.shared_bytes.max(1)),
        };
        Self {
            kernel,
            multiprocessors: limit.unwrap_or(device.multiprocessors()),
            // Under a limit there are no more blocks than multiprocessors.
            resident: if limit.is_some() { 1 } else { resident.max(1) },
            has_whole_cache: device.cache_bytes() >= WHOLE_CACHE_BYTES,
        }
    }

    /// The patches that run at once.
    pub fn workers(&self) -> u32 {
        (self.multiprocessors * self.resident / self.kernel.patch_blocks()).max(1)
    }

    /// The ways to cut K that are worth a look, for a problem with this many patches and steps.
    pub fn splits(&self, patches: u32, steps: u32) -> impl Iterator<Item = Split> + use<> {
        let (is_compact, workers) = (self.kernel.kind == Kind::Compact, self.workers());
        let most = (CLUSTER_BLOCKS / self.kernel.patch_blocks()).min(2 * workers / patches.max(1));
        let clustered = (2..=most.min(steps / 2)).filter(move |_| is_compact).map(Split::Cluster);

        let slices = (workers / patches.max(1)).min(steps / 2);
        let sliced = [slices, slices / 2].into_iter().filter(|&slices| slices > 1);
        let is_worth_streaming = self.kernel.kind.has_wgmma() || patches < 8 * workers;
        let streamed = (steps >= 16 && is_worth_streaming).then_some(Split::Stream);
        let others = sliced.flat_map(|slices| [Split::Parallel(slices), Split::Serial(slices)]);
        clustered.chain(others.chain(streamed).filter(move |_| !is_compact))
    }

    pub fn cycles(&self, candidate: Candidate) -> f64 {
        let copies = candidate.copies.inputs.iter().flatten().count() as f64;
        let copying = copies * LAUNCH + 2.0 * candidate.copies.bytes() as f64 / MEMORY_RATE;
        match self.kernel.kind.has_wgmma() {
            true => copying + asynchronous::cycles(self, candidate),
            false => copying + synchronous::cycles(self, candidate),
        }
    }
}

/// The time of a kernel without tiles, which reads its operands once.
pub(super) fn untiled(problem: &RawProblem) -> f64 {
    // Lines that are not aligned are read an element at a time.
    let matrix = problem.inputs[0];
    let is_aligned = matrix.has_whole_vectors() || matrix.t().has_whole_vectors();
    let (excess, for_each_byte) = if is_aligned { (1.1, 0.23) } else { (2.1, 1.6) };
    let memory = excess * problem.least_bytes().iter().sum::<f64>() / MEMORY_RATE;
    // It does not split K, so a long sum takes its time however few there are.
    let sum = for_each_byte * f64::from(problem.size.k) * bytes(matrix.element);
    LAUNCH + memory.hypot(sum)
}

/// The rows in a band of the tiles' order, for a D with these `rows`.
///
/// The patches that the `workers` have at one time need least of A and B if they form a square. So bands
/// are as near to its side as they can be while all are alike.
pub(crate) fn band_rows(rows: u32, patch: MatrixCoord, workers: u32) -> u32 {
    let side = (f64::from(workers) * f64::from(patch.row * patch.column)).sqrt();
    let bands = (f64::from(rows) / side).round().max(1.0);
    rows.div_ceil(bands as u32).next_multiple_of(patch.row)
}

impl RawProblem {
    /// The matrices A and D that it has, where groups share one.
    fn outputs(&self) -> f64 {
        if self.groups.is_some() { 1.0 } else { self.batches.into() }
    }

    /// The bytes in all batches of A, of B and of D.
    fn least_bytes(&self) -> [f64; 3] {
        let [m, n, k] = [self.size.m, self.size.n, self.size.k].map(f64::from);
        let [a, b] = self.inputs.map(|input| k * bytes(input.element));
        let rows = self.outputs() * m;
        [rows * a, f64::from(self.batches) * n * b, rows * n * bytes(self.d.element)]
    }
}

fn bytes(element: ElementType) -> f64 {
    f64::from(element.bits()) / 8.0
}
