//! The types that tensors hold.

use crate::{ElementType, bf16, f16};
use core::fmt::Debug;

pub trait Sealed {}

/// A type that tensors hold. The trait is sealed.
pub trait Element: Sealed + Copy + Default + PartialEq + Debug + Send + Sync + 'static {
    /// This type as a run-time value.
    const TYPE: ElementType;
    /// The bits that one element takes in memory.
    const BITS: u32 = Self::TYPE.bits();
}

macro_rules! elements {
    ($($type:ty => $variant:ident),*) => {$(
        impl Sealed for $type {}
        impl Element for $type {
            const TYPE: ElementType = ElementType::$variant;
        }
    )*};
}
elements!(f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64, i8 => S8, u8 => U8, i16 => S16, u16 => U16, i32 => S32, u32 => U32);
