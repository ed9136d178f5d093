//! The output operation of BLAS.

use core::hint::select_unpredictable;
use core::marker::PhantomData;
use core::ptr::null;

use bytemuck::Pod;
use falchion_arch::global;
use falchion_core::{Array, ConvertFrom, Element, Length, c64};

use crate::factor::Factor;
use crate::form::{FORM, Form, HAS_WHOLE_ROWS, SOURCE};
use crate::format::{Fixed, Format};
use crate::{Batch, OpInput, OutputOp, Projection, Share};

/// An element of D, with the type in which it is computed. The trait is sealed.
///
/// That is `f32` for the real floats up to `f32` and for integers up to 8 bits, `f64` for `f64` and
/// `i32`, and the type itself for complex numbers.
pub trait Scaled: ConvertFrom<Self::Scalar> + sealed::Sealed {
    /// The type of α, β and α·sum + β·c.
    type Scalar: ConvertFrom<Self> + Pod + Factor;

    /// Rounds a number to a scalar. A real one takes its real part.
    fn scalar(value: c64) -> Self::Scalar;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! scaled {
    (@ Complex, $scalar:ty, $value:ident) => { <$scalar>::convert_from($value) };
    (@ $class:ident, $scalar:ty, $value:ident) => { $value.re as $scalar };
    ($variant:ident, $output:ty, $class:ident, $bits:tt, $scalar:ty) => {
        impl sealed::Sealed for $output {}

        impl Scaled for $output {
            type Scalar = $scalar;

            #[inline(always)]
            fn scalar(value: c64) -> $scalar {
                scaled!(@ $class, $scalar, value)
            }
        }
    };
}

falchion_core::for_each_element!(scaled);

/// D = α·sum + β·C, computed in `T`'s [scalar type](Scaled) and rounded to nearest even. Integers
/// and 8-bit floats saturate. When β is 0, C is not read. A part of a complex α or β that is 0 makes
/// no NaN of an infinity.
#[doc(alias = "LinearCombinationClamp")]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LinearCombination<T: Scaled, Sum = f32, F = Fixed> {
    alpha: T::Scalar,
    beta: T::Scalar,
    /// Where α and β are to be read instead, or null.
    addresses: [*const T::Scalar; 2],
    types: PhantomData<(Sum, F)>,
}

impl<T: Scaled, Sum> LinearCombination<T, Sum> {
    /// The operation with these scalars.
    pub const fn new(alpha: T::Scalar, beta: T::Scalar) -> Self {
        Self { alpha, beta, addresses: [null(); 2], types: PhantomData }
    }

    /// Reads α, β or both when the kernel runs, each from its address unless that is null. If that α
    /// is 0, the accumulators do not count, even if they are NaN.
    ///
    /// # Safety
    /// An address that is not null must be global memory, aligned to a scalar's size, in each launch that
    /// uses the result.
    pub const unsafe fn reading(self, alpha: *const T::Scalar, beta: *const T::Scalar) -> Self {
        Self { addresses: [alpha, beta], ..self }
    }
}

impl<T: Scaled, Sum, F> LinearCombination<T, Sum, F> {
    /// The operation with the same scalars, for other accumulators or another [`Format`].
    #[inline(always)]
    pub fn retyped<OtherSum, OtherFormat>(&self) -> LinearCombination<T, OtherSum, OtherFormat> {
        let Self { alpha, beta, addresses, .. } = *self;
        LinearCombination { alpha, beta, addresses, types: PhantomData }
    }

    /// The same operation, with all as a constant that the running kernel's [form](crate::form) fixes.
    #[inline(always)]
    fn as_loaded(&self) -> Self {
        self.in_form(select_unpredictable(HAS_WHOLE_ROWS.get(), FORM.get(), Form::LINEAR))
    }

    #[inline(always)]
    pub(crate) fn in_form(&self, form: Form) -> Self {
        let [one, zero] = [c64::ONE, c64::ZERO].map(T::scalar);
        let beta = select_unpredictable(form.has(SOURCE), one, zero);
        Self {
            alpha: select_unpredictable(form.is_fixed(), one, self.alpha),
            beta: select_unpredictable(form.is_fixed(), beta, self.beta),
            addresses: self.addresses.map(|it| select_unpredictable(form.is_fixed(), null(), it)),
            types: PhantomData,
        }
    }

    /// Whether α and β are both in the kernel's parameters.
    #[inline(always)]
    pub(crate) fn is_on_host(&self) -> bool {
        self.addresses[0].is_null() & self.addresses[1].is_null()
    }

    /// The operation with the α and β in the kernel's parameters.
    #[inline(always)]
    pub(crate) fn on_host(&self) -> Self {
        Self { addresses: [null(); 2], ..self.retyped() }
    }

    /// Whether α is not known to be 1.
    #[inline(always)]
    pub(crate) fn may_scale(&self) -> bool {
        !self.addresses[0].is_null() | (self.alpha != T::scalar(c64::ONE))
    }

    /// Whether β is not known to be 0.
    #[inline(always)]
    pub(crate) fn may_read_source(&self) -> bool {
        !self.addresses[1].is_null() | (self.beta != T::Scalar::default())
    }

