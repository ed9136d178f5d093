//! Loading the blocks of a packed weight with TMA.

use core::marker::PhantomData;

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{thread, tma, warp};
use falchion_core::Element;
use falchion_packed::{GlobalWeight, Packing, Planes, Run, StagedRow};
use falchion_warp::{OperandTile, SwizzledTile};

use super::{Origin, StageLoad, StageView};
use crate::{GemmConfig, TileA};

/// Loads tiles `T` of the packed weights `P`, one block for each k-tile.
///
/// A weight is the B of a swapped kernel. Two blocks of a cluster that need the same tile each multicast half of it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Packed<T, P>(GlobalWeight, PhantomData<(T, P)>);

/// A block of a packed weight's tile `T` in a stage, as one consumer sees it.
#[derive(Debug)]
pub struct PackedStage<T, P> {
    start: SharedPtr<u8>,
    first_row: u32,
    types: PhantomData<(T, P)>,
}

/// A producer's place in a packed weight.
#[derive(Clone, Copy, Debug)]
pub struct PackedCursor {
    block: *const u8,
    /// The runs that this block of the cluster copies. Without a second, that has no bytes.
    runs: [Run; 2],
    /// The bytes of all blocks' runs.
    bytes: u32,
    ranks: u16,
}

impl<T, P> Packed<T, P> {
    /// The load of `weight`.
    pub const fn new(weight: GlobalWeight) -> Self {
        Self(weight, PhantomData)
    }
}

impl<C: GemmConfig, P: Packing> StageLoad for Packed<TileA<C>, P> {
    type View = PackedStage<TileA<C>, P>;
    type Cursor = PackedCursor;

    const STAGE_BYTES: u32 = {
        let k_bytes = C::TILE.k * <TileA<C> as OperandTile>::Element::BITS / 8;
        assert!(k_bytes == Planes::ACTIVATION_BYTES, "a packed weight needs k-tiles of 256 bytes");
        P::ROOM.stage_bytes(C::TILE.m).next_multiple_of(SwizzledTile::ALIGNMENT)
    };
    const THREADS: u32 = 1;
    const IS_READ_BY_THREADS: bool = true;
    const SHARERS: u32 = if C::CLUSTER.column == 2 { 2 } else { 1 };

    #[inline(always)]
    fn seek(&self, origin: Origin) -> PackedCursor {
        let count = Self::SHARERS.max(GlobalWeight::least_runs());
        let run = |index| self.0.run(P::planes(), [origin.mn, C::TILE.m], index, count);
        let none = Run { from: 0, to: 0, bytes: 0 };
        let both = [run(0), if count == 2 { run(1) } else { none }];
        PackedCursor {
            block: self.0.block(P::planes(), origin.batch, origin.k / C::TILE.k),
            runs: if Self::SHARERS == 2 { [run(origin.sharer), none] } else { both },
            bytes: both[0].bytes + both[1].bytes,
            ranks: origin.ranks,
        }
    }

    #[inline(always)]
    fn expected_bytes(&self, at: &PackedCursor) -> u32 {
        at.bytes
    }

    #[inline(always)]
    #[track_caller]
    fn issue(&self, at: &mut PackedCursor, to: SharedPtr<u8>, full: Mbarrier) {
        shared::allow_unwritten(to, Self::STAGE_BYTES);
        for run in &at.runs {
            let (to, from) = (to.offset(run.to), at.block.wrapping_add(run.from));
            // SAFETY: a run lies inside its block, and the schedule stays within the weight's blocks.
            unsafe {
                match (run.bytes, Self::SHARERS) {
                    (0, _) => {}
                    (_, 1) => tma::load_bytes(to, from, run.bytes, full),
                    _ => tma::load_bytes_multicast(to, from, run.bytes, full, at.ranks),
                }
            }
        }
        at.block = at.block.wrapping_add(self.0.block_bytes(P::planes()));
    }

    #[inline(always)]
    fn prefetch(&self, origin: Origin) {
        let PackedCursor { block, runs, .. } = self.seek(origin);
        for run in &runs {
            if run.bytes > 0 {
                // SAFETY: as for `issue`.
                unsafe { tma::prefetch_bytes(block.wrapping_add(run.from), run.bytes) };
            }
        }
    }
}

impl<T: OperandTile, P: Packing> PackedStage<T, P> {
    /// The stage, and the upper of the calling thread's two rows in the consumer's atom number `repeat`.
    #[inline(always)]
    pub fn row(&self, weight: &GlobalWeight, repeat: u32) -> (SharedPtr<u8>, StagedRow) {
        let row = thread::thread_idx_x() / warp::THREADS % 4 * 16 + warp::lane_id() / 4;
        (
            self.start,
            StagedRow::new(weight, P::planes(), T::MN, self.first_row + row).after(64 * repeat),
        )
    }
}

impl<T, P> StageView for PackedStage<T, P> {
    #[inline(always)]
    fn new(start: SharedPtr<u8>, first_row: u32) -> Self {
        Self { start, first_row, types: PhantomData }
    }

    #[inline(always)]
    fn byte_offset(self, bytes: u32) -> Self {
        Self { start: self.start.offset(bytes), ..self }
    }
}

impl<T, P> Clone for PackedStage<T, P> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, P> Copy for PackedStage<T, P> {}
