//! The floating-point types that only tensor cores have.

use crate::Float;
use bytemuck::{Pod, Zeroable};
use core::{cmp::Ordering, fmt};

macro_rules! narrow_float {
    ($(#[$doc:meta])* $name:ident($bits:ty), max: $max:literal) => {
        $(#[$doc])*
        ///
        /// A number compares and prints as its value does. [`Float`] converts it.
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        #[allow(non_camel_case_types)]
        pub struct $name($bits);

        impl $name {
            /// The largest finite value.
            pub const MAX: Self = Self($max);

            /// The number that has these bits in memory.
            #[inline(always)]
            pub const fn from_bits(bits: $bits) -> Self {
                Self(bits)
            }

            /// The number's bits in memory.
            #[inline(always)]
            pub const fn to_bits(self) -> $bits {
                self.0
            }
        }

        impl PartialEq for $name {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            #[inline(always)]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), formatter)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), formatter)
            }
        }
    };
}

narrow_float! {
    /// TensorFloat-32: an `f32` with 10 fraction bits.
    ///
    /// The low 13 of its 32 bits are padding. Conversions clear them and readers ignore them, so
    /// taking an `f32`'s bits as a `tf32` truncates it.
    tf32(u32), max: 0x7f7f_e000
}

narrow_float! {
    /// An 8-bit float with 4 exponent and 3 fraction bits. It reaches ±448, and has NaN but no infinity.
    e4m3(u8), max: 0x7e
}

narrow_float! {
    /// An 8-bit float with 5 exponent and 2 fraction bits: the upper byte of an `f16`. It reaches ±57,344.
    e5m2(u8), max: 0x7b
}
