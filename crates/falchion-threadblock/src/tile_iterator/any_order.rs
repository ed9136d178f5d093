//! An operand's order as a load-time constant.

falchion_arch::constants! {
    /// Whether an A in [`AnyOrder`] has M contiguous.
    pub const A_IS_COLUMN_MAJOR: bool = [false, true];
    /// Whether a B in [`AnyOrder`] has N contiguous.
    pub const B_IS_ROW_MAJOR: bool = [false, true];
}

/// The order with K contiguous, unless [`A_IS_COLUMN_MAJOR`] or [`B_IS_ROW_MAJOR`] says otherwise.
///
/// The product must be able to read the tile in both orders. For `wgmma` that takes 16-bit elements, and an M or N
/// that is a multiple of 64.
#[derive(Clone, Copy, Debug)]
pub enum AnyOrder {}
