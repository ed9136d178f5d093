//! A product whose sums over each group along K are scaled in `f32`.

use core::fmt;

use bytemuck::Zeroable;
use falchion_arch::wgmma::{self, Input};
use falchion_core::fma;

use super::atom::atoms;
use super::packed::{multiply_fragment, pinned};
use super::{SharedOperand, WarpgroupAtom, WarpgroupMma};
use crate::{Accumulator, OperandTile};

/// The instructions of one call.
const STEPS: usize = 4;

/// A sum of products of one atom, whose A is in registers and has a scale for each row and each *group* of
/// instructions. All threads of the warpgroup make each call.
///
/// The tensor cores add each group into a *piece* of its own, which the threads scale during a later call. For a narrow
/// atom that takes fewer instructions than scaling A.
pub struct GroupedProduct<M: WarpgroupMma> {
    total: Accumulator<M>,
    pieces: [<M::Atom as WarpgroupAtom>::Registers; STEPS],
    /// For each piece, the scales of the thread's two rows.
    scales: [[f32; 2]; STEPS],
}

impl<M: WarpgroupMma<ElementA: Input<Sum = f32>>> GroupedProduct<M> {
    /// The registers that it takes beside the accumulators, at most.
    pub const EXTRA_REGISTERS: u32 = {
        assert!(M::REPEATS == 1, "each consumer of a product with grouped scales has one atom");
        STEPS as u32 * (Accumulator::<M>::LEN + 2)
    };

    /// A product whose accumulators are zero. A piece that no group ever ends has a scale of 1.
    #[inline(always)]
    pub fn zero() -> Self {
        let mut product = Self {
            total: Accumulator::zero(),
            pieces: [Zeroable::zeroed(); _],
            scales: [[1.0; 2]; _],
        };
        for piece in &mut product.pieces {
            wgmma::settle(piece);
        }
        product
    }

    /// Waits for the earlier calls, and starts adding the product of four fragments, with their rows' `scales`, and of the
    /// 64 elements of K from `b` on.
    ///
    /// A group has 1, 2, 4 or more `steps`, the same in each call. If the fragments do not `start` one, they go on with
    /// the last. `when_read` is called once the earlier calls' tiles may be overwritten.
    #[inline(always)]
    #[track_caller]
    pub fn add<B: OperandTile<Element = M::ElementB>>(
        &mut self,
        (words, scales): &([[u32; 4]; STEPS], [[f32; 2]; STEPS]),
        b: SharedOperand<B>,
        (steps, start): (u32, bool),
        when_read: impl FnOnce(),
    ) {
        let fragments = pinned(words);
        wgmma::wait::<0>();
        when_read();
        if start {
            self.add_pieces(steps);
            self.scales = *scales;
        }
        wgmma::fence();
        for (step, &a) in (0..).zip(&fragments) {
            let b = b.offset(0, step * M::INSTRUCTION.k);
            // A piece has the number of its group's first step. Registers cannot be indexed, so each has a branch.
            for (first, piece) in (0..).zip(&mut self.pieces) {
                // SAFETY: the registers are left alone until `add_pieces` has settled them, after a wait.
                unsafe {
                    if first == step & !(steps - 1) {
                        match start && first == step {
                            true => multiply_fragment::<M, false>(piece, a, b),
                            false => multiply_fragment::<M, true>(piece, a, b),
                        }
                    }
                }
            }
        }
        wgmma::commit();
    }

    /// Waits for all products, whose groups have so many `steps`, and returns the accumulators.
    #[inline(always)]
    #[track_caller]
    pub fn finish(mut self, steps: u32) -> Accumulator<M> {
        wgmma::wait::<0>();
        self.add_pieces(steps);
        self.total
    }

    #[inline(always)]
    #[track_caller]
    fn add_pieces(&mut self, steps: u32) {
        for (first, (piece, scales)) in (0..).zip(self.pieces.iter_mut().zip(&self.scales)) {
            if first & (steps - 1) == 0 {
                wgmma::settle(piece);
                for (value, (total, &sum)) in
                    self.total.sums_mut().iter_mut().zip(piece.as_ref()).enumerate()
                {
                    *total = fma(sum, scales[value / 2 % 2], *total);
                }
                // The sums must have been read before the next fence.
                wgmma::settle(&mut atoms::<M>(&mut self.total.0)[0]);
            }
        }
    }
}

impl<M: WarpgroupMma> fmt::Debug for GroupedProduct<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupedProduct").field("total", &self.total).finish_non_exhaustive()
    }
}
