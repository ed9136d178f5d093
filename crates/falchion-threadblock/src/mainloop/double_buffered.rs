//! Turing's loop over K.

use falchion_arch::shared::SharedPtr;
use falchion_arch::{Arch, thread};
use falchion_core::MatrixCoord;
use falchion_warp::{Accumulator, WarpMma};

use super::feed::Feeding;
use super::ring::Reader;
use super::sealed::Sealed;
use super::{
    ImplicitMainloop, ImplicitOperands, Mainloop, Operands, WarpConfig, WarpGrid, implicit,
};
use crate::scheduler::Work;

/// While the warps multiply one stage, the next tiles travel through registers into the other.
#[doc(alias = "MmaPipelined")]
#[derive(Clone, Copy, Debug)]
pub struct DoubleBuffered;

impl Sealed for DoubleBuffered {}

impl Mainloop for DoubleBuffered {
    const ARCH: Arch = Arch::Sm75;

    #[inline(always)]
    fn multiply<C: WarpConfig>(
        operands: &Operands,
        corner: MatrixCoord,
        shared: SharedPtr<u8>,
    ) -> Accumulator<C::Mma> {
        run::<C>(operands.feeds::<C>(corner, shared), operands.k_tiles::<C>(), shared)
    }
}

impl ImplicitMainloop for DoubleBuffered {
    #[inline(always)]
    fn multiply_implicit<C: WarpConfig>(
        operands: &impl ImplicitOperands,
        work: &Work,
        shared: SharedPtr<u8>,
    ) -> Accumulator<C::Mma> {
        let (feeds, k_tiles) = implicit::feeds::<C>(operands, work, shared);
        run::<C>(feeds, k_tiles, shared)
    }
}

#[inline(always)]
fn run<C: WarpConfig>(
    (mut a, mut b): (impl Feeding, impl Feeding),
    k_tiles: u32,
    shared: SharedPtr<u8>,
) -> Accumulator<C::Mma> {
    const { super::validate::<C, DoubleBuffered>() };
    let (mut reader, mut accumulator) = (Reader::<C>::new(shared), Accumulator::zero());

    let mut held = (a.load(), b.load());
    for _ in 0..k_tiles {
        // This stage was last read two k-tiles ago, and a barrier lies between.
        a.store(&held.0);
        b.store(&held.1);
        thread::sync_threads();

        a.advance();
        b.advance();
        held = (a.load(), b.load());
        for index in 0..WarpGrid::<C>::LOADS {
            C::Mma::multiply_add(&reader.load(index), &mut accumulator);
        }
        reader.advance();
    }
    thread::sync_threads();
    accumulator
}
