//! Number formats as run-time values, so that one kernel serves them all.

const F64_FRACTION_BITS: u32 = 52;
const F64_BIAS: i32 = 1023;
/// The low bits of an `f32` that a `tf32` lacks.
const TF32_SPARE_BITS: u32 = 13;

/// What the bits of a number mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[cfg_attr(target_arch = "nvptx64", expect(dead_code, reason = "the host makes the values"))]
pub(crate) enum Encoding {
    /// IEEE 754 in 16 or 32 bits.
    Plain,
    F64,
    Tf32,
    F32AsTf32TiesToEven,
    F32AsTf32TiesAway,
    /// An 8-bit float with IEEE 754's infinities and NaNs. Results saturate.
    Fp8,
    /// An 8-bit float whose only special value is the NaN with all bits set. Results saturate.
    Fp8WithoutInfinity,
    Signed,
    Unsigned,
}

/// A real number's format. An integer has neither exponent nor fraction.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Format {
    pub encoding: Encoding,
    pub bits: u32,
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

impl Format {
    #[inline(always)]
    pub fn is_integer(self) -> bool {
        matches!(self.encoding, Encoding::Signed | Encoding::Unsigned)
    }

    /// The exact value of the number in the low end of `word`.
    #[inline(always)]
    pub fn decode(self, word: u64) -> f64 {
        let (low, unused) = (word as u32, 32u32.wrapping_sub(self.bits));
        match self.encoding {
            Encoding::F64 => f64::from_bits(word),
            Encoding::Signed => ((low << unused) as i32 >> unused).into(),
            Encoding::Unsigned => (low << unused >> unused).into(),
            Encoding::Fp8WithoutInfinity if low & 0x7f == 0x7f => f64::NAN,
            Encoding::Plain | Encoding::Fp8WithoutInfinity | Encoding::Fp8 => {
                self.decode_float(low)
            }
            Encoding::Tf32 | Encoding::F32AsTf32TiesToEven | Encoding::F32AsTf32TiesAway => {
                self.decode_tf32(low)
            }
        }
    }

    #[inline(always)]
    fn decode_tf32(self, bits: u32) -> f64 {
        let (kept, half) = (bits >> TF32_SPARE_BITS, 1 << (TF32_SPARE_BITS - 1));
        let increment = match self.encoding {
            Encoding::Tf32 => 0,
            _ if f32::from_bits(bits).is_nan() => return f64::NAN,
            Encoding::F32AsTf32TiesAway => half,
            _ => half - 1 + (kept & 1),
        };
        self.decode_float((bits + increment) >> TF32_SPARE_BITS)
    }

    #[inline(always)]
    fn decode_float(self, bits: u32) -> f64 {
        let sign_position = self.exponent_bits + self.fraction_bits;
        let unsigned = bits & ((1 << sign_position) - 1);
        let aligned = u64::from(unsigned) << (F64_FRACTION_BITS - self.fraction_bits);
        let has_top_exponent = unsigned >> self.fraction_bits == (1 << self.exponent_bits) - 1;
        let magnitude = if has_top_exponent && self.encoding != Encoding::Fp8WithoutInfinity {
            f64::from_bits(aligned | f64::INFINITY.to_bits())
        } else {
            // Changing the bias by a product is right for subnormal numbers too.
            f64::from_bits(aligned) * power_of_two(F64_BIAS - self.bias())
        };
        if bits >> sign_position == 0 { magnitude } else { -magnitude }
    }

    /// The gap between neighbouring numbers at `value`, as if the format had no largest one.
    #[inline(always)]
    pub fn ulp(self, value: f64) -> f64 {
        if self.is_integer() {
            return 1.0;
        }
        let exponent = (value.abs().to_bits() >> F64_FRACTION_BITS) as i32 - F64_BIAS;
        power_of_two(exponent.max(1 - self.bias())) * power_of_two(-(self.fraction_bits as i32))
    }

    /// `value` held to the range of an integer or an 8-bit float. An integer takes NaN as 0.
    #[inline(always)]
    pub fn saturate(self, value: f64) -> f64 {
        let count = power_of_two(self.bits as i32);
        let (lowest, highest) = match self.encoding {
            Encoding::Fp8 | Encoding::Fp8WithoutInfinity => {
                (-self.largest_fp8(), self.largest_fp8())
            }
            Encoding::Signed => (-count / 2.0, count / 2.0 - 1.0),
            Encoding::Unsigned => (0.0, count - 1.0),
            _ => return value,
        };
        match value.is_nan() {
            true if self.is_integer() => 0.0,
            true => value,
            false => value.max(lowest).min(highest),
        }
    }

    /// The nearest number of this format, ties to even. Overflow saturates or gives an infinity.
    #[inline(always)]
    pub fn round(self, value: f64) -> f64 {
        if self.encoding == Encoding::F64 {
            return value;
        }
        let value = self.saturate(value);
        // The sum's own ulp is the format's, so the addition does the rounding.
        let shifter = 1.5 * power_of_two(F64_FRACTION_BITS as i32) * self.ulp(value);
        let rounded = (value + shifter) - shifter;
        let has_infinity = !self.is_integer() && self.encoding != Encoding::Fp8WithoutInfinity;
        if !has_infinity || rounded.abs() < power_of_two(self.bias() + 1) {
            rounded
        } else {
            value * f64::INFINITY
        }
    }

    /// The largest finite number of an 8-bit float.
    #[inline(always)]
    fn largest_fp8(self) -> f64 {
        self.decode_float(match self.encoding {
            Encoding::Fp8WithoutInfinity => 0x7e,
            _ => 0x7f - (1 << self.fraction_bits),
        })
    }

    #[inline(always)]
    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }
}

#[inline(always)]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + F64_BIAS) as u64) << F64_FRACTION_BITS)
}
