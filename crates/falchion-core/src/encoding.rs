//! How each real type's bits stand for its values. The generic conversions and arithmetic go by this.

use crate::{ElementType, FloatFormat, Real};

/// The meaning of a type's code.
#[derive(Clone, Copy)]
pub enum Encoding {
    Float(FloatFormat),
    Integer { min: i64, max: i64 },
}

/// A real type as a code of up to 64 bits.
pub trait Encoded: Copy {
    const ENCODING: Encoding;

    /// A float's bits, or an integer extended to 64 bits.
    fn to_code(self) -> u64;

    /// Ignores the bits that the type has no room for.
    fn from_code(code: u64) -> Self;
}

impl Encoding {
    const fn of(element: ElementType) -> Self {
        match (element.float_format(), element.integer_range()) {
            (Some(format), _) => Self::Float(format),
            (_, Some([min, max])) => Self::Integer { min, max },
            _ => panic!("a complex number has no code"),
        }
    }
}

/// The low bits that a float has in memory beyond its sign, exponent and fraction.
const fn padding(element: ElementType) -> u32 {
    let format = element.float_format().expect("the type is a float");
    element.bits() - 1 - format.exponent_bits - format.fraction_bits
}

macro_rules! encoded {
    ($variant:ident, $type:ty, Float, $($rest:tt)*) => {
        encoded!(@ $variant, $type,
            |value| value.to_bits() as u64 >> const { padding(ElementType::$variant) },
            |code| Self::from_bits((code << const { padding(ElementType::$variant) }) as _)
        );
    };
    ($variant:ident, $type:ty, Integer, $(1)? $(4)?, $scalar:ty) => {
        encoded!(@ $variant, $type, |value| value.get() as u64, |code| Self::from_bits(code as u8));
    };
    ($variant:ident, $type:ty, Integer, $($rest:tt)*) => {
        encoded!(@ $variant, $type, |value| value as u64, |code| code as Self);
    };
    ($variant:ident, $type:ty, Complex, $($rest:tt)*) => {};
    (@ $variant:ident, $type:ty, |$value:ident| $to_code:expr, |$code:ident| $from_code:expr) => {
        impl Encoded for $type {
            const ENCODING: Encoding = Encoding::of(ElementType::$variant);

            #[inline(always)]
            fn to_code(self) -> u64 {
                let $value = self;
                $to_code
            }

            #[inline(always)]
            fn from_code($code: u64) -> Self {
                $from_code
            }
        }
    };
}

crate::for_each_element!(encoded);

/// The two halves of a register that holds a pair of 8-bit or 16-bit codes, the first one low.
#[inline(always)]
pub fn unpack_pair<T: Real>(packed: u32) -> [T; 2] {
    [T::from_code(packed.into()), T::from_code((packed >> T::BITS.min(16)).into())]
}

/// The inverse of [`unpack_pair`], for floats.
#[inline(always)]
pub fn pack_pair<T: Real>([low, high]: [T; 2]) -> u32 {
    low.to_code() as u32 | (high.to_code() as u32) << T::BITS.min(16)
}

/// `value` under another name, where a match on `TYPE` has shown that `S` is `T`.
#[inline(always)]
pub fn retype<S: Encoded, T: Encoded>(value: S) -> T {
    T::from_code(value.to_code())
}
