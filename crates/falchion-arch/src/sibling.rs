//! Products whose input types are chosen when the kernel is loaded.
//!
//! [Siblings](falchion_core::ElementType::sibling) are as wide as each other and have the same
//! accumulators, so the code of two such kernels differs only in the name of one instruction.

use core::marker::PhantomData;

crate::constants! {
    /// Whether A, and whether B, of an [`OrSibling`] instruction hold the sibling of their type.
    ///
    /// Only 8-bit types can be mixed. With the others, B has the type of A.
    pub const SIBLING_INPUTS: [bool; 2] = [[false, false], [true, false], [false, true], [true, true]];
}

/// The instruction `I` for `f16`, `e4m3`, `i8` or `s4`, or the one for `bf16`, `e5m2`, `u8` or `u4` where
/// [`SIBLING_INPUTS`] says so.
#[derive(Clone, Copy, Debug)]
pub struct OrSibling<I>(PhantomData<I>);
