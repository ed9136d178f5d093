//! How a launch lies on the GPU, and the limits that all kernels with tiles have.

use falchion_core::{ElementType, GemmCoord};
use falchion_threadblock::scheduler::Triangular;

use super::groups::Likely;
use super::{Calibration, Card, Compressed, Constants, Correction, Demand, Grouped};
use crate::{Description, Features, Math, Split};

/// The share of the SMs that clusters of 1 to 8 blocks can fill, since each stays in one GPC.
const FILLED: [f64; 8] = [1.0, 1.0, 0.89, 0.91, 0.84, 0.78, 0.8, 0.91];
/// Clusters of up to this many blocks load memory's paths evenly.
const EVEN_CLUSTER_BLOCKS: u32 = 6;

/// The length of a line of L2, and of the sectors that it is read in.
const LINE_BYTES: f64 = 128.0;
const SECTOR_BYTES: u32 = 32;
/// The bytes of a copy's result that L2 can keep for the product.
const KEPT_BYTES: f64 = 16e6;
/// Splitting `f32` has so many launches for one of a repack, and so much more traffic.
const SPLIT_LAUNCHES: f64 = 6.0;
const SPLIT_TRAFFIC: f64 = 1.5;
/// Where patches differ in length, the busiest SM has so many mean ones more than its share: if it is dealt them in turn, and if it
/// takes each as it has room.
const DEALT_EXCESS: f64 = 0.9;
const TAKEN_EXCESS: f64 = 0.3;

/// How a launch's blocks find their places.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    /// On an empty GPU.
    Alone,
    /// All beside those of the previous launch.
    Early,
    /// Some beside those, and the others where those end.
    Mixed,
    /// As for `Mixed`, behind a launch that repacks.
    AfterCopy,
    /// There are more blocks than places, so each takes one that has just come free.
    InTurn,
}

/// A demand with the constants for its card.
pub struct Launch<'a> {
    pub(super) demand: &'a Demand,
    pub(super) kernel: &'a Description,
    pub(super) constants: &'a Calibration,
    pub(super) compressed: &'a Compressed,
    pub(super) grouped: &'a Grouped,
    pub(super) card: &'a Card,
    pub(super) correction: Correction,
    pub(super) blocks: f64,
    /// The SMs that the launch's clusters can fill.
    places: f64,
    /// The tiles or slices of the busiest SM, and how many of those it has at once.
    pub(super) waves: f64,
    pub(super) together: f64,
    /// The blocks that an SM holds.
    pub(super) resident: f64,
    /// The k-tiles of each tile or slice.
    pub(super) depth: f64,
    /// The rows of A and the columns of B that a tile loads.
    pub(super) lines: [f64; 2],
    /// The share of the patches' rows that lie inside their groups.
    pub(super) fill: f64,
    /// The share of the dense product's terms that a triangular one has.
    pub(super) computed: f64,
    /// The patches that read each element of A, and of B.
    readers: [f64; 2],
    cluster_blocks: u32,
}

