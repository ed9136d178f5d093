//! The fused linear operation: a product with scales, a bias and an activation.

use bytemuck::Pod;
use falchion_core::{Array, Length, Real};

use crate::format::{Fixed, Format};
use crate::operand::Operand;
use crate::{Activation, Batch, LinearCombination, OpInput, OutputOp, Projection, Scaled, Share};

/// D = clamp(activation(α·scales·sum + bias + β·C)), computed in `f32`.
///
/// Each part is chosen at run time, so one kernel serves all combinations, and a part that is absent
/// costs at most a branch. The bias has D's type and the scales are `f32`.
#[doc(alias("LinearCombinationRelu", "LinearCombinationGELU", "LinCombPerColBiasEltAct"))]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LinearLayer<T: Scaled, Sum = f32, const IS_GATED: bool = false, F = Fixed> {
    scalars: LinearCombination<T, Sum, F>,
    layer: Layer<'static>,
    /// A bit for each part that is present.
    parts: u32,
}

/// The bits of `parts`.
const ALPHA: u32 = 1;
const ROW_SCALES: u32 = 1 << 1;
const COLUMN_SCALES: u32 = 1 << 2;
const ROW_BIAS: u32 = 1 << 3;
const BIAS: u32 = 1 << 4;
const SOURCE: u32 = 1 << 5;
const CLAMP: u32 = 1 << 6;

const SCALES: u32 = ROW_SCALES | COLUMN_SCALES;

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
}

impl<T: Scaled, Sum, const IS_GATED: bool, F> LinearLayer<T, Sum, IS_GATED, F> {
    /// # Safety
    /// The vectors must have the documented types, and be readable in each launch that uses the result.
    #[doc(hidden)]
    pub unsafe fn new(scalars: LinearCombination<T, Sum, F>, layer: Layer<'static>) -> Self {
        let ([row_scales, column_scales], [row_bias, column_bias]) =
            (layer.scales.map(|it| it.is_present()), layer.biases.map(|it| it.is_present()));
        let parts = [
            (ALPHA, scalars.may_scale()),
            (ROW_SCALES, row_scales),
            (COLUMN_SCALES, column_scales),
            (ROW_BIAS, row_bias),
            (BIAS, column_bias),
            (SOURCE, scalars.may_read_source()),
            (CLAMP, layer.range != Layer::UNCLAMPED),
        ];
        let parts = parts.into_iter().map(|(bit, is_there)| bit * u32::from(is_there)).sum();
        Self { scalars, layer, parts }
    }
}

