//! The parts that bring an operand's k-tile into a stage of Hopper's mainloop.
//!
//! | Load | Copies with | Reads |
//! |---|---|---|
//! | [`Tma`] | TMA, issued by one thread and multicast in a cluster | A dense matrix in either order |
//! | [`CpAsync`] | `cp.async`, by a warpgroup | The rows that a [`RowMap`] picks |
//! | [`Packed`] | TMA, as plain runs of bytes | A quantised or sparse weight |

mod cp_async;
mod matrix;
mod packed;
mod tma;

pub use cp_async::{CpAsync, IndexedRows, RowMap, SameRows};
use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::Input;
use falchion_warp::{OperandTile, SharedOperand};
pub use matrix::GlobalMatrix;
pub use packed::{Packed, PackedCursor, PackedStage};
pub use tma::Tma;

/// Brings one operand's k-tiles into stages. It crosses the launch, so it is `#[repr(C)]`.
///
/// Make every method `#[inline(always)]`.
pub trait StageLoad: Copy {
    /// A full stage, as the [MMA step](crate::mma::StageMma) reads it.
    type View: StageView;
    /// A thread's place in the operand.
    type Cursor;

    /// The operand's part of a stage: a multiple of 1024 bytes, and aligned to that.
    const STAGE_BYTES: u32;
    /// The threads that [`issue`](Self::issue) a k-tile: 1 with TMA, or 128 with `cp.async` and stores.
    const THREADS: u32;
    /// Whether the producer needs 56 registers in place of 40, at the consumers' cost.
    const IS_BUSY: bool = Self::THREADS > 1;
    /// The blocks that each fetch a share of a k-tile and multicast it. That is 1, or all that need it.
    const SHARERS: u32 = 1;
    /// Whether the consumers' threads load the stage into their registers, so that each must release it.
    const IS_READ_BY_THREADS: bool = false;

    /// The cursor at a tile's first k-tile.
    fn seek(&self, origin: Origin) -> Self::Cursor;

    /// The bytes that TMA brings to this block for each k-tile from `at` on, counting other blocks' shares.
    fn expected_bytes(&self, at: &Self::Cursor) -> u32;

    /// Starts copying the k-tile `at` the cursor `to` a stage, and moves the cursor to the next.
    ///
    /// TMA counts its bytes on `full`. The mainloop commits any `cp.async`, and waits for them.
    fn issue(&self, at: &mut Self::Cursor, to: SharedPtr<u8>, full: Mbarrier);

    /// Starts fetching the load's tensor maps.
    #[inline(always)]
    fn prefetch_maps(&self) {}

    /// Starts fetching the k-tile at `origin` into L2. The previous kernel may still be writing global memory.
    #[inline(always)]
    fn prefetch(&self, _origin: Origin) {}
}

/// An operand in a stage, as one consumer sees it.
pub trait StageView: Copy {
    /// The view of the k-tile at `start`, from its row or column `first_mn` on.
    fn new(start: SharedPtr<u8>, first_mn: u32) -> Self;

    /// The same view of the stage that starts `bytes` further on.
    fn byte_offset(self, bytes: u32) -> Self;
}

impl<T: OperandTile<Element: Input>> StageView for SharedOperand<T> {
    #[inline(always)]
    fn new(start: SharedPtr<u8>, first_mn: u32) -> Self {
        Self::new(start.cast()).offset(first_mn, 0)
    }

    #[inline(always)]
    fn byte_offset(self, bytes: u32) -> Self {
        self.byte_offset(bytes)
    }
}

/// Where a k-tile starts in its operand, and which blocks need it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Origin {
    /// The batch or group.
    pub batch: u32,
    /// The first row of A, or the first column of B.
    pub mn: u32,
    /// The first element along K.
    pub k: u32,
    /// Where the terms of the group end along K, which need not be where the operand does.
    pub k_end: u32,
    /// The calling block's number among the blocks of its cluster that need this k-tile.
    pub sharer: u32,
    /// A bit for the rank of each of those blocks.
    pub ranks: u16,
}

impl Origin {
    /// The origin of a k-tile that the calling block shares with no other.
    #[inline(always)]
    pub const fn new(batch: u32, mn: u32, k: u32) -> Self {
        Self { batch, mn, k, k_end: u32::MAX, sharer: 0, ranks: 0 }
    }
}
