//! A product of 8-bit floats that keeps the precision of `f32`.

use core::fmt;

use bytemuck::Zeroable;
use falchion_arch::wgmma::{self, KMajor};
use falchion_core::{MatrixCoord, math};

use super::atom::{atoms, multiply};
use super::packed::multiply_sparse;
use super::{SharedOperand, WarpgroupAtom, WarpgroupMma};
use crate::{Accumulator, OperandTile};

/// The instructions in one piece, which for 8-bit floats is 128 terms.
const INSTRUCTIONS: u32 = 4;

/// A sum that the tensor cores build in short pieces, which the threads add up. All threads of the
/// warpgroup make each call.
///
/// On 8-bit floats the tensor cores keep about 14 bits of a sum, so a long one would lose its small
/// terms. They idle while the threads add, unless another warpgroup has work for them.
pub struct PromotedProduct<M: WarpgroupMma> {
    pub(super) total: Accumulator<M>,
    pub(super) piece: <M::Atom as WarpgroupAtom>::Registers,
}

impl<M: WarpgroupMma> PromotedProduct<M> {
    /// The registers that promotion takes beside the accumulators: one atom's, for the partial sum.
    pub const EXTRA_REGISTERS: u32 = Accumulator::<M>::LEN / M::REPEATS;

    const DEPTH: u32 = INSTRUCTIONS * M::INSTRUCTION.k;

    /// A product whose accumulators are zero.
    #[inline(always)]
    pub fn zero() -> Self {
        Self { total: Accumulator::zero(), piece: Zeroable::zeroed() }
    }

    /// Adds the product of two tiles, and calls `when_read` as soon as they may be overwritten.
    #[inline(always)]
    #[track_caller]
    pub fn add<A, B>(&mut self, a: SharedOperand<A>, b: SharedOperand<B>, when_read: impl FnOnce())
    where
        A: OperandTile<Element = M::ElementA>,
        B: OperandTile<Element = M::ElementB>,
    {
        self.promote(a, b, || (), when_read, |_, _, total, piece| math::add(total, piece));
    }

    /// As [`add`](Self::add), with each element of the product multiplied by a factor.
    ///
    /// `scale` is given the element's [offset](crate::TiledMma::value_offset) from the thread's first, which
    /// is a constant. Load the factors before this call, so that they arrive while the tensor cores work.
    #[inline(always)]
    #[track_caller]
    pub fn add_scaled<A, B>(
        &mut self,
        a: SharedOperand<A>,
        b: SharedOperand<B>,
        scale: impl Fn(MatrixCoord) -> M::Sum,
        when_read: impl FnOnce(),
    ) where
        A: OperandTile<Element = M::ElementA>,
        B: OperandTile<Element = M::ElementB>,
    {
        self.add_prepared(a, b, || (), |_, at| scale(at), when_read);
    }

    /// As [`add_scaled`](Self::add_scaled), where `scale` is also given what `prepare` returns. That is called while the
    /// tensor cores work on the first piece, and so costs nothing.
    #[inline(always)]
    #[track_caller]
    pub fn add_prepared<A, B, Prepared>(
        &mut self,
        a: SharedOperand<A>,
        b: SharedOperand<B>,
        prepare: impl FnOnce() -> Prepared,
        scale: impl Fn(&Prepared, MatrixCoord) -> M::Sum,
        when_read: impl FnOnce(),
    ) where
        A: OperandTile<Element = M::ElementA>,
        B: OperandTile<Element = M::ElementB>,
    {
        self.promote(
            a,
            b,
            prepare,
            when_read,
            #[inline(always)]
            |prepared, value, total, piece| {
                math::fma(piece, scale(prepared, M::value_offset(value)), total)
            },
        );
    }

