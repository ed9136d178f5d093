//! The fused linear operation: a product with scales, a bias and an activation.

use bytemuck::Pod;
use falchion_core::{Array, Length, MatrixCoord, Real};

use crate::activation::{clamped_gate, clamped_up};
use crate::form::{self, ALPHA, BIAS, CLAMP, FORM, Form, GELUS, RELU, ROW_BIAS, SILU, SOURCE};
use crate::form::{CLAMPED_SWIGLU, COLUMN_SCALES, ROW_SCALES, SCALES, TENSOR_SCALE};
use crate::format::{Fixed, Format};
use crate::operand::Operand;
use crate::{Activation, Batch, LinearCombination, OpInput, OutputOp, Projection, Scaled, Share};

/// D = clamp(activation(α·scales·sum + bias + β·C)), computed in `f32`.
///
/// One kernel serves all combinations. The common ones are fixed when it is loaded, and in any other a part that is
/// absent costs at most a branch. The bias has D's type and the scales are `f32`.
#[doc(alias("LinearCombinationRelu", "LinearCombinationGELU", "LinCombPerColBiasEltAct"))]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LinearLayer<T: Scaled, Sum = f32, const IS_GATED: bool = false, F = Fixed> {
    /// A bit for each part that is present.
    parts: u32,
    scalars: LinearCombination<T, Sum, F>,
    layer: Layer<'static>,
}

/// The parts of the [light](OutputOp::light) forms. A SiLU is for a gate, and all others are for plain columns.
const LIGHT: u32 = ALPHA | SCALES | BIAS | RELU | GELUS | SILU;

/// As [`LinearLayer`] without C, where columns 2j and 2j + 1 are a *gate* and an *up* value, and column j
/// of D is activation(gate)·up. With [`Activation::Silu`] that is SwiGLU.
pub type GatedLayer<T, Sum = f32, F = Fixed> = LinearLayer<T, Sum, true, F>;

/// The parts of a fused linear operation. Each pair of vectors is one for the rows and one for the columns.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[doc(hidden)]
pub struct Layer<'a> {
    pub scales: [Operand<'a>; 2],
    pub biases: [Operand<'a>; 2],
    pub activation: Activation,
    pub range: [f32; 2],
}

impl Layer<'_> {
    pub const AXES: [Projection; 2] = [Projection::PER_ROW, Projection::PER_COLUMN];
    pub const UNCLAMPED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

    /// The fixed form that has just these parts, and C if it `has_source`. [`FORM`] may not list it.
    pub fn form(&self, has_source: bool) -> Form {
        Form::fixed(self.parts() | (SOURCE * u32::from(has_source)), self.activation)
    }

    fn parts(&self) -> u32 {
        let ([row_scales, column_scales], [row_bias, column_bias]) =
            (self.scales.map(|it| it.is_present()), self.biases.map(|it| it.is_present()));
        let is_single = self.scales[1].strides[1] == 0;
        let parts = [
            (ROW_SCALES, row_scales),
            (if is_single { TENSOR_SCALE } else { COLUMN_SCALES }, column_scales),
            (ROW_BIAS, row_bias),
            (BIAS, column_bias),
            (CLAMP, self.range != Self::UNCLAMPED),
            (form::part_of(self.activation), true),
        ];
        parts.into_iter().map(|(bit, is_there)| bit * u32::from(is_there)).sum()
    }
}

impl<T: Scaled, Sum, const IS_GATED: bool, F> LinearLayer<T, Sum, IS_GATED, F> {
    /// # Safety
    /// The vectors must have the documented types, and be readable in each launch that uses the result.
    #[doc(hidden)]
    pub unsafe fn new(scalars: LinearCombination<T, Sum, F>, layer: Layer<'static>) -> Self {
        let alpha = ALPHA * u32::from(scalars.may_scale());
        let source = SOURCE * u32::from(scalars.may_read_source());
        Self { parts: layer.parts() | alpha | source, scalars, layer }
    }

