//! One thread's part in bringing the tiles of an operand to shared memory.

use core::marker::PhantomData;
use core::ops::Range;

use falchion_arch::shared::SharedPtr;
use falchion_arch::{async_copy, global, thread};
use falchion_core::{Element, GemmCoord, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{Multiplicand, MultiplicandLayout, OperandTile};

use super::ring::rings;
use super::{WarpConfig, WarpGrid};
use crate::config::{GemmConfig, TileA, TileB};
use crate::thread_map::{Partition, ThreadMap};
use crate::tile_iterator::{GemmGlobalIterator, GemmOperand, RegularTileIterator, SharedLayout};

/// What one access moves: 16 bytes.
type Vector = [u32; 4];
const VECTOR_BITS: u32 = 128;

/// The most vectors of one operand that a thread can hold in registers.
const MAX_HELD: usize = 8;

/// A and B in global memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Operands {
    starts: [*const u8; 2],
    lds: [u64; 2],
    size: GemmCoord,
    first_k: u32,
}

impl Operands {
    /// The operands of a product of this `size`, with their leading dimensions in elements.
    ///
    /// # Safety
    /// In each launch that uses the result, they must have the types and orders of its configuration,
    /// and be as [`GemmGlobalIterator::new`] asks for vectors of 16 bytes. If K is 0, nothing is read.
    #[inline(always)]
    pub const unsafe fn new(starts: [*const u8; 2], lds: [u64; 2], size: GemmCoord) -> Self {
        Self { starts, lds, size, first_k: 0 }
    }

    /// The operands cut down to these `k_tiles` of the configuration `C`.
    #[inline(always)]
    pub fn only<C: GemmConfig>(self, k_tiles: Range<u32>) -> Self {
        let end = self.size.k.min(k_tiles.end * C::TILE.k);
        Self { size: GemmCoord { k: end, ..self.size }, first_k: k_tiles.start * C::TILE.k, ..self }
    }

    /// The number of k-tiles.
    #[inline(always)]
    pub(super) fn k_tiles<C: WarpConfig>(&self) -> u32 {
        self.size.k.saturating_sub(self.first_k).div_ceil(C::TILE.k)
    }

    /// The calling thread's feeds for the tile at `corner`.
    #[inline(always)]
    pub(super) fn feeds<C: WarpConfig>(
        &self,
        corner: MatrixCoord,
        shared: SharedPtr<u8>,
    ) -> (FeedA<C>, FeedB<C>) {
        let [a, b] = rings::<C>(shared);
        (Feed::new(self, 0, corner, a), Feed::new(self, 1, corner, b))
    }
}

/// How the block shares the tile `O`, and how the tile lies in a stage.
pub(super) struct Staged<C, O>(PhantomData<(C, O)>);

impl<C: WarpConfig, O: OperandTile> Staged<C, O> {
    const LAYOUT: MultiplicandLayout = Multiplicand::<C::Mma, O>::LAYOUT;
}

impl<C: WarpConfig, O: OperandTile> ThreadMap for Staged<C, O> {
    const PARTITION: Partition = {
        let (threads, across) = (WarpGrid::<C>::THREADS, Self::LAYOUT.vectors_across());
        let across = if across < threads { across } else { threads };
        assert!(
            threads.is_multiple_of(across),
            "the block's threads must be a multiple of the 16-byte vectors in a line of the tile"
        );
        let grid = PitchLinearCoord::new(across, threads / across);
        Partition::grid(O::EXTENT, grid, VECTOR_BITS / O::Element::BITS)
    };
}

impl<C: WarpConfig, O: OperandTile> SharedLayout<Self, O::Element> for Staged<C, O> {
    const CAPACITY: u32 = Self::LAYOUT.bytes() * 8 / O::Element::BITS;
    const PERIOD: PitchLinearCoord = Self::LAYOUT.period();

    #[inline(always)]
    fn offset(position: PitchLinearCoord) -> u32 {
        let vector = const { &Self::LAYOUT }.byte_offset(position) / (VECTOR_BITS / 8);
        vector * (VECTOR_BITS / O::Element::BITS)
    }
}

pub(super) type FeedA<C> = Feed<C, TileA<C>, <C as GemmConfig>::A>;
pub(super) type FeedB<C> = Feed<C, TileB<C>, <C as GemmConfig>::B>;

/// A thread's share of a tile, in registers.
pub(super) type Held = [Vector; MAX_HELD];

/// The next tile of an operand, and the stage that it goes to. Past the matrix, tiles are zero.
pub(super) struct Feed<C: WarpConfig, O: OperandTile, Operand: GemmOperand> {
    from: GemmGlobalIterator<Staged<C, O>, O::Element, Operand>,
    to: RegularTileIterator<Staged<C, O>, O::Element, Staged<C, O>>,
}

impl<C: WarpConfig, O: OperandTile, Operand: GemmOperand> Feed<C, O, Operand> {
    const ACCESSES: u32 = Staged::<C, O>::PARTITION.accesses();

    #[inline(always)]
    fn new(operands: &Operands, index: usize, corner: MatrixCoord, ring: SharedPtr<u8>) -> Self {
        let (start, ld) = (operands.starts[index].cast(), operands.lds[index]);
        let (origin, thread) = (
            GemmCoord::new(corner.row, corner.column, operands.first_k),
            thread::opaque(thread::thread_idx_x()),
        );
        Self {
            // SAFETY: whoever made `operands` vouched for them.
            from: unsafe { GemmGlobalIterator::new(start, ld, operands.size, origin, thread) },
            to: RegularTileIterator::new(ring.cast(), C::STAGES, thread),
        }
    }

    /// Starts to copy the tile.
    #[inline(always)]
    pub fn copy(&self) {
        self.from.for_each_access(
            #[inline(always)]
            |access, address, is_inside| {
                let to = self.to.address(access).cast::<Vector>();
                // SAFETY: a vector inside the matrix is readable, and no other is read.
                unsafe { async_copy::copy_or_zero(to, address.cast(), is_inside) };
            },
        );
    }

    /// Loads the tile into registers.
    #[inline(always)]
    pub fn load(&self) -> Held {
        const {
            let fits = Self::ACCESSES as usize <= MAX_HELD;
            assert!(fits, "a thread's share of a tile must be at most 128 bytes: use a smaller K");
        }
        let mut held = [[0; 4]; MAX_HELD];
        self.from.for_each_access(
            #[inline(always)]
            |access, address, is_inside| {
                if is_inside {
                    // SAFETY: a vector inside the matrix is readable.
                    held[access as usize] = unsafe { global::load(address.cast()) };
                }
            },
        );
        held
    }

    /// Stores what [`load`](Self::load) returned.
    #[inline(always)]
    pub fn store(&self, held: &Held) {
        for access in 0..Self::ACCESSES {
            self.to.address(access).cast().store(held[access as usize]);
        }
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.from.advance();
        self.to.advance();
    }
}
