//! What an element of the result should be, and how far from that it may lie.

use crate::format::Format;
use crate::matrix::Number;

/// Tensor cores truncate where they should round, once for each group of 16 products.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) const TRUNCATION_TERMS: f64 = 16.0;

/// A dot product, and for each of its parts the sum of the terms' absolute values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dot {
    pub sum: Number,
    pub magnitude: Number,
}

/// The largest error of one rounding: relative, and absolute if the value underflows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Precision {
    pub roundoff: f64,
    pub underflow: f64,
}

/// How subnormal factors widen the bound of an fp8 tensor core's accumulator.
///
/// The tensor core aligns a product by the exponents that the factors are stored with. So a product with
/// a subnormal factor can cut as much off its neighbours as if that factor were the least normal number.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Subnormals {
    /// The least normal numbers of A and B, or 0 if subnormals are as good as any.
    pub least_normals: [f64; 2],
    /// The share of a sum's roundings that lie within one instruction, which is as far as the harm goes.
    pub reach: f64,
}

impl Subnormals {
    /// What to count for a·b in Σ|a·b|, beyond itself. Two subnormals cut nothing off any product.
    #[inline(always)]
    pub fn excess(&self, a: f64, b: f64) -> f64 {
        let lift = |x: f64, least: f64, other: f64| match x != 0.0 && x.abs() < least {
            true => (least - x.abs()) * other.abs(),
            false => 0.0,
        };
        self.reach * lift(a, self.least_normals[0], b).max(lift(b, self.least_normals[1], a))
    }
}

/// The part of a problem that is the same for every element.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Rule {
    pub alpha: Number,
    pub beta: Number,
    pub depth: u64,
    pub precision: Precision,
    /// The most roundings that a term meets in the dot product.
    pub sum_roundings: f64,
    /// The most roundings that a term meets after the dot product, not counting the one to D's type.
    pub epilogue_roundings: f64,
    pub subnormals: Subnormals,
    pub is_complex: bool,
    pub is_xor: bool,
}

/// A part's true value, and how far the arithmetic can have strayed either way before its rounding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expectation {
    pub value: f64,
    below: f64,
    above: f64,
}

/// How an element compares with its [`Expectation`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    pub is_right: bool,
    pub bound: f64,
    /// The error over the bound.
    pub ratio: f64,
}

impl Rule {
    /// The real part and the imaginary part. Only a real problem has a `bias`.
    #[inline(always)]
    pub fn expect(&self, dot: Dot, c: Number, bias: f64) -> [Expectation; 2] {
        let first = self.expect_scaled(0, dot, c, bias);
        if !self.is_complex {
            return [first[0], Expectation::around(0.0, 0.0)];
        }
        let second = self.expect_scaled(1, dot, c, 0.0);
        [
            Expectation::around(first[0].value - second[1].value, first[0].above + second[1].above),
            Expectation::around(first[1].value + second[0].value, first[1].above + second[0].above),
        ]
    }

    /// Both parts of `dot` and `c`, times one part of α and β.
    #[inline(always)]
    fn expect_scaled(&self, part: usize, dot: Dot, c: Number, bias: f64) -> [Expectation; 2] {
        let (alpha, beta) = (self.alpha[part], self.beta[part]);
        let error = |roundings: f64, magnitude: f64| {
            let one = magnitude * self.precision.roundoff + self.precision.underflow;
            if roundings == 0.0 { 0.0 } else { roundings * one }
        };
        let expect = |sum: f64, magnitude: f64, c: f64| {
            // A part of a complex α or β that is 0 adds no term, and so makes no NaN of an infinity.
            let times =
                |factor: f64, x| if self.is_complex && factor == 0.0 { 0.0 } else { factor * x };
            let (product, addend) = (times(alpha, sum), times(beta, c));
            let slack = error(self.sum_roundings * alpha.abs(), magnitude)
                + error(self.epilogue_roundings, product.abs() + bias.abs() + addend.abs());
            Expectation::around(product + bias + addend, slack)
        };
        [expect(dot.sum[0], dot.magnitude[0], c[0]), expect(dot.sum[1], dot.magnitude[1], c[1])]
    }
}

impl Expectation {
    #[inline(always)]
    fn around(value: f64, slack: f64) -> Self {
        Self { value, below: slack, above: slack }
    }

    #[inline(always)]
    pub fn between(value: f64, [lowest, highest]: [f64; 2]) -> Self {
        Self { value, below: (value - lowest).max(0.0), above: (highest - value).max(0.0) }
    }

    /// The lowest and the highest value. An infinity or a NaN can only be itself.
    #[inline(always)]
    pub fn ends(self) -> [f64; 2] {
        let Self { value, below, above } = self;
        if value.is_finite() { [value - below, value + above] } else { [value; 2] }
    }

    /// `got` is right if some value within the slack rounds to it, which settles overflow too.
    #[inline(always)]
    pub fn compare(self, got: f64, format: Format) -> Comparison {
        let (Self { value, below, above }, nearest) = (self, format.saturate(self.value));
        let (is_right, bound) = if value.is_finite() {
            let [lowest, highest] = self.ends();
            let is_right = format.round(lowest) <= got && got <= format.round(highest);
            let (slack, furthest) = if got < value { (below, lowest) } else { (above, highest) };
            (is_right, slack + format.ulp(format.saturate(furthest)) / 2.0)
        } else {
            (got == nearest || got.is_nan() && nearest.is_nan(), 0.0)
        };
        let ratio = match (got - nearest).abs() {
            0.0 => 0.0,
            error if error.is_finite() => error / bound,
            _ if is_right => 0.0,
            _ => f64::INFINITY,
        };
        Comparison { is_right, bound, ratio }
    }
}
