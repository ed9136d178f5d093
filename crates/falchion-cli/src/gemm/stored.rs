//! How a file stores an array.

use std::fmt;

use anyhow::{Result, ensure};
use falchion_core::{ElementType, Float, bf16, c64, e4m3, e5m2, f16};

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
        let is_final = matches!(target, ElementType::F64 | ElementType::C64);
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
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
    ComplexF16,
    ComplexBf16,
    C32,
    C64,
    Bool,
    Signed(usize),
    Unsigned(usize),
}

impl StoredType {
    pub fn bytes(self) -> usize {
        match self {
            Self::E4m3 | Self::E5m2 | Self::Bool => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::ComplexF16 | Self::ComplexBf16 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF16 | Self::ComplexBf16 | Self::C32 | Self::C64)
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Self::Bool | Self::Signed(_) | Self::Unsigned(_))
    }

    /// Whether `target` has every value of this type.
    pub fn fits(self, target: ElementType) -> bool {
        use ElementType::*;
        let is_wide = matches!(target, F64 | C64);
        let holds_f32 = is_wide || matches!(target, F32 | C32);
        let holds_bytes = holds_f32 || matches!(target, F16 | Bf16);
        match self {
            Self::Bool => true,
            Self::E4m3 => holds_bytes || target == E4m3,
            Self::E5m2 => holds_bytes || target == E5m2,
            Self::Signed(1) => holds_bytes || target == S8,
            Self::Unsigned(1) => holds_bytes || target == U8,
            Self::F16 => holds_f32 || target == F16,
            Self::Bf16 => holds_f32 || target == Bf16,
            Self::F32 | Self::Signed(2) | Self::Unsigned(2) => holds_f32,
            Self::F64 | Self::Signed(..=4) | Self::Unsigned(..=4) => is_wide,
            Self::ComplexF16 | Self::ComplexBf16 | Self::C32 => matches!(target, C32 | C64),
            Self::C64 => target == C64,
            Self::Signed(_) | Self::Unsigned(_) => false,
        }
    }

    /// A real number, or a part of a complex one. It `is_final` if no other rounding follows.
    #[inline]
    fn decode(self, bits: u64, is_final: bool) -> f64 {
        let whole = |value: u64| if is_final { value as f64 } else { round_to_odd(value) };
        match self {
            Self::E4m3 => Float::to_f64(e4m3::from_bits(bits as u8)),
            Self::E5m2 => Float::to_f64(e5m2::from_bits(bits as u8)),
            Self::F16 | Self::ComplexF16 => Float::to_f64(f16::from_bits(bits as u16)),
            Self::Bf16 | Self::ComplexBf16 => Float::to_f64(bf16::from_bits(bits as u16)),
            Self::F32 | Self::C32 => f32::from_bits(bits as u32).into(),
            Self::F64 | Self::C64 => f64::from_bits(bits),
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
            Self::E4m3 => f.write_str("e4m3"),
            Self::E5m2 => f.write_str("e5m2"),
            Self::F16 => f.write_str("f16"),
            Self::Bf16 => f.write_str("bf16"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::ComplexF16 => f.write_str("complex32"),
            Self::ComplexBf16 => f.write_str("bcomplex32"),
            Self::C32 => f.write_str("complex64"),
            Self::C64 => f.write_str("complex128"),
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
