//! Ampere's loop over K.

use falchion_arch::shared::SharedPtr;
use falchion_arch::{Arch, async_copy, thread};
use falchion_core::MatrixCoord;
use falchion_warp::{Accumulator, WarpMma};

use super::feed::Feeding;
use super::ring::Reader;
use super::sealed::Sealed;
use super::{
    ImplicitMainloop, ImplicitOperands, Mainloop, Operands, WarpConfig, WarpGrid, implicit,
};
use crate::scheduler::Work;

/// While the warps multiply one stage, asynchronous copies fill all the others. There are 2 to 8 stages.
#[doc(alias("MmaMultistage", "MainloopSm80CpAsync"))]
#[derive(Clone, Copy, Debug)]
pub struct Multistage;

impl Sealed for Multistage {}

impl Mainloop for Multistage {
    const ARCH: Arch = Arch::Sm80;

    #[inline(always)]
    fn multiply<C: WarpConfig>(
        operands: &Operands,
        corner: MatrixCoord,
        shared: SharedPtr<u8>,
    ) -> Accumulator<C::Mma> {
        run::<C>(operands.feeds::<C>(corner, shared), operands.k_tiles::<C>(), shared)
    }
}

impl ImplicitMainloop for Multistage {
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
    let (mut reader, mut accumulator) = (Reader::<C>::new(shared), Accumulator::zero());
    const { super::validate::<C, Multistage>() };
    let loads = WarpGrid::<C>::LOADS;

    for _ in 1..C::STAGES {
        start_next(&mut a, &mut b);
    }
    wait_for_oldest::<C>();

    // Fragments are loaded one product ahead, also from one stage into the next.
    let mut fragments = reader.load(0);
    for _ in 0..k_tiles {
        for index in 0..loads {
            if index + 1 == loads {
                wait_for_oldest::<C>();
                reader.advance();
            }
            let next = reader.load((index + 1) % loads);
            // This fills the stage that was read before the last barrier. ptxas moves no load
            // ahead of a copy, so the copies come together and after the first loads.
            if index == 0 {
                start_next(&mut a, &mut b);
            }
            C::Mma::multiply_add(&fragments, &mut accumulator);
            fragments = next;
        }
    }
    async_copy::wait::<0>();
    thread::sync_threads();
    accumulator
}

#[inline(always)]
pub(super) fn start_next(a: &mut impl Feeding, b: &mut impl Feeding) {
    a.copy();
    b.copy();
    async_copy::commit();
    a.advance();
    b.advance();
}

/// Waits until every thread's share of the oldest of the `STAGES - 1` tiles in flight has landed.
#[inline(always)]
pub(super) fn wait_for_oldest<C: WarpConfig>() {
    match C::STAGES {
        2 => async_copy::wait::<0>(),
        3 => async_copy::wait::<1>(),
        4 => async_copy::wait::<2>(),
        5 => async_copy::wait::<3>(),
        6 => async_copy::wait::<4>(),
        7 => async_copy::wait::<5>(),
        _ => async_copy::wait::<6>(),
    }
    thread::sync_threads();
}
