//! `mma.sync` as an atom, for real and complex numbers.

use core::array::from_fn;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use falchion_arch::mma::Mma;
use falchion_core::{Complex, Element, c64, math};

/// A matrix product of one warp, made of one kind of `mma.sync`: any [`Mma`], or a [`ComplexMma`].
/// The trait is sealed.
///
/// Its operands lie among the lanes as the [instruction's](falchion_arch::mma#fragments) do.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an `mma.sync` instruction")]
pub trait WarpAtom: 'static + Sealed {
    /// The instruction.
    type Instruction: Mma;
    /// The elements of A.
    type ElementA: Element;
    /// The elements of B.
    type ElementB: Element;
    /// The elements of the result.
    type Sum: Element + Pod;

    /// One lane's share of A.
    type A: Pod;
    /// One lane's share of B.
    type B: Pod;
    /// One lane's share of the result.
    type Sums: Pod;

    /// `a · b + sums`. All 32 lanes make the call.
    #[track_caller]
    fn multiply_add(a: &Self::A, b: &Self::B, sums: Self::Sums) -> Self::Sums;
}

pub trait Sealed {}

impl<I: Mma> Sealed for I {}

impl<I: Mma<ElementC: Pod>> WarpAtom for I {
    type Instruction = I;
    type ElementA = I::ElementA;
    type ElementB = I::ElementB;
    type Sum = I::ElementC;
    type A = I::RegistersA;
    type B = I::RegistersB;
    type Sums = I::RegistersC;

    #[inline(always)]
    fn multiply_add(a: &Self::A, b: &Self::B, sums: Self::Sums) -> Self::Sums {
        <I as Mma>::multiply_add(*a, *b, sums)
    }
}

/// The product of [`c64`] matrices, as four of the `f64` instruction `I`.
#[derive(Debug)]
pub struct ComplexMma<I>(PhantomData<I>);

impl<I> Sealed for ComplexMma<I> {}

impl<I: Mma<ElementA = f64, ElementB = f64, ElementC = f64>> WarpAtom for ComplexMma<I> {
    type Instruction = I;
    type ElementA = c64;
    type ElementB = c64;
    type Sum = c64;
    type A = [I::RegistersA; 2];
    type B = [I::RegistersB; 2];
    type Sums = [I::RegistersC; 2];

    #[inline(always)]
    fn multiply_add(a: &Self::A, b: &Self::B, sums: Self::Sums) -> Self::Sums {
        let (a, b, Complex { re, im }) = (split(a), split(b), split(&sums));
        let mut negated = b.im;
        for part in cast_slice_mut::<_, f64>(core::slice::from_mut(&mut negated)) {
            *part = math::neg(*part);
        }
        let (re, im) = (I::multiply_add(a.re, b.re, re), I::multiply_add(a.re, b.im, im));
        join([I::multiply_add(a.im, negated, re), I::multiply_add(a.im, b.re, im)])
    }
}

/// The real and the imaginary parts of some complex numbers. Only registers change their names.
#[inline(always)]
fn split<Parts: Pod>(numbers: &[Parts; 2]) -> Complex<Parts> {
    let (numbers, mut parts): (&[f64], [Parts; 2]) = (cast_slice(numbers), Zeroable::zeroed());
    let (flat, count) = (cast_slice_mut(&mut parts), numbers.len() / 2);
    for index in 0..2 * count {
        flat[index % 2 * count + index / 2] = numbers[index];
    }
    Complex::new(parts[0], parts[1])
}

#[inline(always)]
fn join<Parts: Pod>(parts: [Parts; 2]) -> [Parts; 2] {
    let (parts, mut numbers): (&[f64], [Parts; 2]) = (cast_slice(&parts), Zeroable::zeroed());
    let (pairs, count) = (cast_slice_mut::<_, [f64; 2]>(&mut numbers), parts.len() / 2);
    for (index, pair) in pairs.iter_mut().enumerate() {
        *pair = from_fn(|part| parts[part * count + index]);
    }
    numbers
}
