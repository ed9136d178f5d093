//! The types that tensors hold.

use crate::array::Packing;
use crate::encoding::Encoded;
use crate::math::Arithmetic;
use crate::{Complex, ElementType, b1, bf16, e4m3, e5m2, f16, s4, tf32, u4};
use core::fmt::Debug;

/// A type that tensors hold. The trait is sealed.
///
/// The default value is zero. The types of a byte or more are also [`bytemuck::Pod`].
pub trait Element:
    Copy + Default + PartialEq + Debug + Send + Sync + 'static + Packing + Arithmetic
{
    /// This type as a run-time value.
    const TYPE: ElementType;
    /// The bits that one element takes in memory.
    const BITS: u32 = Self::TYPE.bits();
}

/// An element that is not complex: a [`Float`](crate::Float) or an integer. The trait is sealed.
///
/// Every real type [converts](crate::ConvertFrom) to every other, and exactly to `f64`.
pub trait Real: Element + PartialOrd + Encoded {}

/// A complex number whose parts are each an `f32`.
#[allow(non_camel_case_types)]
pub type c32 = Complex<f32>;

/// A complex number whose parts are each an `f64`.
#[allow(non_camel_case_types)]
pub type c64 = Complex<f64>;

macro_rules! reals {
    ($($type:ty => $variant:ident),*) => {$(
        impl Element for $type {
            const TYPE: ElementType = ElementType::$variant;
        }

        impl Real for $type {}
    )*};
}

reals!(f16 => F16, bf16 => Bf16, tf32 => Tf32, f32 => F32, f64 => F64, e4m3 => E4m3, e5m2 => E5m2);
reals!(b1 => B1, s4 => S4, u4 => U4);
reals!(i8 => S8, u8 => U8, i16 => S16, u16 => U16, i32 => S32, u32 => U32);

impl Element for c32 {
    const TYPE: ElementType = ElementType::C32;
}

impl Element for c64 {
    const TYPE: ElementType = ElementType::C64;
}
