//! Integers of less than a byte.

use core::fmt;

macro_rules! narrow_integer {
    ($(#[$doc:meta])* $name:ident($byte:ty), $bits:literal bits) => {
        $(#[$doc])*
        ///
        /// A number by itself takes a byte; an [`Array`](crate::Array) packs it.
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        #[allow(non_camel_case_types)]
        pub struct $name($byte);

        impl $name {
            const SPARE_BITS: u32 = 8 - $bits;

            /// The smallest value.
            pub const MIN: Self = Self(<$byte>::MIN >> Self::SPARE_BITS);
            /// The largest value.
            pub const MAX: Self = Self(<$byte>::MAX >> Self::SPARE_BITS);

            /// The number `value`, or `None` if it is out of range.
            #[inline(always)]
            pub const fn new(value: $byte) -> Option<Self> {
                let wrapped = Self::from_bits(value as u8);
                if wrapped.0 == value { Some(wrapped) } else { None }
            }

            /// The value.
            #[inline(always)]
            pub const fn get(self) -> $byte {
                self.0
            }

            /// The number in the low bits of `bits`. The other bits are ignored.
            #[inline(always)]
            pub const fn from_bits(bits: u8) -> Self {
                Self((bits << Self::SPARE_BITS) as $byte >> Self::SPARE_BITS)
            }

            /// The number's bits, with zeros above them.
            #[inline(always)]
            pub const fn to_bits(self) -> u8 {
                self.0 as u8 & (u8::MAX >> Self::SPARE_BITS)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, formatter)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, formatter)
            }
        }
    };
}

narrow_integer! {
    /// A two's-complement integer from −8 to 7.
    s4(i8), 4 bits
}

narrow_integer! {
    /// An integer from 0 to 15.
    u4(u8), 4 bits
}

narrow_integer! {
    /// The integer 0 or 1. Its wrapping sum is XOR and its product is AND.
    b1(u8), 1 bits
}

impl From<bool> for b1 {
    #[inline(always)]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}
