//! What a layer makes of a sum, and of the interval in which its error leaves it.

use crate::activation::{Activation, SWIGLU_LIMIT};
use crate::matrix::{Matrix, Number};
use crate::rule::{Dot, Expectation, Rule};

/// The steps after the product.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Layer {
    pub activation: Activation,
    /// The activation's own error, over the absolute value of its argument.
    pub tolerance: f64,
    /// The relative error of the gate's product.
    pub gate_roundoff: f64,
    pub range: [f64; 2],
    pub is_present: bool,
    pub is_gated: bool,
}

/// The row scales, the column scales and the bias, each as one row. One that is absent has no rows.
pub(crate) type Vectors = [Matrix; 3];

impl Layer {
    /// What the activation is given, from the element's entry in each of the [`Vectors`].
    #[inline(always)]
    pub fn argument(
        rule: &Rule,
        dot: Dot,
        c: Number,
        [row_scale, column_scale, bias]: [Option<f64>; 3],
    ) -> [Expectation; 2] {
        let scale = row_scale.unwrap_or(1.0) * column_scale.unwrap_or(1.0);
        let scaled = Rule { alpha: [rule.alpha[0] * scale, rule.alpha[1]], ..*rule };
        scaled.expect(dot, c, bias.unwrap_or(0.0))
    }

    /// The element of D, from its argument `x` and, if that is a gate, the argument beside it.
    #[inline(always)]
    pub fn finish(&self, x: [Expectation; 2], up: Expectation) -> [Expectation; 2] {
        if !self.is_present {
            return x;
        }
        let activated = self.activate(x[0]);
        let unclamped =
            if self.is_gated { self.multiply(activated, self.factor(up)) } else { activated };
        let [lowest, highest] = unclamped.ends();
        let ends = [self.clamp(lowest), self.clamp(highest)];
        [Expectation::between(self.clamp(unclamped.value), ends), x[1]]
    }

    #[inline(always)]
    fn activate(&self, x: Expectation) -> Expectation {
        let [left, right] = x.ends();
        let (at_left, at_right) = (self.activation.at(left), self.activation.at(right));
        let value = self.activation.at(x.value);
        let error = self.tolerance * left.abs().max(right.abs());
        let Some((turn, least)) = self.activation.minimum() else {
            let error = if self.tolerance > 0.0 { error } else { 0.0 };
            return Expectation::between(value, [at_left - error, at_right + error]);
        };
        let lowest = if left < turn && turn < right { least } else { at_left.min(at_right) };
        // A subnormal result may count as zero.
        let error = error + f64::from(f32::MIN_POSITIVE);
        Expectation::between(value, [lowest - error, at_left.max(at_right) + error])
    }

    /// What a gate is multiplied by, from the argument beside it.
    #[inline(always)]
    fn factor(&self, up: Expectation) -> Expectation {
        if self.activation != Activation::ClampedSwiglu {
            return up;
        }
        let factor = |x: f64| x.clamp(-SWIGLU_LIMIT, SWIGLU_LIMIT) + 1.0;
        let ([lowest, highest], error) = (up.ends(), self.gate_roundoff * (SWIGLU_LIMIT + 1.0));
        Expectation::between(factor(up.value), [factor(lowest) - error, factor(highest) + error])
    }

    #[inline(always)]
    fn multiply(&self, gate: Expectation, up: Expectation) -> Expectation {
        let ([a, b], [c, d]) = (gate.ends(), up.ends());
        let lowest = (a * c).min(a * d).min(b * c).min(b * d);
        let highest = (a * c).max(a * d).max(b * c).max(b * d);
        let underflow = 2.0 * f64::from(f32::MIN_POSITIVE);
        let error = self.gate_roundoff * lowest.abs().max(highest.abs()).max(underflow);
        Expectation::between(gate.value * up.value, [lowest - error, highest + error])
    }

    /// NaN stays NaN.
    #[inline(always)]
    fn clamp(&self, x: f64) -> f64 {
        match self.range {
            [least, _] if x < least => least,
            [_, most] if x > most => most,
            _ => x,
        }
    }
}
