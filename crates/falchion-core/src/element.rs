//! The types that tensors hold.

use crate::array::Packing;
use crate::encoding::Encoded;
use crate::math::Arithmetic;
use crate::{Complex, ElementType, Float};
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

/// An element that is not complex: a [`Float`] or an integer. The trait is sealed.
///
/// Every real type [converts](crate::ConvertFrom) to every other, and exactly to `f64`.
pub trait Real: Element + PartialOrd + Encoded {}

/// A complex number whose parts are each an `f32`.
#[allow(non_camel_case_types)]
pub type c32 = Complex<f32>;

/// A complex number whose parts are each an `f64`.
#[allow(non_camel_case_types)]
pub type c64 = Complex<f64>;

macro_rules! element {
    (@ Float, $type:ty) => {
        impl Real for $type {}
        impl Float for $type {}
    };
    (@ Integer, $type:ty) => {
        impl Real for $type {}
    };
    (@ Complex, $type:ty) => {};
    ($variant:ident, $type:ty, $class:ident, $($rest:tt)*) => {
        impl Element for $type {
            const TYPE: ElementType = ElementType::$variant;
        }

        element!(@ $class, $type);
    };
}

crate::for_each_element!(element);
