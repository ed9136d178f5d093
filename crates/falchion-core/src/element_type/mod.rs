//! The element types as run-time values.

mod dispatch;
mod facts;
mod table;
#[cfg(not(target_arch = "nvptx64"))]
mod values;

use core::{fmt, str::FromStr};

use self::ElementType::*;
use self::Sign::{Signed, Unsigned};
use crate::Element;
use crate::float_format::{FloatFormat, ieee, without_infinity};

/// What kind of number an element is.
#[derive(Clone, Copy)]
enum Class {
    Float(FloatFormat),
    Integer(Sign),
    /// Holds the type of the real and the imaginary part.
    Complex(ElementType),
}

#[derive(Clone, Copy)]
enum Sign {
    Signed,
    Unsigned,
}

/// The columns of the table that a row may leave out.
struct Columns {
    sibling: Option<ElementType>,
    output: Option<ElementType>,
    numpy: Option<&'static str>,
    safetensors: Option<&'static str>,
    dlpack: Option<u8>,
}

impl Columns {
    const NONE: Self =
        Self { sibling: None, output: None, numpy: None, safetensors: None, dlpack: None };
}

macro_rules! declare {
    ($(
        $(#[$doc:meta])* $variant:ident($type:ty) = $name:literal, $bits:literal bits,
        $class:ident($parameter:expr), scalar $scalar:ty, { $($column:ident: $value:expr),* }
    )*) => {
        /// Names an [`Element`] type at run time. [`with_element!`](crate::with_element) leads back to
        /// the type.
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
            pub const ALL: &[Self] = &[$($variant),*];

            /// The bits that one element takes in memory.
            pub const fn bits(self) -> u32 {
                match self {
                    $($variant => $bits,)*
                }
            }

            /// The name that `Display` prints and `FromStr` reads.
            pub const fn name(self) -> &'static str {
                match self {
                    $($variant => $name,)*
                }
            }

            /// The type of α and β, in which a GEMM computes a D of this type before rounding it.
            pub const fn scalar(self) -> Self {
                match self {
                    $($variant => <$scalar>::TYPE,)*
                }
            }

            #[inline(always)]
            const fn class(self) -> Class {
                match self {
                    $($variant => const { Class::$class($parameter) },)*
                }
            }

            #[allow(clippy::needless_update, reason = "only some rows have every column")]
            const fn columns(self) -> Columns {
                match self {
                    $($variant => Columns { $($column: Some($value),)* ..Columns::NONE },)*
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

crate::element_types!([declare]);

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
