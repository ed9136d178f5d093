//! Matrix products of warps and warpgroups, described by layouts.
//!
//! An *atom* is one instruction. A [`TiledMma`] repeats it over a tile and says which thread holds
//! which element. Whatever computed it, a finished product is an [`Accumulator`].
//!
//! | Product | Atoms | Operands |
//! |---|---|---|
//! | [`Simt`] | [`ThreadAtom`](falchion_thread::ThreadAtom): FMA and dot products | Loaded from a [`Multiplicand`] |
//! | [`TensorOp`] | [`WarpAtom`]: `mma.sync` | Loaded from a [`Multiplicand`] |
//! | [`Repeated`] | [`Wgmma`] | A [`Product`] reads each [`SharedOperand`] in the background. A may also be a [`RegisterTile`] |

#![no_std]

mod accumulator;
mod operand;
mod synchronous;
mod warpgroup;

pub use accumulator::{Accumulator, RegisterUse, TiledMma};
pub use falchion_arch::sibling::OrSibling;
pub use operand::{OperandTile, TurnedTile};
#[doc(hidden)]
pub use synchronous::rules::{layout_of, validate_operands};
pub use synchronous::{
    CONJUGATED, ComplexMma, HopperTf32, Multiplicand, MultiplicandLayout, Simt, TensorOp, WarpAtom,
    WarpMma,
};
pub use warpgroup::{
    GroupedProduct, Overlapped, Product, PromotedProduct, RegisterTile, Repeated, SharedOperand,
    SwizzledTile, Tile, WarpgroupAtom, WarpgroupMma, Wgmma,
};
pub use {
    falchion_arch as arch, falchion_core as numbers, falchion_layout as layout,
    falchion_thread as thread,
};

mod sealed {
    pub trait Sealed {}
}