impl<T: Scaled, Sum: Copy, const IS_GATED: bool, F: Copy> LinearLayer<T, Sum, IS_GATED, F> {
    #[inline(always)]
    fn with(&self, parts: u32, activation: Activation) -> Self {
        Self { parts, layer: Layer { activation, ..self.layer }, ..*self }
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

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<T>>(&self, accumulators: Array<Sum, S::Len>, share: &S) -> Array<T, S::Len> {
        let Layer { scales, biases, activation, range: [least, most] } = &self.layer;
        let [per_row, per_column] = Layer::AXES;
        let mut values = accumulators.convert::<f32>();
        let has = |parts: u32| self.parts & parts != 0;
        // A branch costs as much as adding a bias, so the rarer parts share one.
        if has(ALPHA | SCALES | ROW_BIAS) {
            let alpha = if has(ALPHA) { self.scalars.alpha(&mut values) } else { 1.0 };
            let mut factors = Array::splat(alpha);
            // SAFETY: `new` vouched for the vectors and their types.
            unsafe {
                if has(ROW_SCALES) {
                    factors *= scales[0].read(share, per_row);
                }
                values *= factors;
                if has(COLUMN_SCALES) {
                    values *= scales[1].read(share, per_column);
                }
                if has(ROW_BIAS) {
                    values += F::to_scalars(biases[0].read(share, per_row));
                }
            }
        }
        if has(BIAS) {
            // SAFETY: as above.
            values += F::to_scalars(unsafe { biases[1].read(share, per_column) });
        }
        if IS_GATED {
            values = gate(values, *activation);
        } else {
            if has(SOURCE) {
                let beta = self.scalars.beta();
                if beta != 0.0 {
                    values = F::to_scalars(share.source()).fma(Array::splat(beta), values);
                }
            }
            activation.apply(values.as_mut_slice());
        }
        if has(CLAMP) {
            values = values.map(|x| if x < *least { *least } else { x });
            values = values.map(|x| if x > *most { *most } else { x });
        }
        F::from_scalars(values)
    }

    #[inline(always)]
    fn apply_exact<S: Share<T>>(
        &self,
        _: Array<Sum, S::Len>,
        exact: Array<f64, S::Len>,
        share: &S,
    ) -> Array<T, S::Len> {
        let Self { scalars, layer, parts } = *self;
        LinearLayer::<T, f64, IS_GATED, F> { scalars: scalars.retyped(), layer, parts }
            .apply(exact, share)
    }

    #[inline(always)]
    fn inputs(&self, batch: &Batch<T>, mut visit: impl FnMut(OpInput)) {
        self.scalars.source(batch, &mut visit);
        for (axis, &at) in Layer::AXES.iter().enumerate() {
            let (scales, biases) = (self.layer.scales[axis], self.layer.biases[axis]);
            if scales.is_present() {
                visit(scales.input(batch.index, size_of::<f32>(), at));
            }
            if biases.is_present() {
                visit(biases.input(batch.index, size_of::<T>(), at));
            }
        }
    }

    /// The light cases are a transformer's products.
    #[inline(always)]
    fn light(&self) -> Option<impl OutputOp<Sum = Sum, Output = T>> {
        use Activation::{FastGeluTanh, Gelu, GeluTanh, Identity, Relu, Silu};

        let is_light = match (IS_GATED, self.parts, self.layer.activation) {
            (false, BIAS, Gelu | GeluTanh | FastGeluTanh) | (true, 0, Silu) => true,
            (false, BIAS, Identity | Relu) | (false, SCALES, Identity) => size_of::<T>() == 2,
            _ => false,
        };
        is_light.then_some(Light(*self))
    }

    /// The special case is a quantised product, which has only scales.
    #[inline(always)]
    fn specialize(&self, mut run: impl FnMut(&Self)) {
        match (IS_GATED, self.parts, self.layer.activation) {
            (false, SCALES, Activation::Identity) => run(&self.with(SCALES, Activation::Identity)),
            _ => run(self),
        }
    }
}

/// An operation that is plain SwiGLU, a bias with or without a ReLU or a GELU, or both scales.
/// [Specialised](OutputOp::specialize), it has no branches.
#[derive(Clone, Copy)]
struct Light<T: Scaled, Sum, const IS_GATED: bool, F>(LinearLayer<T, Sum, IS_GATED, F>);

impl<T, Sum, const IS_GATED: bool, F> OutputOp for Light<T, Sum, IS_GATED, F>
where
    T: Scaled<Scalar = f32> + Real + Pod,
    Sum: Real,
    F: Format<T, f32>,
{
    type Sum = Sum;
    type Output = T;

    const IS_PAIRED: bool = IS_GATED;

    #[inline(always)]
    fn apply<S: Share<T>>(&self, accumulators: Array<Sum, S::Len>, share: &S) -> Array<T, S::Len> {
        self.0.apply(accumulators, share)
    }

    #[inline(always)]
    fn inputs(&self, batch: &Batch<T>, mut visit: impl FnMut(OpInput)) {
        // Scales of the rows are read one by one, so a tile at their edge is as good as any.
        let Layer { scales: [_, scales], biases: [_, bias], .. } = &self.0.layer;
        match self.0.parts {
            _ if IS_GATED => {}
            SCALES => visit(scales.input(batch.index, size_of::<f32>(), Projection::PER_COLUMN)),
            _ => visit(bias.input(batch.index, size_of::<T>(), Projection::PER_COLUMN)),
        }
    }

    #[inline(always)]
    fn specialize(&self, mut run: impl FnMut(&Self)) {
        match self.0.layer.activation {
            _ if IS_GATED => run(&Self(self.0.with(0, Activation::Silu))),
            _ if size_of::<T>() == 2 && self.0.parts == SCALES => {
                run(&Self(self.0.with(SCALES, Activation::Identity)));
            }
            // A ReLU is a clamp from below, so one copy of the code serves both.
            activation @ (Activation::Identity | Activation::Relu) if size_of::<T>() == 2 => {
                let mut clamped = self.0.with(BIAS | CLAMP, Activation::Identity);
                let least = if activation == Activation::Relu { 0.0 } else { f32::NEG_INFINITY };
                clamped.layer.range = [least, f32::INFINITY];
                run(&Self(clamped));
            }
            Activation::Gelu => run(&Self(self.0.with(BIAS, Activation::Gelu))),
            Activation::GeluTanh => run(&Self(self.0.with(BIAS, Activation::GeluTanh))),
            _ => run(&Self(self.0.with(BIAS, Activation::FastGeluTanh))),
        }
    }
}

/// activation(gate)·up, in both places of each pair.
#[inline(always)]
fn gate<N: Length>(values: Array<f32, N>, activation: Activation) -> Array<f32, N> {
    let mut gates = Array::<f32, N::Half>::from_fn(|pair| values.get(2 * pair));
    activation.apply(gates.as_mut_slice());
    Array::from_fn(|index| gates.get(index / 2) * values.get(index | 1))
}
