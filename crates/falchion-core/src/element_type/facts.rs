//! What the table of element types says about each, and what follows from that.

use super::{Class, ElementType, Sign};
use crate::FloatFormat;

impl ElementType {
    /// The bytes in a *stored unit*, which is an element, or a byte of those that are smaller.
    pub const fn unit_bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// The elements in a [stored unit](Self::unit_bytes).
    pub const fn unit_elements(self) -> usize {
        8u32.div_ceil(self.bits()) as usize
    }

    /// Whether several elements share a byte.
    pub const fn is_packed(self) -> bool {
        self.bits() < 8
    }

    /// Whether the type is a real floating-point one.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float(_))
    }

    /// Whether the type is a float of 8 bits.
    #[inline(always)]
    pub const fn is_fp8(self) -> bool {
        self.is_float() && self.bits() == 8
    }

    /// Whether the type is an integer, which a bit is too.
    #[inline(always)]
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Integer(_))
    }

    /// Whether the type has negative values.
    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        !matches!(self.class(), Class::Integer(Sign::Unsigned))
    }

    /// Whether the type has a real and an imaginary part.
    #[inline(always)]
    pub const fn is_complex(self) -> bool {
        matches!(self.class(), Class::Complex(_))
    }

    /// The type of each part of a complex number. A real type is its own part.
    pub const fn part(self) -> Self {
        match self.class() {
            Class::Complex(part) => part,
            _ => self,
        }
    }

    /// The widths of the exponent and the fraction, if the type [is a float](Self::is_float).
    pub const fn float_format(self) -> Option<FloatFormat> {
        match self.class() {
            Class::Float(format) => Some(format),
            _ => None,
        }
    }

    /// The lowest and the highest value, if the type is an integer.
    pub const fn integer_range(self) -> Option<[i64; 2]> {
        match self.class() {
            Class::Integer(Sign::Signed) => {
                Some([-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1])
            }
            Class::Integer(Sign::Unsigned) => Some([0, (1 << self.bits()) - 1]),
            _ => None,
        }
    }

    /// Whether every value of `other` is a value of this type.
    ///
    /// ```
    /// use falchion_core::ElementType::{Bf16, E5m2, F16, U8};
    ///
    /// assert!(F16.holds(E5m2) && Bf16.holds(U8) && !Bf16.holds(F16));
    /// ```
    pub const fn holds(self, other: Self) -> bool {
        match (self.class(), other.class(), self.integer_range(), other.integer_range()) {
            (Class::Complex(part), ..) => part.holds(other.part()),
            (Class::Float(own), Class::Float(other), ..) => own.holds(other),
            (Class::Float(own), _, _, Some([min, max])) => {
                let magnitude = if -min > max { -min } else { max };
                magnitude <= 2 << own.fraction_bits && magnitude as f64 <= own.max()
            }
            (_, _, Some([own_min, own_max]), Some([min, max])) => own_min <= min && max <= own_max,
            _ => false,
        }
    }

    /// The other type of this width that tensor cores add up in the same accumulators, if there is one.
    pub const fn sibling(self) -> Option<Self> {
        self.columns().sibling
    }

    /// The type of D when A has this type and the caller names no other, or `None` if no GEMM takes it.
    pub const fn default_output(self) -> Option<Self> {
        self.columns().output
    }

    /// The type in which callers usually hold an input of this type: `f32` for `tf32`, since kernels
    /// round it themselves, and otherwise the type itself.
    pub const fn unrounded(self) -> Self {
        if matches!(self, Self::Tf32) { Self::F32 } else { self }
    }

    /// The name of the dtype in NumPy, `ml_dtypes` and PyTorch, such as `bfloat16`.
    pub const fn numpy_name(self) -> Option<&'static str> {
        self.columns().numpy
    }

    /// The name in the header of a safetensors file, such as `F8_E4M3`.
    pub const fn safetensors_name(self) -> Option<&'static str> {
        self.columns().safetensors
    }

    /// The `DLDataTypeCode` that names the type in DLPack, together with its [`bits`](Self::bits).
    pub const fn dlpack_code(self) -> Option<u8> {
        self.columns().dlpack
    }
}
