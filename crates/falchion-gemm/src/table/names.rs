//! Short names for the orders and the outputs in a family's rule.

#![expect(non_camel_case_types)]

use falchion_core::{bf16, c32, c64, f16};
use falchion_epilogue::format::{Fixed, Siblings};
use falchion_epilogue::{GatedLayer, LinearBias, LinearCombination, LinearLayer};
use falchion_layout::{ColumnMajor, RowMajor};
use falchion_threadblock::tile_iterator::AnyOrder;

/// The orders of A and B.
pub trait Orders {
    type A;
    type B;
}

impl<A, B> Orders for (A, B) {
    type A = A;
    type B = B;
}

// BLAS's letters: `t` is row-major, and `n` is column-major.
pub type tn = (RowMajor, ColumnMajor);
pub type tt = (RowMajor, RowMajor);
pub type nn = (ColumnMajor, ColumnMajor);
pub type nt = (ColumnMajor, RowMajor);

/// All four orders, and those two in which A is row-major.
pub type any = Turning<true, true>;
pub type t_any = Turning<false, true>;

/// For A and for B, [`AnyOrder`] if it can turn, and otherwise K contiguous.
pub struct Turning<const A: bool, const B: bool>;

impl Orders for Turning<false, false> {
    type A = RowMajor;
    type B = ColumnMajor;
}

impl Orders for Turning<false, true> {
    type A = RowMajor;
    type B = AnyOrder;
}

impl Orders for Turning<true, false> {
    type A = AnyOrder;
    type B = ColumnMajor;
}

impl Orders for Turning<true, true> {
    type A = AnyOrder;
    type B = AnyOrder;
}

/// The elements of D, or two types that they can be.
pub trait Output {
    type Element;
    type Format;
}

/// `f16` or `bf16`.
pub enum Half {}
/// `i8` or `u8`.
pub enum Byte {}

macro_rules! outputs {
    ($($name:ty: $element:ty, $format:ty;)*) => {$(
        impl Output for $name {
            type Element = $element;
            type Format = $format;
        }
    )*};
}

outputs! {
    Half: f16, Siblings;
    Byte: i8, Siblings;
    f16: f16, Fixed;
    bf16: bf16, Fixed;
    f32: f32, Fixed;
    f64: f64, Fixed;
    i32: i32, Fixed;
    c32: c32, Fixed;
    c64: c64, Fixed;
}

/// α·A·B + β·C.
pub type Linear<D, Sum> = LinearCombination<<D as Output>::Element, Sum, <D as Output>::Format>;
/// A linear combination with a bias, for a D that is of its accumulators' type.
pub type Biased<D, Sum> = <(D, Sum) as Same>::Biased;

/// A type of D, paired with itself.
pub trait Same {
    type Biased;
}

impl<T: falchion_epilogue::Scaled> Same for (T, T) {
    type Biased = LinearBias<T>;
}

/// A linear combination with a bias, scales, an activation and a clamp, each of which a run may leave out. With `f32`
/// accumulators, its entry also serves as that of [`Linear`].
pub type Layer<D, Sum> = LinearLayer<<D as Output>::Element, Sum, false, <D as Output>::Format>;
/// The options of [`Layer`], for pairs of a gate and an up value.
pub type Gated<D, Sum> = GatedLayer<<D as Output>::Element, Sum, <D as Output>::Format>;
