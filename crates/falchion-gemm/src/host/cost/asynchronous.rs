//! The time of one of Hopper's kernels: the slowest of a multiprocessor, L2 and memory, and then its ends.
//!
//! The constants were fitted together, as `docs/choice.md` says. They rank kernels well, but each alone
//! is only roughly what its name says.

use falchion_core::GemmCoord;

use super::{Candidate, MEMORY_RATE, Machine, bytes};
use crate::{Description, Kind, OutputKind, Split};

/// The share of the multiprocessors that clusters of 1 to 8 blocks can fill, since each stays in one group.
const FILLED: [f64; 8] = [1.0, 1.0, 0.89, 0.91, 0.84, 0.78, 0.8, 0.91];

/// Bytes in a cycle: of the terms that a multiprocessor multiplies, through its shared memory, into it
/// from L2, through all of L2, and into memory.
const TENSOR_RATE: f64 = 3820.0;
const SHARED_RATE: f64 = 149.0;
const LINK_RATE: f64 = 90.0;
const CACHE_RATE: f64 = 13_100.0;
const WRITE_RATE: f64 = 1850.0;

/// Without [the whole of L2](Machine::has_whole_cache), that of a long launch falls to this rate. A launch
/// is long if each multiprocessor has more than so many elements of D, or steps in several rounds.
const LONG_CACHE_RATE: f64 = 7830.0;
const LONG_SHARE: f64 = 7.0 * 128.0 * 128.0;
const LONG_STEPS: f64 = 1000.0;

/// From a stage's release until it is full again, and the least time of one `wgmma` of a chain.
const REFILL: f64 = 1990.0;
const INSTRUCTION: f64 = 23.0;
/// The barriers of a step.
const HANDSHAKE: f64 = 31.0;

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
    /// The multiprocessors that it may use, those that its clusters can fill, and the blocks that each holds.
    multiprocessors: f64,
    filled: f64,
    resident: f64,
    /// The tiles or slices of the busiest multiprocessor, and the steps of each.
    rounds: f64,
    steps: f64,
    /// The patches that read each element of A, and of B.
    readers: [f64; 2],
    /// The rows of A and the columns of B that a tile loads.
    lines: [f64; 2],
    /// The requests that one of those takes in a step, beyond the one of an aligned line.
    straddling: [f64; 2],
}

pub(super) fn cycles(machine: &Machine, candidate: Candidate) -> f64 {
    let launch = Launch::new(machine, candidate);
    let limits = [launch.multiprocessor(), launch.cache(), launch.memory()];
    // Limits that are close to each other add up somewhat.
    let work = limits.iter().map(|limit| limit.powi(3)).sum::<f64>().cbrt();
    work + launch.start(limits[2]) + launch.end()
}

impl<'a> Launch<'a> {
    fn new(machine: &Machine<'a>, candidate: Candidate<'a>) -> Self {
        let (kernel, Candidate { problem, copies, split, schedule }) = (machine.kernel, candidate);
        let (size, tile, pieces) = (problem.size, kernel.tile, schedule.pieces());
        let slices = pieces.map_or(1, |pieces| pieces.most);
        let cluster_blocks =
            kernel.patch_blocks() * if kernel.kind == Kind::Compact { slices } else { 1 };
        let filled = f64::from(machine.multiprocessors) * FILLED[cluster_blocks as usize - 1];
        let clusters = (filled / f64::from(cluster_blocks)).floor().max(1.0);
        let blocks = f64::from(schedule.items()) * f64::from(kernel.patch_blocks());

        let patches = size.mn().div_ceil(kernel.patch());
        let (down, across, steps) = (patches.row, patches.column, size.k.div_ceil(tile.k));
        let work = problem.outputs() * f64::from(down) * f64::from(across) / clusters;
        let (rounds, steps) = match split {
            // Pieces lie at different places along K, and so wait for memory while they last.
            Split::Stream if work > 1.0 => (work + 0.55 * work.fract(), steps),
            Split::Stream => (work, steps),
            _ => ((blocks / f64::from(cluster_blocks) / clusters).ceil(), steps.div_ceil(slices)),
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
            multiprocessors: machine.multiprocessors.into(),
            filled,
            resident: machine.resident.into(),
            rounds,
            steps: steps.into(),
            readers: [across.into(), down],
            lines: [tile.m.min(size.m), tile.n.min(size.n)].map(f64::from),
            straddling: copies.pitches(kernel, problem).map(straddling),
        }
    }

