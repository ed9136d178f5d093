//! What an element of the result should be, and how far from that it may lie.

use crate::format::Format;

/// The largest relative error of rounding to `f32`: 2⁻²⁴.
const F32_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// Tensor cores truncate where they should round, once for each group of 16 products.
const TRUNCATION_TERMS: u64 = 16;
/// Those of α·x, of β·c and of their sum. No term meets more than two.
const EPILOGUE_ROUNDINGS: f64 = 2.0;

/// A dot product, and the same over the terms' absolute values.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dot {
    sum: f64,
    magnitude: f64,
}

impl Dot {
    /// The product is exact in `f64`, so host and device get the same bits with or without an FMA.
    #[inline(always)]
    pub fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.sum += product;
        self.magnitude += product.abs();
    }
}

/// The part of a problem that is the same for every element.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Rule {
    pub alpha: f64,
    pub beta: f64,
    pub depth: u64,
    pub is_exact: bool,
}

/// An element's true value, and the error that `f32` arithmetic can have made before its rounding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expectation {
    pub value: f64,
    slack: f64,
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
    #[inline(always)]
    pub fn expect(&self, dot: Dot, c: f64) -> Expectation {
        let (product, addend) = (self.alpha * dot.sum, self.beta * c);
        let rounding_error = |magnitude: f64| magnitude * F32_ROUNDOFF + Format::F32.ulp(0.0);
        let terms = (self.depth + TRUNCATION_TERMS) as f64;
        let accumulation = terms * self.alpha.abs() * rounding_error(dot.magnitude);
        let epilogue = EPILOGUE_ROUNDINGS * rounding_error(product.abs() + addend.abs());
        let slack = if self.is_exact { 0.0 } else { accumulation + epilogue };
        Expectation { value: product + addend, slack }
    }
}

impl Expectation {
    /// `got` is right if some value within the slack rounds to it, which settles overflow too.
    #[inline(always)]
    pub fn compare(self, got: f64, format: Format) -> Comparison {
        let Self { value, slack } = self;
        let (is_right, bound) = if value.is_finite() {
            let (lowest, highest) = (value - slack, value + slack);
            let is_right = format.round(lowest) <= got && got <= format.round(highest);
            (is_right, slack + format.ulp(if got < value { lowest } else { highest }) / 2.0)
        } else {
            (got == value || got.is_nan() && value.is_nan(), 0.0)
        };
        let ratio = match (got - value).abs() {
            error if error.is_finite() => error / bound,
            _ if is_right => 0.0,
            _ => f64::INFINITY,
        };
        Comparison { is_right, bound, ratio }
    }
}
