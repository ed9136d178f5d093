//! A packed weight as a kernel sees it: in global memory, in a stage, and in fragments.

mod codes;
mod dequantizer;
mod factors;
mod global;
mod sparse;
mod staged;

use core::marker::PhantomData;

use falchion_core::Element;

pub use self::dequantizer::Dequantizer;
pub use self::global::{GlobalWeight, IS_STACKED, Run};
pub use self::sparse::sparse_fragments;
pub use self::staged::StagedRow;
use crate::{Encoding, Planes};

/// The packed weights that a kernel has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// The most bytes that a row may have in one block.
    pub row_bytes: u32,
    /// Whether a stage has a spare panel, which a stacked gate needs unless its halves are whole panels.
    pub has_spare_panel: bool,
    /// Whether the weights are sparse. Otherwise they are quantised.
    pub is_sparse: bool,
}

impl Room {
    /// The shared memory for a block of a tile of so many `rows`.
    pub const fn stage_bytes(self, rows: u32) -> u32 {
        (rows + self.has_spare_panel as u32 * Planes::PANEL_ROWS) * self.row_bytes
    }

    /// Whether the stages hold a weight with these `planes`, whose second half starts at this row if it is `stacked`.
    pub fn holds(self, planes: Planes, stacked: Option<u32>) -> bool {
        let is_in_panels = stacked.is_none_or(|row| row.is_multiple_of(Planes::PANEL_ROWS));
        planes.row_bytes() <= self.row_bytes && (is_in_panels || self.has_spare_panel)
    }
}

/// The packed weights that a kernel takes, as a type.
pub trait Packing: Copy + 'static {
    /// The room that its stages have.
    const ROOM: Room;

    /// The planes of the weight that the running kernel was loaded for.
    #[inline(always)]
    fn planes() -> Planes {
        Encoding::loaded().planes()
    }
}

/// Every quantised weight.
#[derive(Clone, Copy, Debug)]
pub struct AnyCodes;

/// The common weights of 4 bits, whose smaller stages leave room for a larger tile.
#[derive(Clone, Copy, Debug)]
pub struct NarrowCodes;

/// 2:4 sparse weights with elements as wide as `T`.
#[derive(Clone, Copy, Debug)]
pub struct TwoOfFour<T>(PhantomData<T>);

impl Packing for AnyCodes {
    const ROOM: Room =
        Room { row_bytes: 2 * Planes::FIRST + 40, has_spare_panel: true, is_sparse: false };
}

impl Packing for NarrowCodes {
    const ROOM: Room =
        Room { row_bytes: Planes::FIRST + 12, has_spare_panel: false, is_sparse: false };
}

impl<T: Element> Packing for TwoOfFour<T> {
    const ROOM: Room = Room {
        row_bytes: Planes::sparse(T::BITS).row_bytes(),
        has_spare_panel: true,
        is_sparse: true,
    };

    #[inline(always)]
    fn planes() -> Planes {
        Planes::sparse(T::BITS)
    }
}
