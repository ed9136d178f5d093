//! How each real type's bits stand for its values. Everything generic is driven by this table.

use crate::{Real, b1, bf16, e4m3, e5m2, f16, s4, tf32, u4};

/// A binary floating-point format: a sign, a biased exponent and a fraction, with subnormals.
#[derive(Clone, Copy)]
pub struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    /// Without infinity, the top exponent holds ordinary numbers and the one NaN.
    pub has_infinity: bool,
}

impl Format {
    pub const F64: Self = Self::ieee(11, 52);
    pub const F32: Self = Self::ieee(8, 23);

    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self { exponent_bits, fraction_bits, has_infinity: true }
    }

    #[inline(always)]
    pub const fn bias(self) -> u32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    #[inline(always)]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The NaN that the hardware makes, which is also the mask of all bits but the sign.
    #[inline(always)]
    pub const fn nan(self) -> u64 {
        self.sign_bit() - 1
    }

    /// The code after the largest finite number: infinity, or NaN in a format without it.
    #[inline(always)]
    pub const fn overflow(self) -> u64 {
        if self.has_infinity { self.sign_bit() - (1 << self.fraction_bits) } else { self.nan() }
    }

    /// The largest finite number.
    #[inline(always)]
    pub const fn max(self) -> f64 {
        let rebias = ((Self::F64.bias() - self.bias()) as u64) << self.fraction_bits;
        f64::from_bits((self.overflow() - 1 + rebias) << (52 - self.fraction_bits))
    }
}

/// The meaning of a type's code.
#[derive(Clone, Copy)]
pub enum Encoding {
    Float(Format),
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

macro_rules! floats {
    ($($type:ident: $format:expr, $padding:literal;)*) => {$(
        impl Encoded for $type {
            const ENCODING: Encoding = Encoding::Float($format);

            #[inline(always)]
            fn to_code(self) -> u64 {
                self.to_bits() as u64 >> $padding
            }

            #[inline(always)]
            fn from_code(code: u64) -> Self {
                Self::from_bits((code << $padding) as _)
            }
        }
    )*};
}

floats! {
    f64: Format::F64, 0;
    f32: Format::F32, 0;
    tf32: Format::ieee(8, 10), 13;
    bf16: Format::ieee(8, 7), 0;
    f16: Format::ieee(5, 10), 0;
    e5m2: Format::ieee(5, 2), 0;
    e4m3: Format { exponent_bits: 4, fraction_bits: 3, has_infinity: false }, 0;
}

macro_rules! integers {
    ($($type:ident),*: |$value:ident| $get:expr, |$code:ident| $make:expr) => {$(
        impl Encoded for $type {
            const ENCODING: Encoding = Encoding::Integer {
                min: { let $value = Self::MIN; $get as i64 },
                max: { let $value = Self::MAX; $get as i64 },
            };

            #[inline(always)]
            fn to_code(self) -> u64 {
                let $value = self;
                $get as u64
            }

            #[inline(always)]
            fn from_code($code: u64) -> Self {
                $make
            }
        }
    )*};
}

integers!(i8, u8, i16, u16, i32, u32: |value| value, |code| code as Self);
integers!(b1, s4, u4: |value| value.get(), |code| Self::from_bits(code as u8));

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
