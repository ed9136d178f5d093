//! `wgmma` as data, alone and repeated.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::sibling::OrSibling;
use falchion_arch::wgmma::{self, Input, Multiplies, Registers};
use falchion_arch::{Arch, warpgroup};
use falchion_core::{GemmCoord, MatrixCoord};
use falchion_layout::{Layout, layout};

use super::SharedOperand;
use crate::sealed::Sealed;
use crate::{OperandTile, TiledMma};

/// A matrix product that a warpgroup computes with one instruction. The trait is sealed.
#[doc(alias = "MMA_Atom")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an instruction: use `Wgmma<T, N>` with N a multiple of 8 up to 256",
    note = "T is `f16`, `bf16`, `tf32`, `e4m3`, `e5m2`, `i8` or `u8`"
)]
pub trait WarpgroupAtom: Sealed + 'static {
    /// The elements of A.
    type ElementA: Multiplies<Self::ElementB>;
    /// The elements of B.
    type ElementB: Input;
    /// One thread's share of the accumulator.
    type Registers: Registers<Sum = <Self::ElementA as Input>::Sum> + Pod;

    /// The extent of the product.
    const SHAPE: GemmCoord;
    /// Whether the atom is an [`OrSibling`].
    const HAS_SIBLINGS: bool = false;
}

/// Hopper's product of 64 rows by N columns, over 32 bytes of K. Floats accumulate in `f32`, and integers
/// in `i32`.
#[doc(alias("GMMA", "SM90_64x128x16_F32F16F16_SS"))]
#[derive(Debug)]
pub struct Wgmma<A, const N: usize, B = A>(PhantomData<(A, B)>);

macro_rules! wgmma_atoms {
    ($($n:literal)*) => {$(
        impl<A: Multiplies<B>, B: Input> Sealed for Wgmma<A, $n, B> {}

        impl<A: Multiplies<B>, B: Input> WarpgroupAtom for Wgmma<A, $n, B> {
            type ElementA = A;
            type ElementB = B;
            type Registers = [A::Sum; $n / 2];

            const SHAPE: GemmCoord = GemmCoord::new(64, $n, 256 / A::BITS);
        }
    )*};
}

wgmma_atoms! {
    8 16 24 32 40 48 56 64 72 80 88 96 104 112 120 128
    136 144 152 160 168 176 184 192 200 208 216 224 232 240 248 256
}

impl<A: WarpgroupAtom> Sealed for OrSibling<A> {}

#[diagnostic::do_not_recommend]
impl<A: WarpgroupAtom> WarpgroupAtom for OrSibling<A> {
    type ElementA = A::ElementA;
    type ElementB = A::ElementB;
    type Registers = A::Registers;

    const SHAPE: GemmCoord = A::SHAPE;
    const HAS_SIBLINGS: bool = true;
}

/// The product of one warpgroup: an atom, repeated down the rows. The trait is sealed.
pub trait WarpgroupMma:
    TiledMma<
        ElementA = <Self::Atom as WarpgroupAtom>::ElementA,
        ElementB = <Self::Atom as WarpgroupAtom>::ElementB,
        Sum = <<Self::Atom as WarpgroupAtom>::ElementA as Input>::Sum,
    >
{
    /// The instruction.
    type Atom: WarpgroupAtom;

    /// How many atoms are stacked.
    const REPEATS: u32;
}

/// `REPEATS` of the atom `A`, one below the other.
///
/// ```
/// use falchion_core::{MatrixCoord, bf16};
/// use falchion_warp::{Repeated, TiledMma, Wgmma};
///
/// type Mma = Repeated<Wgmma<bf16, 256>, 1>;
/// assert_eq!(Mma::ACCUMULATOR.to_string(), "((4,8,4),(2,2,32,1)):((128,1,16),(64,8,512,64))");
/// assert_eq!(Mma::thread_offset(37) + Mma::value_offset(6), MatrixCoord::new(25, 10));
/// ```
#[derive(Debug)]
pub struct Repeated<A, const REPEATS: usize>(PhantomData<A>);

impl<A: WarpgroupAtom, const REPEATS: usize> Sealed for Repeated<A, REPEATS> {}

impl<A: WarpgroupAtom, const REPEATS: usize> TiledMma for Repeated<A, REPEATS> {
    type ElementA = A::ElementA;
    type ElementB = A::ElementB;
    type Sum = <A::ElementA as Input>::Sum;
    type Registers = [A::Registers; REPEATS];

    const ARCH: Arch = Arch::Sm90a;
    const HAS_SIBLINGS: bool = A::HAS_SIBLINGS;
    const INSTRUCTION: GemmCoord = A::SHAPE;
    const THREADS: u32 = warpgroup::THREADS;
    const EXTENT: MatrixCoord = MatrixCoord::new(REPEATS as u32 * A::SHAPE.m, A::SHAPE.n);
    // Threads: (column pair, row, warp). Values: (column, row + 8, block of 8 columns, atom).
    const ACCUMULATOR: Layout = {
        let (column, blocks) = (Self::EXTENT.row, A::SHAPE.n / 8);
        layout!(
            ((4, 8, 4), (2, 2, blocks, REPEATS)) :
            (({2 * column}, 1, 16), (column, 8, {8 * column}, 64))
        )
    };
    const RUN: u32 = 2;
}

impl<A: WarpgroupAtom, const REPEATS: usize> WarpgroupMma for Repeated<A, REPEATS> {
    type Atom = A;

    const REPEATS: u32 = REPEATS as u32;
}

/// The registers of each atom of an accumulator.
#[inline(always)]
pub(super) fn atoms<M: WarpgroupMma>(
    registers: &mut M::Registers,
) -> &mut [<M::Atom as WarpgroupAtom>::Registers] {
    bytemuck::cast_slice_mut(core::slice::from_mut(registers))
}

/// Starts the instruction of `M`, which adds to `accumulators` if it `ADDS`, and otherwise replaces them.
///
/// # Safety
/// As for [`wgmma::multiply_add`].
#[inline(always)]
#[track_caller]
pub(super) unsafe fn multiply<M: WarpgroupMma, const ADDS: bool>(
    accumulators: &mut <M::Atom as WarpgroupAtom>::Registers,
    a: SharedOperand<impl OperandTile<Element = M::ElementA>>,
    b: SharedOperand<impl OperandTile<Element = M::ElementB>>,
) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        if const { M::HAS_SIBLINGS } {
            wgmma::multiply_or_sibling::<ADDS, _, _, _, _>(accumulators, a.0, b.0);
        } else if ADDS {
            wgmma::multiply_add(accumulators, a.0, b.0);
        } else {
            wgmma::multiply(accumulators, a.0, b.0);
        }
    }
}
