//! The shape of an operand's tile, written out.

use core::marker::PhantomData;

use falchion_arch::wgmma::Major;
use falchion_core::Element;

use crate::OperandTile;

/// The [`OperandTile`] of `MN` by `K` elements of `T`, in the order `Order`.
///
/// ```
/// use falchion_arch::wgmma::MnMajor;
/// use falchion_core::bf16;
/// use falchion_warp::{OperandTile, Tile};
///
/// // 64 rows of a row-major B that is 128 wide.
/// assert_eq!(Tile::<bf16, MnMajor, 128, 64>::EXTENT.contiguous, 128);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tile<T, Order, const MN: usize, const K: usize>(PhantomData<(T, Order)>);

impl<T: Element, Order: Major, const MN: usize, const K: usize> OperandTile
    for Tile<T, Order, MN, K>
{
    type Element = T;
    type Major = Order;

    const MN: u32 = MN as u32;
    const K: u32 = K as u32;
}
