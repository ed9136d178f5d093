//! Products of `f32` whose tiles hold 32 terms in each line of 128 bytes: as two `f16` each, or as they are.

use bytemuck::Zeroable;
use falchion_arch::thread;
use falchion_arch::wgmma::{self, KMajor};
use falchion_core::{f16, math};
use falchion_layout::PitchLinearCoord;

use super::atom::{atoms, multiply};
use super::{PromotedProduct, SharedOperand, SwizzledTile, WarpgroupAtom, WarpgroupMma};
use crate::{Accumulator, OperandTile};

/// Where the high and the low parts start in a line, and the terms of one instruction.
const HIGH: u32 = 0;
const LOW: u32 = 32;
const DEPTH: u32 = 16;
/// The vectors of four `f32` in a line.
const VECTORS: u32 = SwizzledTile::LINE_BYTES / 16;

impl<M: WarpgroupMma<Atom: WarpgroupAtom<ElementA = f16, ElementB = f16>>> PromotedProduct<M> {
    /// Adds the product of two tiles whose lines hold 32 high parts and then their low parts, but for low·low. It calls
    /// `when_read` as soon as they may be overwritten.
    ///
    /// The tensor cores truncate what they add, so the small products come first, and the threads add up the lines.
    #[inline(always)]
    #[track_caller]
    pub fn add_split<A, B>(
        &mut self,
        a: SharedOperand<A>,
        b: SharedOperand<B>,
        when_read: impl FnOnce(),
    ) where
        A: OperandTile<Element = f16, Major = KMajor>,
        B: OperandTile<Element = f16, Major = KMajor>,
    {
        const { assert!(A::K == 2 * LOW && B::K == A::K, "a split product needs a K of one line") };
        let mut when_read = Some(when_read);
        for repeat in 0..M::REPEATS {
            let (a, piece) = (a.offset(repeat * M::INSTRUCTION.m, 0), &mut self.piece);
            wgmma::settle(piece);
            wgmma::fence();
            // SAFETY: the registers are left alone until they have settled below.
            unsafe {
                multiply::<M, false>(piece, a.offset(0, LOW), b.offset(0, HIGH));
                multiply::<M, true>(piece, a.offset(0, LOW + DEPTH), b.offset(0, HIGH + DEPTH));
                multiply::<M, true>(piece, a.offset(0, HIGH), b.offset(0, LOW));
                multiply::<M, true>(piece, a.offset(0, HIGH + DEPTH), b.offset(0, LOW + DEPTH));
                multiply::<M, true>(piece, a.offset(0, HIGH), b.offset(0, HIGH));
                multiply::<M, true>(piece, a.offset(0, HIGH + DEPTH), b.offset(0, HIGH + DEPTH));
            }
            wgmma::commit();
            wgmma::wait::<0>();
            wgmma::settle(piece);
            if let Some(when_read) = when_read.take_if(|_| repeat + 1 == M::REPEATS) {
                when_read();
            }
            let total = atoms::<M>(&mut self.total.0)[repeat as usize].as_mut();
            for (total, &piece) in total.iter_mut().zip(piece.as_ref()) {
                *total = math::add(*total, piece);
            }
        }
    }

    /// Adds the product of two tiles whose lines hold 32 `f32`, by the threads' own multiply-adds.
    #[inline(always)]
    #[track_caller]
    pub fn add_f32<A, B>(&mut self, a: SharedOperand<A>, b: SharedOperand<B>)
    where
        A: OperandTile<Element = f16, Major = KMajor>,
        B: OperandTile<Element = f16, Major = KMajor>,
    {
        let first = M::thread_offset(thread::opaque(thread::thread_idx_x()) % M::THREADS);
        let (totals, per_atom) = (self.total.sums_mut(), Accumulator::<M>::LEN / M::REPEATS);
        for vector in 0..thread::opaque(VECTORS) {
            for repeat in 0..M::REPEATS {
                let top = repeat * M::INSTRUCTION.m;
                let rows = [terms(a, first.row, top, vector), terms(a, first.row, top + 8, vector)];
                for number in 0..M::INSTRUCTION.n / 4 {
                    let (block, side) = (number / 2, number % 2);
                    let column = terms(b, first.column + side, 8 * block, vector);
                    for half in 0..2 {
                        let total =
                            &mut totals[(repeat * per_atom + 4 * block + 2 * half + side) as usize];
                        for (&a, &b) in rows[half as usize].iter().zip(&column) {
                            *total = math::fma(a, b, *total);
                        }
                    }
                }
            }
        }
        // This tells the compiler that the piece's registers were free meanwhile.
        self.piece = Zeroable::zeroed();
    }
}

/// A `vector` of the line that lies `further` below this `line`, by a constant multiple of 8.
#[inline(always)]
#[track_caller]
fn terms<O: OperandTile<Element = f16>>(
    tile: SharedOperand<O>,
    line: u32,
    further: u32,
    vector: u32,
) -> [f32; 4] {
    let bytes =
        const { &SharedOperand::<O>::LAYOUT }.offset(PitchLinearCoord::new(8 * vector, line));
    tile.0.start().byte_offset(bytes).byte_offset(further * SwizzledTile::LINE_BYTES).cast().load()
}
