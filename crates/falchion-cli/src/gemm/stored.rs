//! How a file stores an array.

use std::fmt;

use anyhow::{Result, ensure};
use falchion_core::{Float, bf16, e4m3, e5m2, f16};

/// What a file's header says about one array.
pub struct StoredArray {
    pub shape: Vec<u64>,
    pub stored_type: StoredType,
    pub is_big_endian: bool,
    pub is_column_major: bool,
    /// Where in the file the elements start. They are all there.
    pub offset: u64,
}

impl StoredArray {
    /// The value of one element's bytes. Rounding it to a narrower type rounds the element just once.
    #[inline]
    pub fn decode(&self, element: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bytes = element.iter();
        let bits = if self.is_big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };
        self.stored_type.decode(bits)
    }
}

/// A type of real number in a file. Integers come with their size in bytes, which is 1 to 8.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoredType {
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
    Bool,
    Signed(usize),
    Unsigned(usize),
}

impl StoredType {
    pub fn bytes(self) -> usize {
        match self {
            Self::E4m3 | Self::E5m2 | Self::Bool => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
        }
    }

    #[inline]
    fn decode(self, bits: u64) -> f64 {
        match self {
            Self::E4m3 => Float::to_f64(e4m3::from_bits(bits as u8)),
            Self::E5m2 => Float::to_f64(e5m2::from_bits(bits as u8)),
            Self::F16 => Float::to_f64(f16::from_bits(bits as u16)),
            Self::Bf16 => Float::to_f64(bf16::from_bits(bits as u16)),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::Bool => (bits != 0).into(),
            Self::Unsigned(_) => round_to_odd(bits),
            Self::Signed(bytes) => {
                let unused = 64 - 8 * bytes;
                let value = (bits << unused).cast_signed() >> unused;
                round_to_odd(value.unsigned_abs()).copysign(value as f64)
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
