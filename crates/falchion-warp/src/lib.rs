//! Matrix products of warps and warpgroups, described by layouts.
//!
//! An [atom](MmaAtom) is one instruction: its shape, and which thread holds which element. A
//! [`TiledMma`] repeats it over a taller tile. A [`Product`] runs it on operands in shared memory,
//! and becomes an [`Accumulator`] when it has finished.

#![no_std]

mod accumulator;
mod atom;
mod operand;
mod product;
mod swizzled_tile;

pub use accumulator::{Accumulator, Repeated, TiledMma};
pub use atom::{MmaAtom, Wgmma};
pub use operand::{OperandTile, SharedOperand};
pub use product::Product;
pub use swizzled_tile::SwizzledTile;