impl<'a> Launch<'a> {
    pub(super) fn new(
        demand: &'a Demand,
        Constants { calibration: constants, compressed, grouped }: &'a Constants,
        card: &'a Card,
        correction: Correction,
    ) -> Self {
        let Demand { kernel, size, split, slices, items, batches: [outputs, weights], .. } =
            *demand;
        let cluster_blocks =
            kernel.patch_blocks() * if matches!(split, Split::Cluster(_)) { slices } else { 1 };
        let resident =
            f64::from(demand.resident.saturating_add_signed(correction.more_resident).max(1));
        let filled = f64::from(demand.sms) * FILLED[cluster_blocks as usize - 1];
        let clusters = (filled / f64::from(cluster_blocks)).floor().max(1.0);
        let blocks = f64::from(items.max(1)) * f64::from(kernel.patch_blocks());

        let (patches, depth) =
            (size.mn().div_ceil(kernel.patch()), size.k.div_ceil(kernel.tile.k.max(1)));
        let (down, across) = (f64::from(patches.row), f64::from(patches.column));
        let [of_patches, of_depth] = match demand.triangular {
            None => [1.0; 2],
            Some(Triangular::D(_)) => [f64::from(demand.patches) / (down * across), 1.0],
            Some(Triangular::A(_)) => [1.0, 0.5 + 0.5 / down],
            Some(Triangular::B(_)) => [1.0, 0.5 + 0.5 / across],
        };
        let work = f64::from(outputs) * of_patches * down * across / clusters;
        let (waves, depth) = match split {
            _ if of_depth < 1.0 => {
                let waves = blocks / f64::from(cluster_blocks) / clusters;
                let is_dealt =
                    waves <= resident || kernel.kind.has_wgmma() || split == Split::Stream;
                let even = waves + if is_dealt { DEALT_EXCESS } else { TAKEN_EXCESS };
                (
                    even.max(of_depth.recip()),
                    if split == Split::Stream { depth } else { depth.div_ceil(slices) },
                )
            }
            Split::Stream if work > 1.0 => {
                (work + constants.streamed_delay_share * work.fract(), depth)
            }
            Split::Stream => (work, depth),
            _ => {
                let waves = blocks / f64::from(cluster_blocks) / clusters;
                let likely = demand.groups.map(|(items, _)| {
                    let deviation =
                        waves * items.deviation / items.mean + grouped.wave_deviation_share;
                    Likely { mean: waves, deviation }.ceil().mean
                });
                (likely.unwrap_or(waves.ceil()), depth.div_ceil(slices))
            }
        };
        let (rows, fill) = match demand.groups {
            Some(_) => {
                let covered =
                    f64::from(items.max(slices) / slices) / across * f64::from(kernel.patch().row);
                (kernel.tile.m, (f64::from(size.m) / covered).min(1.0))
            }
            None => (kernel.tile.m.min(size.m), 1.0),
        };
        // Each group has its own B, which only its own patches read.
        let down = if outputs < weights {
            f64::from(items / slices) / across / f64::from(weights)
        } else {
            down
        };
        Self {
            demand,
            kernel,
            constants,
            compressed,
            grouped,
            fill,
            card,
            correction,
            blocks,
            places: clusters * f64::from(cluster_blocks),
            waves,
            together: waves.clamp(1.0, resident),
            resident,
            depth: f64::from(depth) * of_depth,
            computed: of_patches * of_depth,
            lines: [rows, kernel.tile.n.min(size.n)].map(f64::from),
            readers: [across, down],
            cluster_blocks,
        }
    }

    /// The time of `limits` that apply at once. Those that are close to each other add up somewhat.
    pub(super) fn slowest<const N: usize>(&self, limits: [f64; N]) -> f64 {
        let power = self.constants.overlap_factor;
        limits.iter().map(|limit| limit.powf(power)).sum::<f64>().powf(power.recip())
    }

    /// The time to repack the inputs that need it.
    pub(super) fn copying(&self) -> f64 {
        match self.demand.copied {
            [0, 0] => 0.0,
            [a, b] => {
                let (constants, bytes) = (self.constants, a as f64 + b as f64);
                let [launches, traffic] = if self.kernel.math == Math::SplitF32 {
                    [SPLIT_LAUNCHES, SPLIT_TRAFFIC]
                } else {
                    [1.0; 2]
                };
                launches * constants.copy_ns
                    + traffic * bytes / constants.copy_rate
                    + constants.copy_ramp_ns * (bytes / KEPT_BYTES).min(1.0).sqrt()
            }
        }
    }

    /// The time to gather the rows of A, for a kernel that does not do so itself.
    pub(super) fn gathering(&self) -> f64 {
        match self.demand.gathered {
            0 => 0.0,
            bytes => self.grouped.gather_ns + bytes as f64 / self.grouped.gather_rate,
        }
    }

    /// The time of the blocks that find themselves past the last group, where each item has blocks of its own.
    pub(super) fn idle_blocks(&self) -> f64 {
        let most =
            self.demand.groups.filter(|_| !self.kernel.supports.contains(Features::SM_LIMIT));
        let idle = most.map_or(0, |(_, most)| most - self.demand.items);
        f64::from(idle) * f64::from(self.kernel.patch_blocks()) / self.places
            * self.grouped.idle_block_ns
    }

