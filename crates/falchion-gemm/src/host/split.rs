//! Cutting a problem along K.

use falchion_arch::warp;
use falchion_core::{ElementType, GemmCoord};
use falchion_threadblock::scheduler::Schedule;

use super::checks::RawProblem;
use super::copies::padded;
use super::cost::band_rows;
use super::{Description, Error, MAX_TILES};

/// Stream-K gives no block fewer k-tiles than this, since each piece costs a trip through memory.
const LEAST_SHARE: u32 = 4;

/// The most blocks in a cluster.
pub(super) const CLUSTER_BLOCKS: u32 = 8;

/// How to cut K, so that a problem with few tiles still keeps the whole GPU busy.
///
/// Partial sums keep the accumulator's type and are added in the order of K, and α, β and the rounding
/// to D apply once. So each way gives the same bits every time, though not those of another way. There
/// are fewer slices than asked for if K has too few k-tiles.
///
/// Integers with a K long enough to overflow `i32` are always cut by [`Parallel`](Self::Parallel), into
/// slices that cannot, and its second launch adds those exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Split {
    /// Each tile is one block's.
    None,
    /// Each tile has this many slices, which the last to finish adds up, in the same kernel.
    #[doc(alias = "SplitKSerial")]
    Serial(u32),
    /// Each tile has this many slices, which a second launch adds up.
    #[doc(alias = "GemmSplitKParallel")]
    Parallel(u32),
    /// Stream-K: the tiles that do not fill a last wave are shared out evenly, and added up as in
    /// [`Serial`](Self::Serial). The bits depend on the number of SMs.
    #[doc(alias = "StreamK")]
    Stream,
    /// Each tile has this many slices, which add themselves up in a cluster and need no workspace. Only
    /// [compact](super::Kind::Compact) and [clustered](super::Kind::Clustered) kernels have this way, and they
    /// have no other. A cluster has at most 8 blocks, and so there may be fewer slices.
    Cluster(u32),
}

impl Split {
    /// Whether this split can cut anything.
    pub(super) fn cuts(self) -> bool {
        !matches!(self, Self::None | Self::Serial(1) | Self::Parallel(1) | Self::Cluster(1))
    }

    /// This split, unless the sums of `problem` need one that keeps them exact.
    pub(super) fn exact(self, kernel: &Description, problem: &RawProblem) -> Self {
        let Some(terms) = problem.exact_terms(kernel) else { return self };
        let needed = problem.size.k.div_ceil(kernel.tile.k).div_ceil(terms / kernel.tile.k);
        match self {
            Self::Serial(slices) | Self::Parallel(slices) => Self::Parallel(slices.max(needed)),
            _ => Self::Parallel(needed),
        }
    }

    /// The schedule, for this many clusters at work.
    pub(super) fn schedule(
        self,
        kernel: &Description,
        problem: &RawProblem,
        workers: u32,
    ) -> Result<Schedule, Error> {
        let (size, patch) = (problem.size, kernel.patch());
        let k_tiles = size.k.div_ceil(kernel.tile.k);
        let whole = match problem.table(kernel, workers) {
            // SAFETY: each launch makes the table, and gives it to the schedule.
            Some(table) => u32::try_from(table.groups.entries())
                .ok()
                .and_then(|len| unsafe { Schedule::grouped(size.n, patch, k_tiles, len) }),
            None => {
                let band_rows = band_rows(size.m, patch, workers);
                let with_k = GemmCoord::new(patch.row, patch.column, kernel.tile.k);
                match problem.triangular(kernel) {
                    Some(matrix) => {
                        Schedule::triangular(matrix, size, with_k, band_rows, problem.batches)
                    }
                    None => Schedule::new(size.mn(), patch, band_rows, k_tiles, problem.batches),
                }
            }
        };
        let whole = whole
            .filter(|whole| whole.items() <= MAX_TILES / kernel.patch_blocks())
            .ok_or(Error::TooManyTiles(size.m, size.n, problem.batches))?;
        let schedule = match self {
            Self::None => Some(whole),
            Self::Serial(slices) | Self::Parallel(slices) => whole.sliced(slices),
            Self::Cluster(slices) => {
                whole.sliced(slices.min(CLUSTER_BLOCKS / kernel.patch_blocks()))
            }
            Self::Stream => whole.streamed(workers, LEAST_SHARE),
        };
        let is_small = |schedule: &Schedule| {
            let patches = schedule.pieces().map_or(0, |pieces| pieces.patches);
            u64::from(patches) * u64::from(patch.row * patch.column) < 1 << 32
        };
        schedule.filter(is_small).ok_or(Error::InvalidOption(
            "the problem is too large to split along K: the tiles that are cut must have fewer than \
             2^32 elements and 2^31 steps in all",
        ))
    }
}

impl RawProblem {
    /// The most terms that one accumulator of `kernel` may sum, if K has more.
    pub(super) fn exact_terms(&self, kernel: &Description) -> Option<u32> {
        let terms = || exact_terms(self.inputs.map(|input| input.element));
        (kernel.sum == ElementType::S32).then(terms).filter(|&terms| terms < self.size.k)
    }
}

/// The most products of these integers whose sum always fits an `i32`.
fn exact_terms(inputs: [ElementType; 2]) -> u32 {
    let [a, b] = inputs.map(|element| match element {
        ElementType::S4 | ElementType::S8 => 1 << (element.bits() - 1),
        _ => (1u64 << element.bits()) - 1,
    });
    (i32::MAX as u64 / (a * b)) as u32
}

/// The workspace for the counts of arrivals, and that for the slots.
pub(super) fn partial_bytes(kernel: &Description, split: Split, schedule: &Schedule) -> [usize; 2] {
    let Some(pieces) = schedule.pieces().filter(|_| !matches!(split, Split::Cluster(_))) else {
        return [0; 2];
    };
    let (patch, blocks) = (kernel.patch(), kernel.patch_blocks());
    let warps = blocks * kernel.resources.block[0] / warp::THREADS;
    let slot_bytes = patch.row * patch.column * kernel.sum.bits() / 8;
    [
        pieces.patches as usize * warps as usize * size_of::<u32>(),
        pieces.slots as usize * slot_bytes as usize,
    ]
    .map(padded)
}
