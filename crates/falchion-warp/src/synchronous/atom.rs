//! `mma.sync` as an atom, for real and complex numbers.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::Arch;
use falchion_arch::mma::{F64M8N8K4, F64M16N8K8, Mma, Tf32M16N8K8};
use falchion_core::{ConvertFrom, Element, GemmCoord, c64, tf32};

use super::conjugate::{CONJUGATED, negated};

/// A matrix product of one warp, made of one kind of `mma.sync`: any [`Mma`], a [`ComplexMma`] or
/// [`HopperTf32`].
/// The trait is sealed.
///
/// Its operands lie among the lanes as the [instruction's](falchion_arch::mma#fragments) do.
#[doc(alias = "MMA_Atom")]
#[diagnostic::on_unimplemented(message = "`{Self}` is not an `mma.sync` instruction")]
pub trait WarpAtom: 'static + Sealed {
    /// The instruction.
    type Instruction: Mma;
    /// The elements of A.
    type ElementA: Element;
    /// The elements of B.
    type ElementB: Element;
    /// The elements of the result.
    type Sum: ConvertFrom<Self::Sum> + Pod;

    /// One lane's share of A.
    type A: Pod;
    /// One lane's share of B.
    type B: Pod;
    /// One lane's share of the result.
    type Sums: Pod;

    /// M, N and K.
    const SHAPE: GemmCoord;
    /// The oldest architecture that can run the atom.
    const ARCH: Arch = <Self::Instruction as Mma>::ARCH;

    /// `a · b + accumulators`. All 32 lanes make the call.
    #[track_caller]
    fn multiply_add(a: &Self::A, b: &Self::B, accumulators: Self::Sums) -> Self::Sums;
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

    const SHAPE: GemmCoord = <I as Mma>::SHAPE;

    #[inline(always)]
    fn multiply_add(a: &Self::A, b: &Self::B, accumulators: Self::Sums) -> Self::Sums {
        <I as Mma>::multiply_add(*a, *b, accumulators)
    }
}

/// [`Tf32M16N8K8`] on Hopper, which has one instruction to round an `f32` to `tf32`. Ties go to even, as TMA's do.
#[derive(Debug)]
pub enum HopperTf32 {}

impl Sealed for HopperTf32 {}

impl WarpAtom for HopperTf32 {
    type Instruction = Tf32M16N8K8;
    type ElementA = tf32;
    type ElementB = tf32;
    type Sum = f32;
    type A = <Tf32M16N8K8 as WarpAtom>::A;
    type B = <Tf32M16N8K8 as WarpAtom>::B;
    type Sums = <Tf32M16N8K8 as WarpAtom>::Sums;

    const SHAPE: GemmCoord = <Tf32M16N8K8 as WarpAtom>::SHAPE;
    const ARCH: Arch = Arch::Sm90a;

    #[inline(always)]
    fn multiply_add(a: &Self::A, b: &Self::B, accumulators: Self::Sums) -> Self::Sums {
        <Tf32M16N8K8 as WarpAtom>::multiply_add(a, b, accumulators)
    }
}

/// The 8×8×4 product of [`c64`] matrices, from the `f64` instruction `I`: four of [`F64M8N8K4`], or
/// one of [`F64M16N8K8`].
#[doc(alias = "MmaComplexTensorOp")]
#[derive(Debug)]
pub struct ComplexMma<I>(PhantomData<I>);

macro_rules! complex_atoms {
    ($($instruction:ty => $multiply_add:ident;)*) => {$(
        impl Sealed for ComplexMma<$instruction> {}

        impl WarpAtom for ComplexMma<$instruction> {
            type Instruction = $instruction;
            type ElementA = c64;
            type ElementB = c64;
            type Sum = c64;
            type A = c64;
            type B = c64;
            type Sums = [c64; 2];

            const SHAPE: GemmCoord = GemmCoord::new(8, 8, 4);

            #[inline(always)]
            fn multiply_add(a: &c64, b: &c64, [left, right]: [c64; 2]) -> [c64; 2] {
                let accumulators = $multiply_add(*a, *b, [left.re, right.re, left.im, right.im]);
                [c64::new(accumulators[0], accumulators[2]), c64::new(accumulators[1], accumulators[3])]
            }
        }
    )*};
}

complex_atoms! {
    F64M8N8K4 => part_by_part;
    F64M16N8K8 => as_real_blocks;
}

#[inline(always)]
#[track_caller]
fn part_by_part(a: c64, b: c64, accumulators: [f64; 4]) -> [f64; 4] {
    #[inline(always)]
    #[track_caller]
    fn add(a: f64, b: f64, accumulators: [f64; 2]) -> [f64; 2] {
        <F64M8N8K4 as Mma>::multiply_add([a], [b], accumulators)
    }
    let [of_a, of_b] = CONJUGATED.get();
    let (a, b) = (c64::new(a.re, negated(a.im, of_a)), c64::new(b.re, negated(b.im, of_b)));
    let (re, im) = (
        add(a.re, b.re, [accumulators[0], accumulators[1]]),
        add(a.re, b.im, [accumulators[2], accumulators[3]]),
    );
    let (re, im) = (add(negated(a.im, true), b.im, re), add(a.im, b.re, im));
    [re[0], re[1], im[0], im[1]]
}

/// A is taken as the real matrix [[re, −im], [im, re]], and B and the accumulators as [re, im]ᵀ. A number's
/// parts then stay in the neighbouring registers that they were loaded to.
#[inline(always)]
#[track_caller]
fn as_real_blocks(a: c64, b: c64, accumulators: [f64; 4]) -> [f64; 4] {
    // Conjugates only move that matrix's signs.
    let [of_a, of_b] = CONJUGATED.get();
    let block = [a.re, negated(a.im, of_a), negated(a.im, of_a == of_b), negated(a.re, of_b)];
    <F64M16N8K8 as Mma>::multiply_add(block, [b.re, b.im], accumulators)
}