    /// The bytes that L2 delivers, where so much of the extra requests for `crossing` lines counts.
    pub(super) fn cache_bytes(&self, crossing: f64) -> f64 {
        let least = self.least_bytes();
        let each =
            |it: usize| least[it] * self.readers[it] * (1.0 + crossing * self.extra_requests(it));
        // Neighbouring SMs that ask for the same lines at once share their requests. Slices of K have none in common.
        (each(0) / self.fill / f64::from(self.demand.uses_of_a) + each(1))
            * self.computed
            * if self.demand.slices > 1 { self.constants.sliced_cache_factor } else { 1.0 }
    }

    /// The time for memory.
    pub(super) fn memory(&self) -> f64 {
        let (constants, Demand { split, slices, copied, sms, .. }) = (self.constants, *self.demand);
        let least = self.least_bytes();
        let read = |operand: usize| {
            // Patches that drift apart along K no longer find each other's operands in L2.
            let missed = match split {
                Split::Stream if self.waves <= 1.0 => {
                    constants.streamed_miss_share * self.readers[operand]
                }
                _ if slices > 1 && self.readers[operand] > 1.0 => constants.sliced_miss_share,
                _ => 0.0,
            };
            let kept =
                constants.copy_cached_share.min(1.0) * (copied[operand] as f64).min(KEPT_BYTES);
            let short = constants.short_run_share * LINE_BYTES / self.run_bytes(operand);
            (least[operand].min(self.demand.stored[operand]) - kept).max(0.0)
                * (1.0 + short + missed)
        };
        let uneven =
            if self.cluster_blocks > EVEN_CLUSTER_BLOCKS { constants.uneven_share } else { 0.0 };
        let idle = constants.idle_share * (1.0 - self.blocks / f64::from(sms)).max(0.0);
        let misplaced = match self.placement() {
            Placement::Mixed => constants.misplaced_share * (1.0 - self.occupancy()),
            _ => 0.0,
        };
        let reading = (read(0) + read(1)) * (1.0 + uneven + misplaced) / self.card.read_rate;
        (reading + least[2] / self.card.write_rate) * (1.0 + idle)
    }

    /// The time for which the busiest SM waits for memory, since it has only its stages in flight.
    pub(super) fn in_flight(&self) -> f64 {
        let (least, stored) = (self.least_bytes(), self.demand.stored);
        let from_memory = [0, 1].map(|it| {
            self.lines[it] / self.readers[it].max(1.0) * (stored[it] / least[it]).min(1.0)
        });
        let share = (from_memory[0] + from_memory[1]) / (self.lines[0] + self.lines[1]);
        let stages = f64::from(self.kernel.stages) * self.together;
        self.waves * self.depth * share.sqrt() * 1024.0 / (stages * self.card.in_flight_rate)
    }

    /// The share of the GPU's places for blocks that the launch takes.
    fn occupancy(&self) -> f64 {
        self.blocks / (self.places * self.resident)
    }

    pub(super) fn placement(&self) -> Placement {
        match self.demand.split {
            _ if self.waves > self.resident => Placement::InTurn,
            _ if !self.demand.model.is_dependent() => Placement::Alone,
            Split::Serial(_) | Split::Stream | Split::Parallel(_) => Placement::Alone,
            _ if self.demand.copied != [0, 0] => Placement::AfterCopy,
            _ if self.occupancy() <= 0.5 => Placement::Early,
            _ => Placement::Mixed,
        }
    }

    /// The time that a dependent launch gains, whose blocks prefetch before the previous one has ended. It needs
    /// `memory` for so long.
    pub(super) fn head_start(&self, memory: f64) -> f64 {
        let prefetched = self.card.prefetched_share * memory.min(self.constants.most_prefetched_ns);
        match self.placement() {
            Placement::Early => self.constants.early_ns + prefetched,
            Placement::Mixed => self.constants.partly_early_ns * (1.0 - self.occupancy()),
            _ => 0.0,
        }
    }

