//! The stages in shared memory, and a warp's walk over them.

use falchion_arch::shared::SharedPtr;
use falchion_warp::{Multiplicand, OperandTile, TurnedTile, WarpMma};

use super::{Mainloop, Multistage, WarpConfig, WarpGrid};
use crate::config::{GemmConfig, TileA, TileB};

type MultiplicandA<C> = Multiplicand<<C as GemmConfig>::Mma, TileA<C>>;
type MultiplicandB<C> = Multiplicand<<C as GemmConfig>::Mma, TileB<C>>;

/// The shared memory that a [`Mainloop`] for two matrices takes: the stages of A, then those of B.
#[track_caller]
pub const fn shared_bytes<C: WarpConfig>() -> u32 {
    shared_bytes_for::<C, Multistage>()
}

/// The shared memory that the mainloop `Loop` takes.
#[track_caller]
pub const fn shared_bytes_for<C: WarpConfig, Loop: Mainloop>() -> u32 {
    assert!(C::STAGES >= 2, "the mainloop needs at least 2 stages");
    let of_b = match Loop::PACKED {
        Some(room) => room.stage_bytes(C::TILE.n),
        None => tile_bytes::<C, TileB<C>>(),
    };
    C::STAGES * (tile_bytes::<C, TileA<C>>() + of_b)
}

/// The room for the tile `O` in any order that it can have.
const fn tile_bytes<C: WarpConfig, O: OperandTile>() -> u32 {
    let straight = Multiplicand::<C::Mma, O>::LAYOUT.bytes();
    let turned = Multiplicand::<C::Mma, TurnedTile<O>>::LAYOUT.bytes();
    if straight > turned { straight } else { turned }
}

/// Where the stages of A and those of B start.
#[inline(always)]
pub(super) fn rings<C: WarpConfig>(shared: SharedPtr<u8>) -> [SharedPtr<u8>; 2] {
    [shared, shared.offset(const { C::STAGES * tile_bytes::<C, TileA<C>>() })]
}

/// Loads a warp's fragments, stage after stage.
pub(super) struct Reader<C: WarpConfig> {
    a: MultiplicandA<C>,
    b: MultiplicandB<C>,
    stage: u32,
}

impl<C: WarpConfig> Reader<C> {
    #[inline(always)]
    pub fn new(shared: SharedPtr<u8>) -> Self {
        let ([a, b], warp) = (rings::<C>(shared), WarpGrid::<C>::place());
        let (offset, k) = (warp.offset(), warp.partition() * (C::TILE.k / C::PARTITIONS));
        Self {
            a: Multiplicand::new(a).offset(offset.row, k),
            b: Multiplicand::new(b).offset(offset.column, k),
            stage: 0,
        }
    }

    /// The current stage's fragments number `index`.
    #[inline(always)]
    pub fn load(&self, index: u32) -> <C::Mma as WarpMma>::Fragments {
        C::Mma::load(self.a.stage(self.stage), self.b.stage(self.stage), index * C::Mma::DEPTH)
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.stage = if self.stage + 1 < C::STAGES { self.stage + 1 } else { 0 };
    }
}
