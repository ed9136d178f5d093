//! The time of one of Hopper's kernels: the slowest of an SM, L2 and memory, and then its two ends.

mod calibration;
mod kernels;

use falchion_core::GemmCoord;

use self::calibration::*;
pub(in crate::host) use self::kernels::{Compact, Persistent};
use super::{Candidate, MEMORY_RATE, Machine, bytes};
use crate::{Description, OutputKind, Split};

/// The length of a line of L2, and of the sectors that it is read in.
const LINE_BYTES: u32 = 128;
const SECTOR_BYTES: u32 = 32;

/// How a launch lies on the GPU.
struct Launch<'a> {
    kernel: &'a Description,
    candidate: Candidate<'a>,
    has_whole_cache: bool,
    /// The most slices of a tile.
    slices: u32,
    cluster_blocks: u32,
    blocks: f64,
    /// The SMs that the launch may use, those that its clusters can fill, and the blocks that each holds.
    sms: f64,
    filled: f64,
    resident: f64,
    /// The tiles or slices of the busiest SM, and the k-tiles of each.
    waves: f64,
    depth: f64,
    /// The patches that read each element of A, and of B.
    readers: [f64; 2],
    /// The rows of A and the columns of B that a tile loads.
    lines: [f64; 2],
    /// The requests that one such row or column takes in a k-tile, beyond the one of an aligned line.
    straddling: [f64; 2],
}

/// The cycles that a kernel spends outside its mainloop: before its first tile, between two, and after its last.
struct Overheads {
    setup: f64,
    between: f64,
    end: f64,
}

impl<'a> Launch<'a> {
    fn new(machine: &Machine<'a>, candidate: Candidate<'a>) -> Self {
        let (kernel, Candidate { problem, copies, split, schedule }) = (machine.kernel, candidate);
        let (size, tile, pieces) = (problem.size, kernel.tile, schedule.pieces());
        let slices = pieces.map_or(1, |pieces| pieces.most);
        let cluster_blocks =
            kernel.patch_blocks() * if matches!(split, Split::Cluster(_)) { slices } else { 1 };
        let filled = f64::from(machine.sms) * FILLED[cluster_blocks as usize - 1];
        let clusters = (filled / f64::from(cluster_blocks)).floor().max(1.0);
        let blocks = f64::from(schedule.items()) * f64::from(kernel.patch_blocks());

        let patches = size.mn().div_ceil(kernel.patch());
        let (down, across, depth) = (patches.row, patches.column, size.k.div_ceil(tile.k));
        let work = problem.outputs() * f64::from(down) * f64::from(across) / clusters;
        let (waves, depth) = match split {
            Split::Stream if work > 1.0 => (work + STREAMED_DELAY * work.fract(), depth),
            Split::Stream => (work, depth),
            _ => ((blocks / f64::from(cluster_blocks) / clusters).ceil(), depth.div_ceil(slices)),
        };
        let down = match problem.groups {
            Some(_) => f64::from(schedule.items() / across) / f64::from(problem.batches),
            None => down.into(),
        };
        Self {
            kernel,
            candidate,
            has_whole_cache: machine.has_whole_cache,
            slices,
            cluster_blocks,
            blocks,
            sms: machine.sms.into(),
            filled,
            resident: machine.resident.into(),
            waves,
            depth: depth.into(),
            readers: [across.into(), down],
            lines: [tile.m.min(size.m), tile.n.min(size.n)].map(f64::from),
            straddling: copies.pitches(kernel, problem).map(straddling),
        }
    }

    fn cycles(&self, Overheads { setup, between, end }: Overheads) -> f64 {
        let limits = [self.busiest_sm(between), self.cache(), self.memory()];
        // Limits that are close to each other add up somewhat.
        let work = limits.iter().map(|limit| limit.powi(3)).sum::<f64>().cbrt();
        work + setup + self.start(limits[2]) + end
    }

    /// The work of the busiest SM, which spends so many cycles `between` two tiles.
    fn busiest_sm(&self, between: f64) -> f64 {
        // Only ping-pong hides fused arithmetic, and the threads' stores to rows that are not aligned.
        let is_heavy = self.kernel.output_kind == OutputKind::Layer
            || !self.candidate.problem.d.has_aligned_rows();
        let exposed =
            if is_heavy && !self.kernel.is_ping_pong { HEAVY_EPILOGUE * self.area() } else { 0.0 };
        let crowding = match self.resident > 1.0 && self.waves == 1.0 {
            true => CROWDING * (2.0 * self.blocks / self.filled - 1.0).clamp(0.0, 1.0),
            false => 0.0,
        };
        // The first trip round the ring waits for no refill.
        let spared = self.depth.min(self.kernel.stages.into())
            * (self.k_tile() - HANDSHAKE - self.throughput()).max(0.0);
        self.waves * self.depth * self.k_tile() * (1.0 + crowding) - spared
            + (self.waves - 1.0).max(0.0) * (between + exposed)
    }

