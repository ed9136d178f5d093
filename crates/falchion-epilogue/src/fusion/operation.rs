//! A fusion as an output operation.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::{Array, MatrixCoord, Real};

use super::parameter::Outputs;
use super::slots::Slots;
use super::totals::Totals;
use super::values::{Block, Context};
use super::{Fusion, Values};
use crate::operand::{Access, Use};
use crate::{Batch, LinearCombination, LinearLayer, OpInput, OutputOp, Projection, Scaled, Share};

/// The operation that evaluates `F` on an accumulator of `Sum`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[doc(hidden)]
pub struct Fused<F, Sum> {
    fusion: F,
    slots: Slots,
    sum: PhantomData<Sum>,
}

/// What a kernel's declaration can name as its output.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot finish a product whose sums are `{Sum}`",
    note = "name a type that implements `Fusion`, or `LinearCombination<D, {Sum}>`"
)]
#[doc(hidden)]
pub trait IntoOutputOp<Sum> {
    type Op;
    /// What a launch takes beside its problem, or `Nothing`.
    type Fusion<Nothing>;
}

#[diagnostic::do_not_recommend]
impl<F: Fusion, Sum: Real> IntoOutputOp<Sum> for F {
    type Op = Fused<F, Sum>;
    type Fusion<Nothing> = F;
}

impl<T: Scaled, Sum, F> IntoOutputOp<Sum> for LinearCombination<T, Sum, F> {
    type Op = Self;
    type Fusion<Nothing> = Nothing;
}

impl<T: Scaled> IntoOutputOp<T> for crate::LinearBias<T> {
    type Op = Self;
    type Fusion<Nothing> = Nothing;
}

impl<T: Scaled, Sum, const IS_GATED: bool, F> IntoOutputOp<Sum>
    for LinearLayer<T, Sum, IS_GATED, F>
{
    type Op = Self;
    type Fusion<Nothing> = Nothing;
}

/// The type that `build` returns has no name, but the function's type leads to it.
const fn is_paired<F, V: Values>(_build: &impl FnOnce(F) -> V) -> bool {
    matches!(V::IS_PAIRED, Some(true))
}

const fn reads_c<F, V: Values>(_build: &impl FnOnce(F) -> V) -> bool {
    V::READS_C
}

const fn written<F, V: Values>(_build: &impl FnOnce(F) -> V) -> Outputs {
    V::OUTPUTS
}

impl<F: Fusion, Sum> Fused<F, Sum> {
    /// Whether the fusion reads the problem's C.
    pub const READS_C: bool = reads_c(&F::build);

    /// Whether the fusion pairs columns. Every kernel reads this, so the fusion's outputs are checked here.
    const PAIRS_COLUMNS: bool = {
        if let Some(declared) = F::OUTPUTS {
            written(&F::build).require(declared);
        }
        is_paired(&F::build)
    };

    #[inline(always)]
    pub const fn new(fusion: F) -> Self {
        Self { fusion, slots: Slots::NONE, sum: PhantomData }
    }

    /// The operation of a launch, whose reductions have these `slots`.
    pub const fn with_slots(self, slots: Slots) -> Self {
        Self { slots, ..self }
    }

    /// Names the vectors and matrices that the fusion uses.
    #[inline(always)]
    pub fn operands(&self, mut visit: impl FnMut(Use<'_>)) {
        self.fusion.build().operands(Context::new(Self::PAIRS_COLUMNS), &mut visit);
    }
}

impl<F: Fusion + 'static, Sum: Real> OutputOp for Fused<F, Sum> {
    type Sum = Sum;
    type Output = F::Output;

    const IS_PAIRED: bool = Self::PAIRS_COLUMNS;
    const NEEDS_PAIRS: bool = written(&F::build).needs_pairs;
    const WRITES_D: bool = !written(&F::build).discards;
    const REDUCED: [u32; 3] = written(&F::build).reduced;

    #[inline(always)]
    fn finish_reductions(&self, is_computed: impl Fn(u32, u32, MatrixCoord) -> bool) {
        let mut totals = Totals { slots: &self.slots, is_computed };
        self.fusion.build().operands(Context::new(Self::IS_PAIRED), &mut totals);
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<F::Output>>(
        &self,
        accumulators: Array<Sum, S::Len>,
        share: &S,
    ) -> Array<F::Output, S::Len> {
        let block = Summed { accumulators, share, slots: &self.slots };
        let value = self.fusion.build().evaluate(&block, Context::new(Self::IS_PAIRED));
        let values = Array::from_fn(
            #[inline(always)]
            |index| value(index as u32),
        );
        values.convert()
    }

    #[inline(always)]
    fn apply_exact<S: Share<F::Output>>(
        &self,
        _: Array<Sum, S::Len>,
        exact: Array<f64, S::Len>,
        share: &S,
    ) -> Array<F::Output, S::Len> {
        Fused::<F, f64>::new(self.fusion).with_slots(self.slots).apply(exact, share)
    }

    #[inline(always)]
    fn light(&self) -> Option<impl OutputOp<Sum = Sum, Output = F::Output>> {
        let mut is_light = !Self::READS_C;
        self.operands(
            #[inline(always)]
            |Use { at, access, .. }| {
                is_light &= access == Access::Read && !(at.has_rows && at.has_columns);
            },
        );
        is_light.then_some(*self)
    }

    #[inline(always)]
    fn inputs(&self, batch: &Batch<F::Output>, mut visit: impl FnMut(OpInput)) {
        if Self::READS_C {
            visit(OpInput::new(&batch.c, Projection::PER_ELEMENT.paired(Self::IS_PAIRED)));
        }
        self.operands(
            #[inline(always)]
            |Use { operand, at, bytes, access }| {
                if access == Access::Read {
                    visit(operand.input(batch.index, bytes, at));
                }
            },
        );
    }
}

struct Summed<'a, Sum: Real, T: Real, S: Share<T>> {
    accumulators: Array<Sum, S::Len>,
    share: &'a S,
    slots: &'a Slots,
}

impl<Sum: Real, T: Real + Pod, S: Share<T>> Block for Summed<'_, Sum, T, S> {
    type Output = T;
    type Share = S;

    #[inline(always)]
    fn share(&self) -> &S {
        self.share
    }

    #[inline(always)]
    fn sums<U: Real>(&self) -> Array<U, S::Len> {
        self.accumulators.convert()
    }

    #[inline(always)]
    fn slots(&self) -> &Slots {
        self.slots
    }
}
