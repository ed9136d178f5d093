//! The element types as run-time values.

use core::{fmt, str::FromStr};

macro_rules! element_types {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $bits:literal;)*) => {
        /// Names an [`Element`](crate::Element) type at run time.
        ///
        /// ```
        /// use falchion_core::ElementType;
        ///
        /// let parsed: ElementType = "e4m3".parse()?;
        /// assert_eq!((parsed.bits(), parsed.name()), (8, "e4m3"));
        /// assert_eq!((ElementType::S4.unit_bytes(), ElementType::S4.unit_elements()), (1, 2));
        /// # Ok::<(), falchion_core::ParseElementTypeError>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $($(#[$doc])* $variant,)*
        }

        impl ElementType {
            /// Every element type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The bits that one element takes in memory.
            pub const fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }

            /// The name that `Display` prints and `FromStr` reads.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        /// The text names no [`ElementType`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
        #[error("unknown element type; the types are:{}", concat!($(" ", $name),*))]
        #[non_exhaustive]
        pub struct ParseElementTypeError;
    };
}

element_types! {
    /// IEEE 754 binary16.
    F16 = "f16", 16;
    /// The upper half of an `f32`.
    Bf16 = "bf16", 16;
    /// The upper 19 bits of an `f32`, stored in 32.
    Tf32 = "tf32", 32;
    /// IEEE 754 binary32.
    F32 = "f32", 32;
    /// IEEE 754 binary64.
    F64 = "f64", 64;
    /// An 8-bit float with 4 exponent bits and no infinity.
    E4m3 = "e4m3", 8;
    /// An 8-bit float with 5 exponent bits.
    E5m2 = "e5m2", 8;
    /// One bit.
    B1 = "b1", 1;
    /// A signed 4-bit integer.
    S4 = "s4", 4;
    /// An unsigned 4-bit integer.
    U4 = "u4", 4;
    /// `i8`.
    S8 = "s8", 8;
    /// `u8`.
    U8 = "u8", 8;
    /// `i16`.
    S16 = "s16", 16;
    /// `u16`.
    U16 = "u16", 16;
    /// `i32`.
    S32 = "s32", 32;
    /// `u32`.
    U32 = "u32", 32;
    /// A complex number whose parts are each an `f32`.
    C32 = "c32", 64;
    /// A complex number whose parts are each an `f64`.
    C64 = "c64", 128;
}

impl ElementType {
    /// The bytes in a *stored unit*, which is an element, or a byte of those that are smaller.
    pub const fn unit_bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// The elements in a [stored unit](Self::unit_bytes).
    pub const fn unit_elements(self) -> usize {
        8u32.div_ceil(self.bits()) as usize
    }

    /// The other type of this width that tensor cores add up in the same accumulators, if there is one.
    pub const fn sibling(self) -> Option<Self> {
        match self {
            Self::F16 => Some(Self::Bf16),
            Self::Bf16 => Some(Self::F16),
            Self::E4m3 => Some(Self::E5m2),
            Self::E5m2 => Some(Self::E4m3),
            Self::S8 => Some(Self::U8),
            Self::U8 => Some(Self::S8),
            Self::S4 => Some(Self::U4),
            Self::U4 => Some(Self::S4),
            _ => None,
        }
    }

    /// Whether it has a real and an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for ElementType {
    type Err = ParseElementTypeError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL.iter().copied().find(|known| known.name() == name).ok_or(ParseElementTypeError)
    }
}