    /// The work of the busiest one.
    fn multiprocessor(&self) -> f64 {
        let between = match self.kernel.kind {
            Kind::Compact => (3590.0 + 0.06 * self.area()) / self.resident,
            _ if self.kernel.is_ping_pong => 400.0,
            _ => 720.0 + 0.0403 * self.area(),
        };
        // Only ping-pong hides a layer's arithmetic, and the threads' stores to rows that are not aligned.
        let is_heavy = self.kernel.output_kind == OutputKind::Layer
            || !self.candidate.problem.d.has_aligned_rows();
        let exposed = if is_heavy && !self.kernel.is_ping_pong { 0.1 * self.area() } else { 0.0 };
        // Blocks that start beside those of the previous launch are spread unevenly.
        let crowding = match self.resident > 1.0 && self.rounds == 1.0 {
            true => 0.233 * (2.0 * self.blocks / self.filled - 1.0).clamp(0.0, 1.0),
            false => 0.0,
        };
        // The first trip round the ring waits for no refill.
        let spared = self.steps.min(self.kernel.stages.into())
            * (self.step() - HANDSHAKE - self.throughput()).max(0.0);
        self.rounds * self.steps * self.step() * (1.0 + crowding) - spared
            + (self.rounds - 1.0).max(0.0) * (between + exposed)
    }

    /// One step along K of one tile.
    fn step(&self) -> f64 {
        let Description { tile, instruction, stages, .. } = *self.kernel;
        let latency =
            (REFILL / f64::from(stages)).max(INSTRUCTION * f64::from(tile.k / instruction.k));
        let together = self.rounds.clamp(1.0, self.resident);
        // In ping-pong no other warpgroup has work while one waits for a stage.
        let starving = if self.kernel.is_ping_pong && !self.has_whole_cache { 1.1 } else { 1.0 };
        (self.throughput() * starving).max(latency / together) + HANDSHAKE
    }

    /// A step that waits only for the tensor cores, shared memory or its link to L2.
    fn throughput(&self) -> f64 {
        let instruction = self.kernel.instruction;
        let atoms = self.area() / f64::from(instruction.m * instruction.n);
        let operands = atoms * f64::from(instruction.m + instruction.n);
        let requests = [0, 1].map(|it| self.lines[it] * (1.0 + 0.24 * self.straddling[it]));
        let for_each_byte = (self.area() / TENSOR_RATE)
            .max((operands + self.lines[0] + self.lines[1]) / SHARED_RATE)
            .max((requests[0] + requests[1]) / LINK_RATE);
        for_each_byte * self.step_bytes()
    }

    fn cache(&self) -> f64 {
        let least = self.candidate.problem.least_bytes();
        let share = least[2] / bytes(self.kernel.output) / self.filled;
        let is_long =
            share > LONG_SHARE || (self.rounds > 2.0 && self.rounds * self.steps > LONG_STEPS);
        let rate = if is_long && !self.has_whole_cache { LONG_CACHE_RATE } else { CACHE_RATE };
        let each = |it: usize| (1.0 / rate).max((1.0 + self.straddling[it]) / CACHE_RATE);
        (0..2).map(|it| least[it] * self.readers[it] * each(it)).sum()
    }

