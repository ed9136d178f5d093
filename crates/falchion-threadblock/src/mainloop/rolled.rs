//! The loop over K for threads that each hold a large tile of multiply-adds.

use bytemuck::cast_slice_mut;
use falchion_arch::shared::SharedPtr;
use falchion_arch::{Arch, async_copy, thread};
use falchion_core::MatrixCoord;
use falchion_warp::{Accumulator, WarpMma};

use super::multistage::{start_next, wait_for_oldest};
use super::ring::Reader;
use super::sealed::Sealed;
use super::{Mainloop, Multistage, Operands, WarpConfig, WarpGrid};

/// The stages of [`Multistage`], with a k-tile that is a short loop and holds one set of fragments.
///
/// That leaves room for 128 accumulators in a thread of [`Simt`](falchion_warp::Simt), and other blocks hide its loads. Tensor
/// cores are slower with it.
#[derive(Clone, Copy, Debug)]
pub struct Rolled;

impl Sealed for Rolled {}

impl Mainloop for Rolled {
    const ARCH: Arch = Arch::Sm80;
    const IS_ROLLED: bool = true;

    #[inline(always)]
    fn multiply<C: WarpConfig>(
        operands: &Operands,
        corner: MatrixCoord,
        shared: SharedPtr<u8>,
    ) -> Accumulator<C::Mma> {
        const { super::validate::<C, Multistage>() };
        let ((mut a, mut b), k_tiles) =
            (operands.feeds::<C>(corner, shared), operands.k_tiles::<C>());
        let (mut reader, mut accumulator) =
            (Reader::<C>::new(shared), Accumulator::<C::Mma>::zero());
        for _ in 1..C::STAGES {
            start_next(&mut a, &mut b);
        }
        for _ in 0..k_tiles {
            wait_for_oldest::<C>();
            start_next(&mut a, &mut b);
            for index in 0..thread::opaque(WarpGrid::<C>::LOADS) {
                C::Mma::multiply_add(&reader.load(index), &mut accumulator);
            }
            reader.advance();
        }
        async_copy::wait::<0>();
        thread::sync_threads();

        // Vector stores would tie each accumulator to the register bank of its B, and an FMA that reads two registers of one bank
        // stalls. A copy that ptxas cannot remove lets it choose their banks.
        let zero = thread::opaque(k_tiles) >> 31;
        cast_slice_mut::<_, u32>(accumulator.sums_mut()).iter_mut().for_each(|word| *word ^= zero);
        accumulator
    }
}
