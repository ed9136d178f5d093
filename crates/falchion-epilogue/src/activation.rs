//! The activations that a fused linear operation can choose at run time.

use falchion_core::functions;

/// A function of each element. [`falchion_core::functions`] gives each one's accuracy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Activation {
    /// x.
    #[default]
    Identity,
    /// x, or 0 if it is negative.
    Relu,
    /// GELU in its exact form, with erf.
    Gelu,
    /// GELU in GPT-2's form, with tanh.
    GeluTanh,
    /// [`GeluTanh`](Self::GeluTanh) with the GPU's approximate tanh, as in cuBLASLt and CUTLASS. It suits
    /// 16-bit results.
    #[doc(alias = "GELU_taylor")]
    FastGeluTanh,
    /// x·sigmoid(x), also called swish.
    Silu,
    /// gpt-oss's gate, g·sigmoid(1.702·g)·(up + 1), where g is first limited to 7 and up to ±7. Only a gated product
    /// takes it.
    #[doc(alias("swigluoai", "swiglu_limit"))]
    ClampedSwiglu,
}

/// The limit and the slope of [`Activation::ClampedSwiglu`].
const SWIGLU_LIMIT: f32 = 7.0;
const SWIGLU_SLOPE: f32 = 1.702;

/// The factor that [`Activation::ClampedSwiglu`] makes of a gate. NaN stays NaN.
#[inline(always)]
pub(crate) fn clamped_gate(gate: f32) -> f32 {
    let gate = if gate > SWIGLU_LIMIT { SWIGLU_LIMIT } else { gate };
    gate * functions::sigmoid(SWIGLU_SLOPE * gate)
}

/// The factor that it makes of an up value.
#[inline(always)]
pub(crate) fn clamped_up(up: f32) -> f32 {
    up.clamp(-SWIGLU_LIMIT, SWIGLU_LIMIT) + 1.0
}

impl Activation {
    /// Applies the activation to each of `values`, with one branch for all. For a gate, those are its gate values.
    #[inline(always)]
    pub fn apply(self, values: &mut [f32]) {
        #[inline(always)]
        fn each(values: &mut [f32], function: impl Fn(f32) -> f32) {
            for value in values {
                *value = function(*value);
            }
        }
        match self {
            Self::Identity => {}
            Self::Relu => each(values, functions::relu),
            Self::Gelu => each(values, functions::gelu),
            Self::GeluTanh => each(values, functions::gelu_tanh),
            Self::FastGeluTanh => each(values, functions::fast_gelu_tanh),
            Self::Silu => each(values, functions::silu),
            Self::ClampedSwiglu => each(values, clamped_gate),
        }
    }
}
