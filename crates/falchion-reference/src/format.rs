//! Binary floating-point formats as run-time values, so that one kernel serves them all.

const F64_FRACTION_BITS: u32 = 52;
const F64_BIAS: i32 = 1023;

/// A format in the manner of IEEE 754, narrower than `f64`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

impl Format {
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        u64::from(1 + self.exponent_bits + self.fraction_bits) / 8
    }

    /// The exact value of these bits.
    #[inline(always)]
    pub fn decode(self, bits: u32) -> f64 {
        let sign_position = self.exponent_bits + self.fraction_bits;
        let unsigned = bits & ((1 << sign_position) - 1);
        let aligned = u64::from(unsigned) << (F64_FRACTION_BITS - self.fraction_bits);
        let magnitude = if unsigned >> self.fraction_bits == (1 << self.exponent_bits) - 1 {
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
        let exponent = (value.abs().to_bits() >> F64_FRACTION_BITS) as i32 - F64_BIAS;
        power_of_two(exponent.max(1 - self.bias()) - self.fraction_bits as i32)
    }

    /// The nearest number of this format, ties to even, or an infinity if `value` overflows.
    #[inline(always)]
    pub fn round(self, value: f64) -> f64 {
        // The sum's own ulp is the format's, so the addition does the rounding.
        let shifter = 1.5 * power_of_two(F64_FRACTION_BITS as i32) * self.ulp(value);
        let rounded = (value + shifter) - shifter;
        if rounded.abs() < power_of_two(self.bias() + 1) { rounded } else { value * f64::INFINITY }
    }

    #[inline(always)]
    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + F64_BIAS) as u64) << F64_FRACTION_BITS)
}