    /// The operation in the running kernel's form.
    #[inline(always)]
    fn as_loaded(&self) -> Limited<T, Sum, IS_GATED, F, { u32::MAX }> {
        Limited(Self {
            parts: self.parts,
            scalars: self.scalars.in_form(FORM.get()),
            layer: self.layer,
        })
    }

    /// The operation with no code but that of these `PARTS`, if its form has no others. Where every part is chosen at
    /// run time, unrolled code would spill.
    #[inline(always)]
    fn limited<const PARTS: u32>(&self) -> Option<Limited<T, Sum, IS_GATED, F, PARTS>> {
        let Self { parts, scalars, layer } = self.as_loaded().0;
        let others = !Limited::<T, Sum, IS_GATED, F, PARTS>::PARTS & form::ALL_PARTS;
        let form = FORM.get();
        let fits = (form != Form::OPEN) & !form.keeps(others, parts) & scalars.is_on_host();
        fits.then_some(Limited(Self { parts, scalars: scalars.on_host(), layer }))
    }
}

impl<T, Sum, const IS_GATED: bool, F> OutputOp for LinearLayer<T, Sum, IS_GATED, F>
where
    T: Scaled<Scalar = f32> + Real + Pod,
    Sum: Real,
    F: Format<T, f32>,
{
    type Sum = Sum;
    type Output = T;

    const IS_PAIRED: bool = IS_GATED;
    const TAKES_MASK: bool = !IS_GATED && crate::mask::suits::<T, Sum>();

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<T>>(&self, accumulators: Array<Sum, S::Len>, share: &S) -> Array<T, S::Len> {
        self.as_loaded().apply(accumulators, share)
    }

    #[inline(always)]
    fn apply_exact<S: Share<T>>(
        &self,
        _: Array<Sum, S::Len>,
        exact: Array<f64, S::Len>,
        share: &S,
    ) -> Array<T, S::Len> {
        let Self { parts, scalars, layer } = *self;
        LinearLayer::<T, f64, IS_GATED, F> { parts, scalars: scalars.retyped(), layer }
            .apply(exact, share)
    }

    #[inline(always)]
    fn inputs(&self, batch: &Batch<T>, visit: impl FnMut(OpInput)) {
        self.as_loaded().inputs(batch, visit);
    }

    /// The light cases are a transformer's products.
    #[inline(always)]
    fn light(&self) -> Option<impl OutputOp<Sum = Sum, Output = T>> {
        self.limited::<LIGHT>()
    }

    #[inline(always)]
    fn brief(&self) -> Option<impl OutputOp<Sum = Sum, Output = T>> {
        self.limited::<{ ALPHA | SCALES | BIAS | RELU }>()
    }

    #[inline(always)]
    fn blend(&self) -> Option<impl OutputOp<Sum = Sum, Output = T>> {
        self.limited::<{ ALPHA | SOURCE }>().filter(|blend| !IS_GATED & blend.has(SOURCE))
    }
}

/// An operation that has code for only some `PARTS`.
#[derive(Clone, Copy)]
struct Limited<T: Scaled, Sum, const IS_GATED: bool, F, const PARTS: u32>(
    LinearLayer<T, Sum, IS_GATED, F>,
);

impl<T: Scaled, Sum, const IS_GATED: bool, F, const PARTS: u32>
    Limited<T, Sum, IS_GATED, F, PARTS>
{
    /// The parts that have code.
    const PARTS: u32 = match (PARTS, IS_GATED) {
        (LIGHT, true) => SILU,
        (LIGHT, false) => LIGHT & !SILU,
        _ => PARTS,
    };

    #[inline(always)]
    fn has(&self, parts: u32) -> bool {
        Self::PARTS & parts != 0 && FORM.get().keeps(Self::PARTS & parts, self.0.parts)
    }
}

impl<T, Sum, const IS_GATED: bool, F, const PARTS: u32> OutputOp
    for Limited<T, Sum, IS_GATED, F, PARTS>