    /// The time of one k-tile of one tile.
    fn k_tile(&self) -> f64 {
        let Description { tile, instruction, stages, .. } = *self.kernel;
        let latency =
            (REFILL / f64::from(stages)).max(INSTRUCTION * f64::from(tile.k / instruction.k));
        let together = self.waves.clamp(1.0, self.resident);
        let starving =
            if self.kernel.is_ping_pong && !self.has_whole_cache { STARVING } else { 1.0 };
        (self.throughput() * starving).max(latency / together) + HANDSHAKE
    }

    /// The time of a k-tile that waits only for the tensor cores, shared memory or its link to L2.
    fn throughput(&self) -> f64 {
        let instruction = self.kernel.instruction;
        let atoms = self.area() / f64::from(instruction.m * instruction.n);
        let operands = atoms * f64::from(instruction.m + instruction.n);
        let requests =
            [0, 1].map(|it| self.lines[it] * (1.0 + STRADDLING_ON_LINK * self.straddling[it]));
        let for_each_byte = (self.area() / TENSOR_RATE)
            .max((operands + self.lines[0] + self.lines[1]) / SHARED_RATE)
            .max((requests[0] + requests[1]) / LINK_RATE);
        for_each_byte * self.k_tile_bytes()
    }

    fn cache(&self) -> f64 {
        let least = self.candidate.problem.least_bytes();
        let share = least[2] / bytes(self.kernel.output) / self.filled;
        let is_long =
            share > LONG_SHARE || (self.waves > 2.0 && self.waves * self.depth > LONG_DEPTH);
        let rate = if is_long && !self.has_whole_cache { LONG_CACHE_RATE } else { CACHE_RATE };
        let each = |it: usize| (1.0 / rate).max((1.0 + self.straddling[it]) / CACHE_RATE);
        (0..2).map(|it| least[it] * self.readers[it] * each(it)).sum()
    }

    fn memory(&self) -> f64 {
        let [a, b, d] = self.candidate.problem.least_bytes();
        // Patches that drift apart along K no longer find each other's operands in L2.
        let missed = |readers: f64| match self.candidate.split {
            Split::Stream if self.waves <= 1.0 => STREAMED_MISSES * readers,
            _ if self.slices > 1 && readers > 1.0 => SLICED_MISSES,
            _ => 0.0,
        };
        let short = SHORT_RUN_LOSS * f64::from(LINE_BYTES) / self.k_tile_bytes();
        let uneven = if self.cluster_blocks > EVEN_CLUSTER_BLOCKS { UNEVEN_READING } else { 1.0 };
        let read = [(a, 0), (b, 1)].map(|(it, at)| it * (1.0 + short + missed(self.readers[at])));
        let idle = (1.0 - self.blocks / self.sms).max(0.0);
        ((read[0] + read[1]) * uneven / MEMORY_RATE + d / WRITE_RATE) * (1.0 + IDLE_LOSS * idle)
    }

    /// The time until the first k-tile has been multiplied, in a launch that needs `memory` for so long.
    fn start(&self, memory: f64) -> f64 {
        // With room to spare, blocks are ready and prefetching before the previous launch has ended.
        let early = match self.candidate.split {
            Split::Parallel(_) => 0.0,
            _ if self.candidate.copies.bytes() > 0 => 0.0,
            _ => (self.filled * self.resident / self.blocks - 1.0).clamp(0.0, 1.0),
        };
        let early = early * (1.0 + EARLY_RESIDENT_SHARE * (self.resident - 1.0));
        let meeting = if self.kernel.patch_blocks() > 1 { MEETING } else { 0.0 };
        START + meeting + FIRST_K_TILE * self.k_tile()
            - early * (EARLY_GAIN + EARLY_MEMORY_SHARE * memory.min(EARLY_MEMORY_LIMIT))
    }

    fn area(&self) -> f64 {
        let GemmCoord { m, n, .. } = self.kernel.tile;
        f64::from(m * n)
    }

    /// The bytes that a k-tile has of one row of A.
    fn k_tile_bytes(&self) -> f64 {
        f64::from(self.kernel.tile.k) * bytes(self.kernel.inputs[0])
    }
}

/// The extra work of L2 for lines that are `pitch` bytes apart, most of which then cross one of its own.
fn straddling(pitch: usize) -> f64 {
    let alignment = 1 << pitch.trailing_zeros().min(LINE_BYTES.ilog2());
    let crossing = 1.0 - f64::from(alignment) / f64::from(LINE_BYTES);
    CROSSING_REQUESTS * crossing
        + if alignment < SECTOR_BYTES { SPLIT_SECTOR_REQUESTS } else { 0.0 }
}
