//! The two ways to add up a dot product. Neither uses an FMA, so host and device get the same bits.

use bytemuck::Pod;

use crate::matrix::Number;
use crate::rule::{Dot, Rule};

/// A dot product in the making.
pub(crate) trait Sum: Copy + Default {
    /// An element of A or B.
    type Factor: Pod + Send + Sync;

    fn factor(element: Number) -> Self::Factor;
    fn add_term(&mut self, a: Self::Factor, b: Self::Factor, rule: &Rule);
    fn finish(self) -> Dot;
}

/// A sum for real factors whose products are exact in `f64`, and an accumulator much narrower than that.
#[derive(Clone, Copy, Default)]
pub(crate) struct PlainSum {
    sum: f64,
    magnitude: f64,
}

impl Sum for PlainSum {
    type Factor = f64;

    #[inline(always)]
    fn factor([real, _]: Number) -> f64 {
        real
    }

    #[inline(always)]
    fn add_term(&mut self, a: f64, b: f64, _: &Rule) {
        let product = a * b;
        self.sum += product;
        self.magnitude += product.abs();
    }

    #[inline(always)]
    fn finish(self) -> Dot {
        Dot { sum: [self.sum, 0.0], magnitude: [self.magnitude, 0.0] }
    }
}

/// A sum for every type, which keeps the rounding errors of the products and the additions.
#[derive(Clone, Copy, Default)]
pub(crate) struct CompensatedSum {
    real: Part,
    imaginary: Part,
}

impl Sum for CompensatedSum {
    type Factor = Number;

    #[inline(always)]
    fn factor(element: Number) -> Number {
        element
    }

    #[inline(always)]
    fn add_term(&mut self, a: Number, b: Number, rule: &Rule) {
        if rule.is_xor {
            self.real.add((a[0] - b[0]).abs());
            return;
        }
        self.real.add_product(a[0], b[0]);
        if rule.is_complex {
            self.real.add_product(-a[1], b[1]);
            self.imaginary.add_product(a[0], b[1]);
            self.imaginary.add_product(a[1], b[0]);
        } else if rule.subnormals.reach > 0.0 {
            self.real.magnitude += rule.subnormals.excess(a[0], b[0]);
        }
    }

    #[inline(always)]
    fn finish(self) -> Dot {
        let Self { real, imaginary } = self;
        Dot {
            sum: [real.total(), imaginary.total()],
            magnitude: [real.magnitude, imaginary.magnitude],
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Part {
    sum: f64,
    error: f64,
    magnitude: f64,
}

impl Part {
    /// Dekker's product.
    #[inline(always)]
    fn add_product(&mut self, a: f64, b: f64) {
        let (product, (a_high, a_low), (b_high, b_low)) = (a * b, split(a), split(b));
        self.error += a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
        self.add(product);
    }

    /// Knuth's two-sum.
    #[inline(always)]
    fn add(&mut self, term: f64) {
        let sum = self.sum + term;
        let added = sum - self.sum;
        self.error += (self.sum - (sum - added)) + (term - added);
        self.sum = sum;
        self.magnitude += term.abs();
    }

    #[inline(always)]
    fn total(self) -> f64 {
        if self.error.is_finite() { self.sum + self.error } else { self.sum }
    }
}

/// The leading 26 bits, and the rest. A mask cannot overflow, as the usual product can.
#[inline(always)]
fn split(value: f64) -> (f64, f64) {
    let high = f64::from_bits(value.to_bits() & (u64::MAX << 27));
    (high, value - high)
}