where
    T: Scaled<Scalar = f32> + Real + Pod,
    Sum: Real,
    F: Format<T, f32>,
{
    type Sum = Sum;
    type Output = T;

    const IS_PAIRED: bool = IS_GATED;

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<T>>(&self, accumulators: Array<Sum, S::Len>, share: &S) -> Array<T, S::Len> {
        let LinearLayer { scalars, layer, .. } = &self.0;
        let Layer { scales, biases, range: [least, most], .. } = layer;
        let [per_row, per_column] = Layer::AXES;
        let mut values = accumulators.convert::<f32>();
        // A branch costs as much as adding a bias, so the rarer parts share one.
        if const { Self::PARTS & ALPHA != 0 } && self.has(ALPHA | SCALES | ROW_BIAS) {
            let alpha = if self.has(ALPHA) { scalars.alpha(&mut values) } else { 1.0 };
            let mut factors = Array::splat(alpha);
            // SAFETY: `new` vouched for the vectors and their types.
            unsafe {
                if const { Self::PARTS & SCALES != 0 } && self.has(ROW_SCALES) {
                    factors *= scales[0].read(share, per_row);
                }
                values *= factors;
                if const { Self::PARTS & SCALES != 0 } && self.has(COLUMN_SCALES) {
                    values *= scales[1].read(share, per_column);
                }
                if const { Self::PARTS & SCALES != 0 } && self.has(TENSOR_SCALE) {
                    let scale = scales[1].source(share.batch(), Projection::PER_TENSOR);
                    values *= Array::splat(scale.get(MatrixCoord::new(0, 0)));
                }
                if const { Self::PARTS & ROW_BIAS != 0 } && self.has(ROW_BIAS) {
                    values += F::to_scalars(biases[0].read(share, per_row));
                }
            }
        }
        if const { Self::PARTS & BIAS != 0 } && self.has(BIAS) {
            // SAFETY: as above.
            values += F::to_scalars(unsafe { biases[1].read(share, per_column) });
        }
        if const { IS_GATED } {
            values = gate(values, |parts| self.has(parts));
        } else {
            if const { Self::PARTS & SOURCE != 0 } && self.has(SOURCE) {
                let beta = scalars.beta();
                if beta != 0.0 {
                    values = F::to_scalars(share.source()).fma(Array::splat(beta), values);
                }
            }
            form::activate(|parts| self.has(parts), values.as_mut_slice());
        }
        if const { Self::PARTS & CLAMP != 0 } && self.has(CLAMP) {
            values = values.map(|x| if x < *least { *least } else { x });
            values = values.map(|x| if x > *most { *most } else { x });
        }
        F::from_scalars(values)
    }

    #[inline(always)]
    fn inputs(&self, batch: &Batch<T>, mut visit: impl FnMut(OpInput)) {
        let ([per_row, per_column], Layer { scales, biases, .. }) = (Layer::AXES, &self.0.layer);
        if self.has(SOURCE) {
            self.0.scalars.source(batch, &mut visit);
        }
        if self.has(ROW_SCALES) {
            visit(scales[0].input(batch.index, size_of::<f32>(), per_row));
        }
        if self.has(COLUMN_SCALES) {
            visit(scales[1].input(batch.index, size_of::<f32>(), per_column));
        }
        if self.has(TENSOR_SCALE) {
            visit(scales[1].input(batch.index, size_of::<f32>(), Projection::PER_TENSOR));
        }
        if self.has(ROW_BIAS) {
            visit(biases[0].input(batch.index, size_of::<T>(), per_row));
        }
        if self.has(BIAS) {
            visit(biases[1].input(batch.index, size_of::<T>(), per_column));
        }
    }
}

/// activation(gate)·up, in both places of each pair. The activation is the one whose part the operation `has`.
#[inline(always)]
fn gate<N: Length>(values: Array<f32, N>, has: impl Fn(u32) -> bool + Copy) -> Array<f32, N> {
    let mut gates = Array::<f32, N::Half>::from_fn(|pair| values.get(2 * pair));
    let mut ups = Array::<f32, N::Half>::from_fn(|pair| values.get(2 * pair + 1));
    form::activate(has, gates.as_mut_slice());
    if has(CLAMPED_SWIGLU) {
        (gates, ups) = (gates.map(clamped_gate), ups.map(clamped_up));
    }
    Array::from_fn(|index| gates.get(index / 2) * ups.get(index / 2))
}
