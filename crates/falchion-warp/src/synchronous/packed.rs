//! A warp's products with a packed weight as B, 16 of whose rows the lanes have brought into registers.

use bytemuck::{Pod, cast, cast_slice_mut};
use falchion_arch::mma::{F16F32M16N8K16, Mma, S8M16N8K32, SparseMma};
use falchion_arch::sibling::OrSibling;
use falchion_arch::wgmma::Major;
use falchion_arch::{matrix, warp};
use falchion_core::{Element, ElementType, MatrixCoord};

use super::{Multiplicand, WarpMma};
use crate::{Accumulator, OperandTile};

type Floats = OrSibling<F16F32M16N8K16>;
type Integers = OrSibling<S8M16N8K32>;

impl<M: WarpMma, O: OperandTile> Multiplicand<M, O> {
    /// The lane's share of 16 lines from `mn` on, by 32 bytes from `k` on, as an instruction takes its A.
    #[inline(always)]
    #[track_caller]
    pub fn square(self, mn: u32, k: u32) -> [u32; 4] {
        const { assert!(O::Major::IS_K && !O::Major::CAN_TURN, "a packed weight needs a row-major A") };
        let lane = warp::lane_id();
        matrix::load(self.offset(lane % 16, lane / 16 * (128 / O::Element::BITS)).address(mn, k))
    }
}

/// `M` is a `TensorOp` of `OrSibling<F16F32M16N8K16>`, or for sparse weights also of `OrSibling<S8M16N8K32>`. `at` is
/// the corner of a 16×16 square of the accumulator, and a `weight` lies as an instruction's A would.
impl<M: WarpMma> Accumulator<M> {
    /// Adds the product of a [`square`](Multiplicand::square) of activations and of a dense `weight`.
    #[inline(always)]
    #[track_caller]
    pub fn add_square(&mut self, at: MatrixCoord, a: [u32; 4], weight: [u32; 4]) {
        for (half, atom) in self.square(at).iter_mut().enumerate() {
            *atom = Floats::multiply_add(a, [weight[half], weight[half + 2]], *atom);
        }
    }

    /// Adds the transpose of the product of two squares of activations, one after the other along K, and of a sparse
    /// `weight`, since only an instruction's A can be sparse. [`turn_squares`](Self::turn_squares) undoes that.
    #[inline(always)]
    #[track_caller]
    pub fn add_sparse_square(
        &mut self,
        at: MatrixCoord,
        a: [[u32; 4]; 2],
        (weight, metadata): ([u32; 4], u32),
    ) {
        for (half, atom) in self.square::<u32>(at).iter_mut().enumerate() {
            let b = [a[0][half], a[0][half + 2], a[1][half], a[1][half + 2]];
            *atom = match M::Sum::TYPE {
                ElementType::F32 => cast(Floats::multiply_sparse(weight, metadata, b, cast(*atom))),
                _ => cast(Integers::multiply_sparse(weight, metadata, b, cast(*atom))),
            };
        }
    }

    /// Turns the squares that [`add_sparse_square`](Self::add_sparse_square) has added to.
    #[inline(always)]
    #[track_caller]
    pub fn turn_squares(&mut self) {
        let (group, quarter) = (warp::lane_id() / 4, warp::lane_id() % 4);
        let squares: &mut [[[[u32; 2]; 2]; 2]] = cast_slice_mut(self.sums_mut());
        for square in squares {
            let turned = *square;
            for value in 0..8 {
                let (atom, lower, column) = (value / 4, value / 2 % 2, value % 2);
                let (pair, source) =
                    (turned[lower][atom], (2 * quarter + column as u32) * 4 + group / 2);
                let pair = [warp::shuffle(pair[0], source), warp::shuffle(pair[1], source)];
                square[atom][lower][column] = if group % 2 == 0 { pair[0] } else { pair[1] };
            }
        }
    }

    /// Multiplies accumulators of `f32` by the `factor` of their column, which is given as an offset from the thread's
    /// first.
    #[inline(always)]
    pub fn scale_columns(&mut self, factor: impl Fn(u32) -> f32) {
        let (across, atoms) =
            (M::EXTENT.column / 8, cast_slice_mut::<_, [f32; 4]>(self.sums_mut()));
        for index in 0..2 * across {
            let (atom, column) = (index / 2, index as usize % 2);
            let factor = factor(8 * atom + index % 2);
            for row in 0..M::EXTENT.row / 16 {
                let sums = &mut atoms[(row * across + atom) as usize];
                (sums[column], sums[column + 2]) =
                    (sums[column] * factor, sums[column + 2] * factor);
            }
        }
    }

    /// The two atoms of the square `at` a corner.
    #[inline(always)]
    fn square<T: Pod>(&mut self, at: MatrixCoord) -> &mut [[T; 4]; 2] {
        const {
            let is_known = matches!(M::ElementA::TYPE, ElementType::F16 | ElementType::S8);
            assert!(
                M::HAS_SIBLINGS && is_known && M::INSTRUCTION.m == 16 && M::EXTENT.column % 16 == 0,
                "a packed weight needs an even number of columns of `OrSibling<F16F32M16N8K16>` or \
                 `OrSibling<S8M16N8K32>`"
            );
        };
        let index = (at.row * M::EXTENT.column / 16 + at.column) / 16;
        &mut cast_slice_mut(self.sums_mut())[index as usize]
    }
}
