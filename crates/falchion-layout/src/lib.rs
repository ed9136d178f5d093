//! Layouts: maps from coordinates to offsets.
#![no_std]

mod algebra;
mod attempt;
mod matrix_order;

#[doc(hidden)]
pub use algebra::macro_leaf;
pub use algebra::{Layout, LayoutError, Leaf, Swizzle, SwizzledLayout, expect};
pub use matrix_order::Matrix;
