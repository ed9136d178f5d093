//! Settings of the ready output operations that are fixed when a kernel is loaded.
//!
//! A kernel that knows them has no code for the others. So the driver compiles it sooner, and it fetches fewer
//! instructions. Its results have the same bits.

use falchion_arch::thread;

use crate::Activation;

falchion_arch::constants! {
    /// The form of the kernel's [`LinearCombination`](crate::LinearCombination) or
    /// [`LinearLayer`](crate::LinearLayer).
    pub const FORM: Form = [
        Form::OPEN,
        Form::LINEAR,
        Form::PLAIN,
        Form::RESIDUAL,
        Form::fixed(BIAS, Activation::Identity),
        Form::fixed(BIAS | SOURCE, Activation::Identity),
        Form::fixed(BIAS, Activation::Relu),
        Form::fixed(BIAS, Activation::Gelu),
        Form::fixed(BIAS, Activation::GeluTanh),
        Form::fixed(BIAS, Activation::FastGeluTanh),
        Form::fixed(ROW_SCALES | COLUMN_SCALES, Activation::Identity),
        Form::fixed(ROW_SCALES | COLUMN_SCALES | BIAS, Activation::Identity),
        Form::fixed(ROW_SCALES | TENSOR_SCALE, Activation::Identity),
        Form::fixed(ROW_SCALES | TENSOR_SCALE | BIAS, Activation::Identity),
        Form::SWIGLU,
    ];

    /// A promise that the launch has no groups, and that every row of D, of a C that counts, and of a vector for the
    /// columns is made of whole, aligned vectors of 16 bytes.
    pub const HAS_WHOLE_ROWS: bool = [false, true];
}

// The parts of D = clamp(activation(α·scales·sum + bias + β·C)).
pub(crate) const ALPHA: u32 = 1;
pub(crate) const ROW_SCALES: u32 = 1 << 1;
pub(crate) const COLUMN_SCALES: u32 = 1 << 2;
/// One scale for all columns.
pub(crate) const TENSOR_SCALE: u32 = 1 << 3;
pub(crate) const ROW_BIAS: u32 = 1 << 4;
pub(crate) const BIAS: u32 = 1 << 5;
pub(crate) const SOURCE: u32 = 1 << 6;
pub(crate) const CLAMP: u32 = 1 << 7;
pub(crate) const RELU: u32 = 1 << 8;
pub(crate) const GELU: u32 = 1 << 9;
pub(crate) const GELU_TANH: u32 = 1 << 10;
pub(crate) const FAST_GELU_TANH: u32 = 1 << 11;
pub(crate) const SILU: u32 = 1 << 12;
pub(crate) const CLAMPED_SWIGLU: u32 = 1 << 13;

pub(crate) const SCALES: u32 = ROW_SCALES | COLUMN_SCALES | TENSOR_SCALE;
pub(crate) const GELUS: u32 = GELU | GELU_TANH | FAST_GELU_TANH;
const ACTIVATIONS: u32 = RELU | GELUS | SILU;
pub(crate) const ALL_PARTS: u32 = (1 << 14) - 1;
const FIXED: u32 = 1 << 14;

/// The parts that an operation may have. In a *fixed* form it has them all, α is 1, and β is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form(u32);

impl Form {
    /// Every part is chosen at run time.
    pub const OPEN: Self = Self(ALL_PARTS);
    /// α·A·B + β·C, with any α and β.
    pub const LINEAR: Self = Self(ALPHA | SOURCE);
    /// A·B.
    pub const PLAIN: Self = Self(FIXED);
    /// A·B + C.
    pub const RESIDUAL: Self = Self(FIXED | SOURCE);
    /// A gated product with a SiLU, and nothing else.
    pub const SWIGLU: Self = Self::fixed(0, Activation::Silu);

    pub(crate) const fn fixed(parts: u32, activation: Activation) -> Self {
        Self(FIXED | parts | part_of(activation))
    }

    /// Whether the form leaves nothing to run time.
    #[inline(always)]
    pub const fn is_fixed(self) -> bool {
        self.has(FIXED)
    }

    /// Whether the form has scales.
    pub const fn has_scales(self) -> bool {
        self.has(SCALES)
    }

    /// Whether `activation` is the one that the form has.
    pub const fn activates_by(self, activation: Activation) -> bool {
        self.0 & (ACTIVATIONS | CLAMPED_SWIGLU) == part_of(activation)
    }

    #[inline(always)]
    pub(crate) const fn has(self, parts: u32) -> bool {
        self.0 & parts != 0
    }

    /// Whether an operation whose parameters name the parts that are `present` has any of these `parts`.
    #[inline(always)]
    pub(crate) fn keeps(self, parts: u32, present: u32) -> bool {
        // rustc would join the masks in an order that ptxas cannot fold.
        thread::opaque(self.0 & parts) & if self.is_fixed() { ALL_PARTS } else { present } != 0
    }
}

/// The part that stands for `activation`.
pub(crate) const fn part_of(activation: Activation) -> u32 {
    match activation {
        Activation::Identity => 0,
        Activation::Relu => RELU,
        Activation::Gelu => GELU,
        Activation::GeluTanh => GELU_TANH,
        Activation::FastGeluTanh => FAST_GELU_TANH,
        Activation::Silu => SILU,
        Activation::ClampedSwiglu => CLAMPED_SWIGLU,
    }
}

/// Applies to each of `values` the activation whose part an operation `has`.
#[inline(always)]
pub(crate) fn activate(has: impl Fn(u32) -> bool + Copy, values: &mut [f32]) {
    use Activation::{FastGeluTanh, Gelu, GeluTanh, Relu, Silu};

    #[inline(always)]
    fn apply(activation: Activation, has: impl Fn(u32) -> bool, values: &mut [f32]) {
        if has(part_of(activation)) {
            activation.apply(values);
        }
    }
    if has(ACTIVATIONS) {
        apply(Relu, has, values);
        apply(Gelu, has, values);
        apply(GeluTanh, has, values);
        apply(FastGeluTanh, has, values);
        apply(Silu, has, values);
    }
}