    /// Adds one piece to the atom number `repeat`: the product of 256 bytes of K from `b` on and of a sparse A, whose
    /// two `halves` are as [`Product::add_sparse`](crate::Product::add_sparse) takes them.
    #[inline(always)]
    #[track_caller]
    pub fn add_sparse<B>(
        &mut self,
        repeat: u32,
        halves: impl Fn(u32) -> [([u32; 4], u32); 2],
        b: SharedOperand<B>,
        when_read: impl FnOnce(),
    ) where
        B: OperandTile<Element = M::ElementA, Major = KMajor>,
    {
        let (first, second) = (halves(0), halves(1));
        wgmma::settle(&mut self.piece);
        // SAFETY: the registers are left alone until they have settled below.
        unsafe {
            multiply_sparse::<M, false>(&mut self.piece, first, b);
            multiply_sparse::<M, true>(&mut self.piece, second, b.offset(0, Self::DEPTH));
        }
        wgmma::wait::<0>();
        wgmma::settle(&mut self.piece);
        when_read();
        let total = atoms::<M>(&mut self.total.0)[repeat as usize].as_mut();
        for (total, &piece) in total.iter_mut().zip(self.piece.as_ref()) {
            *total = math::add(*total, piece);
        }
    }

    /// Multiplies two tiles piece by piece. `add` is given what was prepared, and the number of a value, its total and its piece.
    #[inline(always)]
    #[track_caller]
    fn promote<A, B, Prepared>(
        &mut self,
        a: SharedOperand<A>,
        b: SharedOperand<B>,
        prepare: impl FnOnce() -> Prepared,
        when_read: impl FnOnce(),
        add: impl Fn(&Prepared, u32, M::Sum, M::Sum) -> M::Sum,
    ) where
        A: OperandTile<Element = M::ElementA>,
        B: OperandTile<Element = M::ElementB>,
    {
        const {
            assert!(A::K == B::K, "the tiles of A and B must have the same K extent");
        };
        // A line of a tile has 128 bytes, so its K is whole pieces.
        let (pieces, mut when_read) = (A::K / Self::DEPTH * M::REPEATS, Some(when_read));
        self.start_piece(a, b);
        let prepared = prepare();
        for piece in 0..pieces {
            let (repeat, k) = (piece % M::REPEATS, piece / M::REPEATS * Self::DEPTH);
            if piece > 0 {
                self.start_piece(a.offset(repeat * M::INSTRUCTION.m, k), b.offset(0, k));
            }
            wgmma::wait::<0>();
            wgmma::settle(&mut self.piece);
            if let Some(when_read) = when_read.take_if(|_| piece + 1 == pieces) {
                when_read();
            }
            let total = atoms::<M>(&mut self.total.0)[repeat as usize].as_mut();
            let first = repeat * Self::EXTRA_REGISTERS;
            for ((total, &piece), value) in total.iter_mut().zip(self.piece.as_ref()).zip(first..) {
                *total = add(&prepared, value, *total, piece);
            }
        }
    }

    /// The accumulators, to which every piece has been added.
    #[inline(always)]
    pub fn finish(self) -> Accumulator<M> {
        self.total
    }

    #[inline(always)]
    #[track_caller]
    fn start_piece<A, B>(&mut self, a: SharedOperand<A>, b: SharedOperand<B>)
    where
        A: OperandTile<Element = M::ElementA>,
        B: OperandTile<Element = M::ElementB>,
    {
        wgmma::settle(&mut self.piece);
        wgmma::fence();
        // SAFETY: the registers are left alone until `promote` has settled them.
        unsafe {
            multiply::<M, false>(&mut self.piece, a, b);
            for step in 1..INSTRUCTIONS {
                let k = step * M::INSTRUCTION.k;
                multiply::<M, true>(&mut self.piece, a.offset(0, k), b.offset(0, k));
            }
        }
        wgmma::commit();
    }
}

impl<M: WarpgroupMma> fmt::Debug for PromotedProduct<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PromotedProduct").field("total", &self.total).finish_non_exhaustive()
    }
}
