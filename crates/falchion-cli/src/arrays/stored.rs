//! How a file stores an array.

use std::fmt;

use anyhow::{Result, ensure};
use falchion_core::{ElementType, c64};

/// What a file's header says about one array.
pub struct StoredArray {
    pub shape: Vec<u64>,
    pub stored_type: StoredType,
    pub is_big_endian: bool,
    pub is_column_major: bool,
    /// Where in the file, or in the archive's member, the elements start. They are all there.
    pub offset: u64,
}

impl StoredArray {
    /// The value of one element's bytes, such that rounding it to `target` rounds the element once.
    #[inline]
    pub fn decode(&self, element: &[u8], target: ElementType) -> c64 {
        let is_final = target.part() == ElementType::F64;
        let part = |bytes: &[u8]| {
            let (append, bytes) =
                (|bits: u64, &byte: &u8| bits << 8 | u64::from(byte), bytes.iter());
            let bits =
                if self.is_big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };
            self.stored_type.decode(bits, is_final)
        };
        if self.stored_type.is_complex() {
            let (real, imaginary) = element.split_at(element.len() / 2);
            c64::new(part(real), part(imaginary))
        } else {
            part(element).into()
        }
    }

    /// The subscripts of the file's element number `index`, such as `(4, 0, 1)`.
    pub fn position(&self, index: usize) -> String {
        let subscripts = self.shape.iter().enumerate().map(|(axis, length)| {
            let faster =
                if self.is_column_major { &self.shape[..axis] } else { &self.shape[axis + 1..] };
            (index as u64 / faster.iter().product::<u64>() % length).to_string()
        });
        format!("({})", Vec::from_iter(subscripts).join(", "))
    }
}

/// A type of number in a file. Integers come with their size in bytes, which is 1 to 8.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoredType {
    Float(ElementType),
    /// Holds the type of each part, which may be one that no complex element has.
    Complex(ElementType),
    Bool,
    Signed(usize),
    Unsigned(usize),
}

impl StoredType {
    /// How a file stores an `element` of a byte or more.
    pub fn of(element: ElementType) -> Self {
        match element {
            _ if element.is_float() => Self::Float(element),
            _ if element.is_complex() => Self::Complex(element.part()),
            _ if element.is_signed() => Self::Signed(element.unit_bytes()),
            _ => Self::Unsigned(element.unit_bytes()),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Float(float) => float.unit_bytes(),
            Self::Complex(part) => 2 * part.unit_bytes(),
            Self::Bool => 1,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::Complex(_))
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Self::Bool | Self::Signed(_) | Self::Unsigned(_))
    }

    /// Whether `target` has every value of this type.
    pub fn fits(self, target: ElementType) -> bool {
        match self {
            Self::Float(float) => target.holds(float),
            Self::Complex(part) => target.is_complex() && target.holds(part),
            Self::Bool => true,
            Self::Signed(bytes) | Self::Unsigned(bytes) => {
                ElementType::ALL.iter().any(|&integer| {
                    integer.is_integer()
                        && integer.is_signed() == matches!(self, Self::Signed(_))
                        && integer.bits() as usize >= 8 * bytes
                        && target.holds(integer)
                })
            }
        }
    }

    /// A real number, or a part of a complex one. It `is_final` if no other rounding follows.
    #[inline]
    fn decode(self, bits: u64, is_final: bool) -> f64 {
        let whole = |value: u64| if is_final { value as f64 } else { round_to_odd(value) };
        match self {
            Self::Float(float) | Self::Complex(float) => {
                float.decode(&bits.to_le_bytes()[..float.unit_bytes()]).re
            }
            Self::Bool => (bits != 0).into(),
            Self::Unsigned(_) => whole(bits),
            Self::Signed(bytes) => {
                let unused = 64 - 8 * bytes;
                let value = (bits << unused).cast_signed() >> unused;
                whole(value.unsigned_abs()).copysign(value as f64)
            }
        }
    }
}

/// Drops the bits that an `f64` cannot hold, but remembers in the last one kept whether any was set.
fn round_to_odd(value: u64) -> f64 {
    let dropped = (u64::BITS - value.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let is_inexact = value.trailing_zeros() < dropped;
    (((value >> dropped) | u64::from(is_inexact)) << dropped) as f64
}

impl fmt::Display for StoredType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(float) => write!(f, "{float}"),
            Self::Complex(ElementType::Bf16) => f.write_str("bcomplex32"),
            Self::Complex(part) => write!(f, "complex{}", 2 * part.bits()),
            Self::Bool => f.write_str("bool"),
            Self::Signed(bytes) => write!(f, "int{}", 8 * bytes),
            Self::Unsigned(bytes) => write!(f, "uint{}", 8 * bytes),
        }
    }
}

/// Refuses a file of `has` bytes that should have `length` more after `offset`.
pub fn require_bytes(has: u64, offset: u64, length: u64) -> Result<()> {
    let needs = u128::from(offset) + u128::from(length);
    ensure!(u128::from(has) >= needs, "the file is cut off: it has {has} bytes and needs {needs}");
    Ok(())
}