    /// The tiles that the busiest SM gets beyond an even share, since blocks go to the first free places. It fills
    /// these `shares` of its own: if all blocks start early, if some do, behind a copy, and in the second round.
    pub(super) fn crowding(&self, shares: [f64; 4]) -> f64 {
        let rounds = (self.waves / self.resident).ceil();
        let (room, even) =
            (rounds * self.resident - self.waves, self.blocks / self.places / self.waves);
        let in_cluster =
            if self.cluster_blocks > 1 { self.constants.cluster_crowding_factor } else { 1.0 };
        match self.placement() {
            Placement::Alone => 0.0,
            Placement::Early => {
                shares[0] * in_cluster * room.min(1.0) * (2.0 * even - 1.0).max(0.0)
            }
            Placement::Mixed => shares[1] * room,
            Placement::AfterCopy => shares[2] * in_cluster * room.min(1.0) * even,
            Placement::InTurn => shares[3] * in_cluster * room / (rounds - 1.0),
        }
    }

    /// The time to add a tile's slices in their cluster.
    pub(super) fn cluster_sum(&self) -> f64 {
        let (constants, slices) = (self.constants, f64::from(self.demand.slices));
        let remote = self.inside() * bytes(self.kernel.sum) * (1.0 - slices.recip());
        match self.demand.slices {
            1 => 0.0,
            _ => {
                constants.cluster_sum_ns
                    + slices * constants.cluster_slice_ns
                    + remote / constants.cluster_rate
            }
        }
    }

    /// The time to add the pieces of a split K through the workspace, where a `second_launch` takes so long.
    pub(super) fn workspace_sum(&self, second_launch: f64) -> f64 {
        let (constants, Demand { split, slices, cut: [_, pieces], .. }) =
            (self.constants, *self.demand);
        let tile = self.area() * bytes(self.kernel.sum);
        let traffic = f64::from(pieces) * f64::from(self.kernel.patch_blocks()) * tile
            / constants.workspace_rate;
        match split {
            Split::Parallel(_) => traffic + second_launch,
            Split::Serial(_) | Split::Stream => {
                traffic
                    + constants.serial_sum_ns
                    + f64::from(slices) * tile / constants.serial_sum_rate
            }
            _ => 0.0,
        }
    }

    /// The requests that a line of A or B takes in a k-tile, beyond the one of an aligned line.
    pub(super) fn extra_requests(&self, operand: usize) -> f64 {
        let alignment = self.demand.alignments[operand];
        let split = if alignment < SECTOR_BYTES { self.constants.split_sector_share } else { 0.0 };
        self.constants.crossing_share * (1.0 - f64::from(alignment) / LINE_BYTES) + split
    }

    /// Whether the rows of D start at multiples of 16 bytes.
    pub(super) fn has_aligned_result(&self) -> bool {
        self.demand.alignments[2] >= 16
    }

    /// The elements of a tile.
    pub(super) fn area(&self) -> f64 {
        f64::from(self.kernel.tile.m * self.kernel.tile.n)
    }

    /// The elements of the first tile that lie inside A·B.
    pub(super) fn inside(&self) -> f64 {
        self.lines[0] * self.lines[1]
    }

    /// The bytes of D for each element of A·B.
    pub(super) fn result_bytes(&self) -> f64 {
        bytes(self.kernel.output) / if self.kernel.is_paired { 2.0 } else { 1.0 }
    }

    /// The bytes that a k-tile has of one row of A.
    pub(super) fn k_tile_bytes(&self) -> f64 {
        f64::from(self.kernel.tile.k) * bytes(self.kernel.inputs[0])
    }

    /// The bytes in all batches of A, of B and of D.
    pub(super) fn least_bytes(&self) -> [f64; 3] {
        let (GemmCoord { m, n, k }, [outputs, weights]) =
            (self.demand.size, self.demand.batches.map(f64::from));
        let (rows, n, line) =
            (outputs * f64::from(m), f64::from(n), f64::from(k) * bytes(self.kernel.inputs[0]));
        [rows * line, weights * n * line * self.weight_share(), rows * n * self.result_bytes()]
    }

    /// The neighbouring bytes that a k-tile has of A or B.
    fn run_bytes(&self, operand: usize) -> f64 {
        match self.kernel.is_k_major() {
            Some(is_k_major) if !is_k_major[operand] => {
                (self.lines[operand] * bytes(self.kernel.inputs[0])).max(LINE_BYTES)
            }
            _ => self.k_tile_bytes(),
        }
    }
}

pub(super) fn bytes(element: ElementType) -> f64 {
    f64::from(element.bits()) / 8.0
}
