//! One thread's part in bringing the tiles of an operand to shared memory.

use core::marker::PhantomData;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::Major;
use falchion_arch::{async_copy, global, thread};
use falchion_core::{Element, GemmCoord, MatrixCoord};
use falchion_layout::PitchLinearCoord;
use falchion_warp::{Multiplicand, MultiplicandLayout, OperandTile, TurnedTile, layout_of};

use super::{Operands, WarpConfig, WarpGrid};
use crate::config::{GemmConfig, TileA, TileB};
use crate::thread_map::{Partition, ThreadMap};
use crate::tile_iterator::{GemmGlobalIterator, GemmOperand, RegularTileIterator, SharedLayout};

/// What one access of an aligned configuration moves.
const VECTOR_BITS: u32 = 128;

/// A thread's share of a tile, in registers.
pub(super) type Held = [[u32; 4]; 8];

/// How the block shares the tile `O`, and how the tile lies in a stage.
pub(super) struct Staged<C, O>(PhantomData<(C, O)>);

impl<C: WarpConfig, O: OperandTile> Staged<C, O> {
    const LAYOUT: MultiplicandLayout = Multiplicand::<C::Mma, O>::LAYOUT;

    const ACCESS_BITS: u32 = access_bits::<C, O>();
}

impl<C: WarpConfig, O: OperandTile> ThreadMap for Staged<C, O> {
    const PARTITION: Partition = partition::<C, O>();
}

/// What one access to the tile `O` moves.
#[track_caller]
pub(super) const fn access_bits<C: WarpConfig, O: OperandTile>() -> u32 {
    assert!(
        !C::IS_UNALIGNED || O::Element::BITS >= 16,
        "an unaligned configuration needs elements of 16 bits or more"
    );
    if C::IS_UNALIGNED { O::Element::BITS } else { VECTOR_BITS }
}

/// How the block's threads share the tile `O`.
#[track_caller]
pub(super) const fn partition<C: WarpConfig, O: OperandTile>() -> Partition {
    let (bits, threads) = (access_bits::<C, O>(), WarpGrid::<C>::THREADS);
    let across = layout_of::<C::Mma, O>().vectors_across() * VECTOR_BITS / bits;
    let across = if across < threads { across } else { threads };
    assert!(
        threads.is_multiple_of(across),
        "the block's threads must be a multiple of the 16-byte vectors in a line of the tile"
    );
    let grid = PitchLinearCoord::new(across, threads / across);
    Partition::grid(O::EXTENT, grid, bits / O::Element::BITS)
}

impl<C: WarpConfig, O: OperandTile> SharedLayout<Self, O::Element> for Staged<C, O> {
    const CAPACITY: u32 = Self::LAYOUT.bytes() * 8 / O::Element::BITS;
    const PERIOD: PitchLinearCoord = Self::LAYOUT.period();

    #[inline(always)]
    fn offset(position: PitchLinearCoord) -> u32 {
        let access = const { &Self::LAYOUT }.byte_offset(position) / (Self::ACCESS_BITS / 8);
        // The layout places whole words.
        let in_word = if Self::ACCESS_BITS == 16 { position.contiguous % 2 } else { 0 };
        access * (Self::ACCESS_BITS / O::Element::BITS) + in_word
    }
}

pub(super) type FeedA<C> = Feed<C, TileA<C>, <C as GemmConfig>::A>;
pub(super) type FeedB<C> = Feed<C, TileB<C>, <C as GemmConfig>::B>;

/// The next tile of an operand, and the stage that it goes to. Past the operand, tiles are zero.
pub(super) trait Feeding {
    /// Starts to copy the tile.
    fn copy(&self);
    /// Loads the tile into registers.
    fn load(&self) -> Held;
    /// Stores what [`load`](Self::load) returned.
    fn store(&self, held: &Held);
    /// Moves on to the next tile and the next stage.
    fn advance(&mut self);
}

/// One thread's accesses to an operand's tiles in global memory.
pub(super) trait Accesses {
    /// Calls `visit` with the number and address of each access in the current tile, and whether that is readable.
    fn for_each_access(&self, visit: impl FnMut(u32, *const u8, bool));
    /// Moves on to the next tile.
    fn advance(&mut self);
}

impl<Map: ThreadMap, T: Element, Operand: GemmOperand> Accesses
    for GemmGlobalIterator<Map, T, Operand>
{
    #[inline(always)]
    fn for_each_access(&self, mut visit: impl FnMut(u32, *const u8, bool)) {
        self.for_each_access(
            #[inline(always)]
            |access, address, is_inside| visit(access, address.cast(), is_inside),
        );
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.advance();
    }
}

/// The feed of a dense matrix.
pub(super) enum Feed<C: WarpConfig, O: OperandTile, Operand: GemmOperand> {
    Straight(Dense<C, O, Operand::Straight>),
    Turned(Dense<C, TurnedTile<O>, Operand::Turned>),
}

type Dense<C, O, Operand> =
    Iterators<C, O, GemmGlobalIterator<Staged<C, O>, <O as OperandTile>::Element, Operand>>;