    fn memory(&self) -> f64 {
        let [a, b, d] = self.candidate.problem.least_bytes();
        // Patches that drift apart along K no longer find each other's operands in L2.
        let missed = |readers: f64| match self.candidate.split {
            Split::Stream if self.rounds <= 1.0 => 0.3 * readers,
            _ if self.slices > 1 && readers > 1.0 => 0.088,
            _ => 0.0,
        };
        // Short runs of a row use memory less well, and the largest clusters load its paths unevenly.
        let short = 0.091 * f64::from(LINE_BYTES) / self.step_bytes();
        let uneven = if self.cluster_blocks > 6 { 1.07 } else { 1.0 };
        let read = [(a, 0), (b, 1)].map(|(it, at)| it * (1.0 + short + missed(self.readers[at])));
        // It takes all multiprocessors to keep memory busy.
        let idle = (1.0 - self.blocks / self.multiprocessors).max(0.0);
        ((read[0] + read[1]) * uneven / MEMORY_RATE + d / WRITE_RATE) * (1.0 + 0.03 * idle)
    }

    /// The time until the first step has been multiplied, in a launch that needs `memory` for so long.
    fn start(&self, memory: f64) -> f64 {
        // With room to spare, blocks are ready and prefetching before the previous launch has ended.
        let early = match self.candidate.split {
            Split::Parallel(_) => 0.0,
            _ if self.candidate.copies.bytes() > 0 => 0.0,
            _ => (self.filled * self.resident / self.blocks - 1.0).clamp(0.0, 1.0),
        };
        let early = early * (1.0 + 0.172 * (self.resident - 1.0));
        let roles = if self.kernel.kind == Kind::Compact { 0.0 } else { 770.0 };
        let meeting = if self.kernel.patch_blocks() > 1 { 180.0 } else { 0.0 };
        3240.0 + roles + meeting + 0.8 * self.step()
            - early * (770.0 + 0.0751 * memory.min(30_000.0))
    }

    /// The time to add the slices and to store the last tile.
    fn end(&self) -> f64 {
        let (inside, slices) = (self.lines[0] * self.lines[1], f64::from(self.slices));
        if self.kernel.kind == Kind::Compact {
            let (turning, each) = if self.kernel.is_swapped { (175.0, 0.31) } else { (0.0, 0.06) };
            let unaligned = if self.candidate.problem.d.has_aligned_rows() { 0.0 } else { 0.284 };
            return match self.slices {
                1 => turning + (each + unaligned) * inside,
                _ => turning + 892.0 + 0.258 * inside + 234.0 * slices,
            };
        }
        let slots = self.candidate.schedule.pieces().map_or(0, |pieces| pieces.slots);
        let sums = 0.00147 * f64::from(slots) * f64::from(self.kernel.patch_blocks()) * self.area();
        // Pieces come first, so in ping-pong they are added during other tiles.
        let exposed = if self.kernel.is_ping_pong && self.rounds > 2.0 { 0.25 } else { 1.0 };
        0.071 * self.area()
            + match self.candidate.split {
                _ if slots == 0 => 0.0,
                Split::Parallel(_) => 2710.0 + sums,
                _ => exposed * (9000.0 + sums + 0.045 * slices * self.area()),
            }
    }

    fn area(&self) -> f64 {
        let GemmCoord { m, n, .. } = self.kernel.tile;
        f64::from(m * n)
    }

    /// What a step has of one row of A.
    fn step_bytes(&self) -> f64 {
        f64::from(self.kernel.tile.k) * bytes(self.kernel.inputs[0])
    }
}

/// The extra work of L2 for lines that are `pitch` bytes apart, most of which then cross one of its own.
fn straddling(pitch: usize) -> f64 {
    let alignment = 1 << pitch.trailing_zeros().min(LINE_BYTES.ilog2());
    let crossing = 1.0 - f64::from(alignment) / f64::from(LINE_BYTES);
    2.36 * crossing + if alignment < SECTOR_BYTES { 0.889 } else { 0.0 }
}
