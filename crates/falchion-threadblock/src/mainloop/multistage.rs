//! Ampere's loop over K.

use falchion_arch::shared::SharedPtr;
use falchion_arch::{Arch, async_copy, thread};
use falchion_core::MatrixCoord;
use falchion_warp::{Accumulator, WarpMma};

use super::feed::{FeedA, FeedB};
use super::ring::Reader;
use super::sealed::Sealed;
use super::{Mainloop, Operands, WarpConfig, WarpGrid};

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
        let (mut a, mut b) = operands.feeds::<C>(corner, shared);
        let (mut reader, mut accumulator) = (Reader::<C>::new(shared), Accumulator::zero());
        const { super::validate::<C, Self>() };
        let loads = WarpGrid::<C>::LOADS;

        for _ in 1..C::STAGES {
            start_next(&mut a, &mut b);
        }
        wait_for_oldest::<C>();

        // Fragments are loaded one product ahead, also from one stage into the next.
        let mut fragments = reader.load(0);
        for _ in 0..operands.k_tiles::<C>() {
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
}

#[inline(always)]
fn start_next<C: WarpConfig>(a: &mut FeedA<C>, b: &mut FeedB<C>) {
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
