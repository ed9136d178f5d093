//! A guess at how long a kernel takes, in clock cycles of a Hopper GPU. Only comparisons matter.

mod hopper;
mod synchronous;
mod untiled;

use falchion_core::{ElementType, GemmCoord, MatrixCoord};
use falchion_runtime::Device;
use falchion_threadblock::scheduler::Schedule;

pub(super) use self::hopper::{Compact, Persistent};
pub(super) use self::synchronous::Synchronous;
pub(super) use self::untiled::{MatrixVector, Tiny, cycles as untiled};
use super::checks::RawProblem;
use super::copies::Copies;
use super::split::CLUSTER_BLOCKS;
use super::{Description, Features, Split};

/// The bytes that memory delivers in a cycle.
const MEMORY_RATE: f64 = 1860.0;
/// The cycles of a launch that does not overlap with those around it, beyond its work.
const LAUNCH: f64 = 5600.0;

/// The L2 of Hopper's whole chip.
const WHOLE_CACHE_BYTES: u32 = 60 << 20;

/// Stream-K is tried only on tiles with at least this many k-tiles.
const LEAST_STREAMED_DEPTH: u32 = 16;

/// What a kernel declares about its own speed.
pub trait Model: Sync {
    /// The time of `candidate`, without its copies.
    fn cycles(&self, machine: &Machine, candidate: Candidate) -> f64;

    /// How the kernel ranks for a product of this `size` before any time counts, if an input `is_widened` or not.
    fn standing(&self, _size: GemmCoord, _is_widened: bool) -> Standing {
        Standing::General
    }

    /// The blocks that an SM of `device` holds.
    fn resident_blocks(&self, kernel: &Description, _device: &Device) -> u32 {
        kernel.resources.resident_blocks
    }

    /// The waves beyond which stream-K is not worth a look.
    fn most_streamed_waves(&self) -> u32 {
        u32::MAX
    }
}

/// A class of kernels for one problem. Times are compared only within a class, and the first class wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The problem is a batch of tiny products, and the kernel is made for those.
    ForTinyProducts,
    /// D is a vector, and the kernel reads the matrix once at full speed.
    ForVectors,
    /// The kernel is made for any problem. Among these, the newest architecture comes first.
    General,
    /// The kernel is made for other problems.
    LastResort,
}

/// A kernel on the SMs that it may use.
pub struct Machine<'a> {
    kernel: &'a Description,
    model: &'a dyn Model,
    sms: u32,
    /// The blocks on each SM.
    resident: u32,
    /// Whether L2 has its full size on Hopper's chip, as in an H200. An H100 lacks a sixth of it.
    has_whole_cache: bool,
}

/// One way for a kernel to run a problem.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub(super) problem: &'a RawProblem,
    pub(super) copies: &'a Copies,
    pub(super) split: Split,
    pub(super) schedule: &'a Schedule,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        kernel: &'a Description,
        model: &'a dyn Model,
        device: &Device,
        limit: Option<u32>,
    ) -> Self {
        let limit = limit.filter(|&limit| limit < device.multiprocessors());
        Self {
            kernel,
            model,
            sms: limit.unwrap_or(device.multiprocessors()),
            // Under a limit there are no more blocks than SMs.
            resident: if limit.is_some() {
                1
            } else {
                model.resident_blocks(kernel, device).max(1)
            },
            has_whole_cache: device.cache_bytes() >= WHOLE_CACHE_BYTES,
        }
    }

    /// The patches that run at once.
    pub(super) fn workers(&self) -> u32 {
        (self.sms * self.resident / self.kernel.patch_blocks()).max(1)
    }

    /// The ways to cut K that are worth a look, for a problem with this many patches and k-tiles.
    pub(super) fn splits(&self, patches: u32, depth: u32) -> impl Iterator<Item = Split> + use<> {
        let (supports, workers) = (self.kernel.supports, self.workers());
        let most = (CLUSTER_BLOCKS / self.kernel.patch_blocks()).min(2 * workers / patches.max(1));
        let clustered = (2..=most.min(depth / 2)).map(Split::Cluster);

        let slices = (workers / patches.max(1)).min(depth / 2);
        let sliced = [slices, slices / 2].into_iter().filter(|&slices| slices > 1);
        let sliced = sliced.flat_map(|slices| [Split::Parallel(slices), Split::Serial(slices)]);
        let is_short = patches / workers < self.model.most_streamed_waves();
        let streamed = (depth >= LEAST_STREAMED_DEPTH && is_short).then_some(Split::Stream);

        let has = move |way: Features| move |_: &Split| supports.contains(way);
        let in_workspace = sliced.chain(streamed).filter(has(Features::SPLIT_IN_WORKSPACE));
        clustered.filter(has(Features::SPLIT_IN_CLUSTER)).chain(in_workspace)
    }

    pub(super) fn cycles(&self, candidate: Candidate) -> f64 {
        let copies = candidate.copies.inputs.iter().flatten().count() as f64;
        let copying = copies * LAUNCH + 2.0 * candidate.copies.bytes() as f64 / MEMORY_RATE;
        copying + self.model.cycles(self, candidate)
    }
}

/// The rows in a band of the tiles' order, for a D with these `rows`.
///
/// The patches that the `workers` have at one time need least of A and B if they form a square. So bands
/// are as near to its side as they can be while all are alike.
pub(super) fn band_rows(rows: u32, patch: MatrixCoord, workers: u32) -> u32 {
    let side = (f64::from(workers) * f64::from(patch.row * patch.column)).sqrt();
    let bands = (f64::from(rows) / side).round().max(1.0);
    rows.div_ceil(bands as u32).next_multiple_of(patch.row)
}

impl RawProblem {
    /// The number of matrices A, and of matrices D. Groups share one.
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
