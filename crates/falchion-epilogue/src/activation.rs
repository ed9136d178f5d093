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
}

impl Activation {
    /// Applies the activation to each of `values`, with one branch for all.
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
        }
    }
}