    /// The value of α. This also clears `accumulators` if they do not count.
    #[inline(always)]
    pub(crate) fn alpha<U: Element, N: Length>(&self, accumulators: &mut Array<U, N>) -> T::Scalar {
        let (mut alpha, at_alpha) = (self.alpha, self.addresses[0]);
        if !at_alpha.is_null() {
            // SAFETY: `reading` vouched for the address.
            alpha = unsafe { global::load(at_alpha) };
            if alpha == T::Scalar::default() {
                *accumulators = Array::ZERO;
            }
        }
        alpha
    }

    /// Names C, if it counts.
    #[inline(always)]
    pub(crate) fn source(&self, batch: &Batch<T>, mut visit: impl FnMut(OpInput)) {
        if self.beta() != T::Scalar::default() {
            visit(OpInput::new(&batch.c, Projection::PER_ELEMENT));
        }
    }

    #[inline(always)]
    pub(crate) fn beta(&self) -> T::Scalar {
        let at_beta = self.addresses[1];
        // SAFETY: `reading` vouched for the address.
        if at_beta.is_null() { self.beta } else { unsafe { global::load(at_beta) } }
    }
}

impl<T, Sum, F> OutputOp for LinearCombination<T, Sum, F>
where
    T: Scaled<Scalar: ConvertFrom<Sum>>,
    Sum: Element,
    F: Format<T, Sum>,
{
    type Sum = Sum;
    type Output = T;

    const HAS_OPERANDS: bool = false;
    const TAKES_MASK: bool = crate::mask::suits::<T, Sum>();

    #[inline(always)]
    fn light(&self) -> Option<impl OutputOp<Sum = Sum, Output = T>> {
        let scalars = self.as_loaded();
        let is_light = scalars.is_on_host() & !scalars.may_read_source();
        is_light.then_some(Scale::<T, Sum, F>(scalars.alpha, PhantomData))
    }

    #[inline(always)]
    fn brief(&self) -> Option<impl OutputOp<Sum = Sum, Output = T>> {
        self.light()
    }

    #[inline(always)]
    fn blend(&self) -> Option<impl OutputOp<Sum = Sum, Output = T>> {
        let scalars = self.as_loaded();
        let blend = Blend::<T, Sum, F>(scalars.alpha, scalars.beta, PhantomData);
        (scalars.is_on_host() & scalars.may_read_source()).then_some(blend)
    }

    #[inline(always)]
    fn inputs(&self, batch: &Batch<T>, visit: impl FnMut(OpInput)) {
        self.as_loaded().source(batch, visit);
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<T>>(
        &self,
        mut accumulators: Array<Sum, S::Len>,
        share: &S,
    ) -> Array<T, S::Len> {
        let scalars = self.as_loaded();
        let (alpha, beta) = (scalars.alpha(&mut accumulators), scalars.beta());
        if beta != T::Scalar::default() {
            Blend::<T, Sum, F>(alpha, beta, PhantomData).apply(accumulators, share)
        } else {
            Scale::<T, Sum, F>(alpha, PhantomData).apply(accumulators, share)
        }
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply_exact<S: Share<T>>(
        &self,
        _: Array<Sum, S::Len>,
        exact: Array<f64, S::Len>,
        share: &S,
    ) -> Array<T, S::Len> {
        let mut accumulators = exact.map(|sum| T::scalar(c64::new(sum, 0.0)));
        let scalars = self.as_loaded();
        let (alpha, beta) = (scalars.alpha(&mut accumulators), scalars.beta());
        F::from_scalars(if beta != T::Scalar::default() {
            accumulators
                .zip(F::to_scalars(share.source()), |sum, c| alpha.times_plus(sum, beta.times(c)))
        } else {
            accumulators.map(|sum| alpha.times(sum))
        })
    }
}

/// D = α·sum + β·C.
#[derive(Clone, Copy)]
struct Blend<T: Scaled, Sum, F>(T::Scalar, T::Scalar, PhantomData<(Sum, F)>);

impl<T, Sum, F> OutputOp for Blend<T, Sum, F>
where
    T: Scaled<Scalar: ConvertFrom<Sum>>,
    Sum: Element,
    F: Format<T, Sum>,
{
    type Sum = Sum;
    type Output = T;

    const HAS_OPERANDS: bool = false;

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<T>>(&self, accumulators: Array<Sum, S::Len>, share: &S) -> Array<T, S::Len> {
        let Self(alpha, beta, _) = *self;
        let blend = |sum, c| alpha.times_plus(T::Scalar::convert_from(sum), beta.times(c));
        F::from_scalars(accumulators.zip(F::to_scalars(share.source()), blend))
    }
}

/// D = α·sum.
#[derive(Clone, Copy)]
struct Scale<T: Scaled, Sum, F>(T::Scalar, PhantomData<(Sum, F)>);

impl<T, Sum, F> OutputOp for Scale<T, Sum, F>
where
    T: Scaled<Scalar: ConvertFrom<Sum>>,
    Sum: Element,
    F: Format<T, Sum>,
{
    type Sum = Sum;
    type Output = T;

    const HAS_OPERANDS: bool = false;

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<T>>(&self, accumulators: Array<Sum, S::Len>, _: &S) -> Array<T, S::Len> {
        match self.0 == T::scalar(c64::ONE) {
            true => F::from_sums(accumulators),
            false => {
                F::from_scalars(accumulators.convert::<T::Scalar>().map(|sum| self.0.times(sum)))
            }
        }
    }

    #[inline(always)]
    fn specialize(&self, mut run: impl FnMut(&Self)) {
        let one = T::scalar(c64::ONE);
        if self.0 == one { run(&Self(one, PhantomData)) } else { run(self) }
    }
}
