//! Ampere's loop over K.

use falchion_arch::shared::SharedPtr;
use falchion_arch::{Arch, async_copy, thread};
use falchion_core::MatrixCoord;
use falchion_warp::{Accumulator, WarpMma};

use super::ring::Reader;
use super::sealed::Sealed;
use super::{Mainloop, Operands, WarpConfig, WarpGrid};

/// While the warps multiply one stage, asynchronous copies fill all the others. It takes 2 to 8.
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
        let loads = WarpGrid::<C>::LOADS;
        // The copies of a step are spread between its products, and end before its barrier.
        let parts = (loads - 1).max(1);

        for _ in 1..C::STAGES {
            a.copy(0, 1);
            b.copy(0, 1);
            async_copy::commit();
            a.advance();
            b.advance();
        }
        wait_for_oldest::<C>();

        let mut ahead = loads_ahead::<C>().then(
            #[inline(always)]
            || reader.load(0),
        );
        for _ in 0..operands.steps::<C>() {
            for index in 0..loads {
                let fragments = match ahead {
                    Some(fragments) => fragments,
                    None => reader.load(index),
                };
                // These go to the stage that was read before the last barrier.
                a.copy(index, parts);
                b.copy(index, parts);
                if index + 1 == loads {
                    async_copy::commit();
                    a.advance();
                    b.advance();
                    wait_for_oldest::<C>();
                    reader.advance();
                }
                if let Some(next) = &mut ahead {
                    *next = reader.load((index + 1) % loads);
                }
                C::Mma::multiply_add(&fragments, &mut accumulator);
            }
        }
        async_copy::wait::<0>();
        thread::sync_threads();
        accumulator
    }
}

/// Whether fragments are loaded one product ahead, also from one stage into the next.
#[inline(always)]
const fn loads_ahead<C: WarpConfig>() -> bool {
    C::STAGES % 2 == 1
}

/// Waits until every thread's share of the oldest of the `STAGES - 1` tiles in flight has landed.
#[inline(always)]
fn wait_for_oldest<C: WarpConfig>() {
    const { assert!(matches!(C::STAGES, 2..=8), "the multistage mainloop has 2 to 8 stages") };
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