/// Runs `$body` on the iterators of a feed. For a fixed order there is no code for the turned ones.
macro_rules! in_order {
    ($feed:expr, |$iterators:ident| $body:expr) => {
        if const { O::Major::CAN_TURN }
            && let Self::Turned($iterators) = $feed
        {
            $body
        } else if let Self::Straight($iterators) = $feed {
            $body
        }
    };
}

/// Runs `$body` with `$Access` naming what one access moves.
macro_rules! with_access {
    (|$Access:ident| $body:expr) => {
        with_access!($Access, $body, 16 u16, 32 u32, 64 [u32; 2], 128 [u32; 4])
    };
    ($Access:ident, $body:expr, $($bits:literal $type:ty),*) => {$(
        if const { Staged::<C, O>::ACCESS_BITS == $bits } {
            type $Access = $type;
            $body
        }
    )*};
}

impl<C: WarpConfig, O: OperandTile, Operand: GemmOperand> Feed<C, O, Operand> {
    #[inline(always)]
    pub fn new(
        operands: &Operands,
        index: usize,
        corner: MatrixCoord,
        ring: SharedPtr<u8>,
    ) -> Self {
        if const { O::Major::CAN_TURN } && O::Major::is_turned() {
            return Self::Turned(dense(operands, index, corner, ring));
        }
        Self::Straight(dense(operands, index, corner, ring))
    }
}

impl<C: WarpConfig, O: OperandTile, Operand: GemmOperand> Feeding for Feed<C, O, Operand> {
    #[inline(always)]
    fn copy(&self) {
        in_order!(self, |iterators| iterators.copy());
    }

    #[inline(always)]
    fn load(&self) -> Held {
        let mut held = Held::default();
        in_order!(self, |iterators| held = iterators.load());
        held
    }

    #[inline(always)]
    fn store(&self, held: &Held) {
        in_order!(self, |iterators| iterators.store(held));
    }

    #[inline(always)]
    fn advance(&mut self) {
        in_order!(self, |iterators| iterators.advance());
    }
}

#[inline(always)]
fn dense<C: WarpConfig, O: OperandTile, Operand: GemmOperand>(
    operands: &Operands,
    index: usize,
    corner: MatrixCoord,
    ring: SharedPtr<u8>,
) -> Dense<C, O, Operand> {
    let (start, ld) = (operands.starts[index].cast(), operands.lds[index]);
    let (origin, thread) = (
        GemmCoord::new(corner.row, corner.column, operands.first_k),
        thread::opaque(thread::thread_idx_x()),
    );
    // SAFETY: whoever made `operands` vouched for them.
    let from = unsafe { GemmGlobalIterator::new(start, ld, operands.size, origin, thread) };
    Iterators::new(from, ring, thread)
}

/// A feed's places in global and in shared memory, for one order.
pub(super) struct Iterators<C: WarpConfig, O: OperandTile, From> {
    from: From,
    to: RegularTileIterator<Staged<C, O>, O::Element, Staged<C, O>>,
}

impl<C: WarpConfig, O: OperandTile, From: Accesses> Iterators<C, O, From> {
    #[inline(always)]
    pub fn new(from: From, ring: SharedPtr<u8>, thread: u32) -> Self {
        Self { from, to: RegularTileIterator::new(ring.cast(), C::STAGES, thread) }
    }

    #[inline(always)]
    fn copy_by<Access: Pod>(&self) {
        self.from.for_each_access(
            #[inline(always)]
            |access, address, is_inside| {
                let to = self.to.address(access).cast::<Access>();
                // SAFETY: an access inside the operand is readable, and no other is read.
                unsafe { async_copy::copy_or_zero(to, address.cast(), is_inside) };
            },
        );
    }

    #[inline(always)]
    fn load_by<Access: Pod>(&self, held: &mut [Access]) {
        self.from.for_each_access(
            #[inline(always)]
            |access, address, is_inside| {
                // SAFETY: an access inside the operand is readable, and no other is read.
                held[access as usize] = unsafe { global::load_or_zero(address.cast(), is_inside) };
            },
        );
    }

    #[inline(always)]
    fn store_by<Access: Pod>(&self, held: &[Access]) {
        for access in 0..const { Staged::<C, O>::PARTITION.accesses() } {
            self.to.address(access).cast().store(held[access as usize]);
        }
    }
}

impl<C: WarpConfig, O: OperandTile, From: Accesses> Feeding for Iterators<C, O, From> {
    #[inline(always)]
    fn copy(&self) {
        match const { Staged::<C, O>::ACCESS_BITS } {
            32 => self.copy_by::<u32>(),
            64 => self.copy_by::<[u32; 2]>(),
            _ => self.copy_by::<[u32; 4]>(),
        }
    }

    #[inline(always)]
    fn load(&self) -> Held {
        let mut held = Held::default();
        with_access!(|Access| self.load_by::<Access>(cast_slice_mut(&mut held)));
        held
    }

    #[inline(always)]
    fn store(&self, held: &Held) {
        with_access!(|Access| self.store_by::<Access>(cast_slice(held)));
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.from.advance();
        self.to.advance();
    }
}
