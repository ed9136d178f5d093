//! Ampere's loop over K for a packed weight.

use core::marker::PhantomData;

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::sibling::SIBLING_INPUTS;
use falchion_arch::{Arch, async_copy, thread, warp};
use falchion_core::{Element, MatrixCoord};
use falchion_packed::{
    Dequantizer, GlobalWeight, Packing, Planes, Room, StagedRow, sparse_fragments,
};
use falchion_warp::{Accumulator, Multiplicand, TiledMma, WarpMma};

use super::feed::{FeedA, Feeding};
use super::multistage::wait_for_oldest;
use super::ring::rings;
use super::sealed::Sealed;
use super::{Mainloop, Operands, WarpConfig, WarpGrid};
use crate::config::TileA;

/// The side of the squares that a warp's accumulator is made of.
const SQUARE: u32 = 16;
/// The most squares in a row of it.
const MOST_SQUARES: usize = 4;
/// What one `cp.async` moves.
const VECTOR_BYTES: u32 = 16;

/// As [`Multistage`](super::Multistage), where each k-tile of B is a block of the packed weights `P`.
///
/// Each warp decodes its own columns, so make a warp as tall as the tile.
#[derive(Clone, Copy, Debug)]
pub struct PackedMultistage<P>(PhantomData<P>);

impl<P> Sealed for PackedMultistage<P> {}

impl<P: Packing> Mainloop for PackedMultistage<P> {
    const ARCH: Arch = Arch::Sm80;
    const PACKED: Option<Room> = Some(P::ROOM);

    #[inline(always)]
    fn multiply<C: WarpConfig>(
        operands: &Operands,
        corner: MatrixCoord,
        shared: SharedPtr<u8>,
    ) -> Accumulator<C::Mma> {
        const {
            let k_bytes = C::TILE.k * <C::Mma as TiledMma>::ElementA::BITS / 8;
            assert!(
                k_bytes == Planes::ACTIVATION_BYTES,
                "a packed weight needs k-tiles of 256 bytes"
            );
            assert!(C::PARTITIONS == 1, "a packed weight has no partitions of K");
        };
        let ([of_a, of_b], stage_bytes) = (rings::<C>(shared), P::ROOM.stage_bytes(C::TILE.n));
        let (mut a, k_tiles) =
            (FeedA::<C>::new(operands, 0, corner, of_a), operands.k_tiles::<C>());
        let stage_of_b = |index: u32| of_b.offset(index % C::STAGES * stage_bytes);
        shared::allow_unwritten(of_b, C::STAGES * stage_bytes);
        let mut start = |index: u32| {
            a.copy();
            if index < k_tiles {
                copy_block::<C, P>(operands, corner.column, index, stage_of_b(index));
            }
            async_copy::commit();
            a.advance();
        };

        let (warp, mut accumulator) = (WarpGrid::<C>::place().offset(), Accumulator::zero());
        let activations = Multiplicand::<C::Mma, TileA<C>>::new(of_a).offset(warp.row, 0);
        let row = StagedRow::new(
            &operands.weight,
            P::planes(),
            C::TILE.n,
            warp.column + warp::lane_id() / 4,
        );
        for index in 0..C::STAGES - 1 {
            start(index);
        }
        for index in 0..k_tiles {
            wait_for_oldest::<C>();
            // This fills the stage that was read before the barrier.
            start(index + C::STAGES - 1);
            let (a, b) = (activations.stage(index % C::STAGES), stage_of_b(index));
            match P::ROOM.is_sparse {
                true => add_sparse::<C>(&mut accumulator, a, b, row),
                false => add_quantized::<C>(&mut accumulator, a, b, row),
            }
        }
        async_copy::wait::<0>();
        thread::sync_threads();

        if P::ROOM.is_sparse {
            accumulator.turn_squares();
        } else if k_tiles > 0 {
            let first = corner.column + warp.column + Accumulator::<C::Mma>::thread_offset().column;
            accumulator.scale_columns(
                #[inline(always)]
                |column| operands.weight.factor(operands.batch, first + column),
            );
        }
        accumulator
    }
}

/// Starts the calling thread's share of copying the block of k-tile `index`, for the tile at this `column`.
#[inline(always)]
fn copy_block<C: WarpConfig, P: Packing>(
    operands: &Operands,
    column: u32,
    index: u32,
    stage: SharedPtr<u8>,
) {
    let (Operands { weight, batch, first_k, .. }, stride) =
        (operands, WarpGrid::<C>::THREADS * VECTOR_BYTES);
    let block = weight.block(P::planes(), *batch, first_k / C::TILE.k + index);
    for index in 0..GlobalWeight::least_runs() {
        let run = weight.run(P::planes(), [column, C::TILE.n], index, GlobalWeight::least_runs());
        for round in 0..P::ROOM.stage_bytes(C::TILE.n).div_ceil(stride) {
            let at = round * stride + thread::thread_idx_x() * VECTOR_BYTES;
            if at < run.bytes {
                let from = block.wrapping_add(run.from + at as usize).cast::<[u32; 4]>();
                // SAFETY: a run lies inside its block, which is one of the weight's.
                unsafe { async_copy::copy(stage.offset(run.to + at).cast(), from) };
            }
        }
    }
}

#[inline(always)]
fn add_quantized<C: WarpConfig>(
    accumulator: &mut Accumulator<C::Mma>,
    a: Multiplicand<C::Mma, TileA<C>>,
    stage: SharedPtr<u8>,
    row: StagedRow,
) {
    let squares = C::Mma::EXTENT / MatrixCoord::new(SQUARE, SQUARE);
    let mut blocks = [const { None }; MOST_SQUARES];
    for (column, block) in (0..squares.column).zip(&mut blocks) {
        *block = Some(Dequantizer::new(stage, row.after(column * SQUARE)));
    }
    for half in 0..2 {
        let mut weights = [[[0; 4]; 4]; MOST_SQUARES];
        for column in 0..squares.column as usize {
            if let Some(block) = &mut blocks[column] {
                weights[column] = block.half(half, SIBLING_INPUTS.get()[0]);
            }
        }
        for index in 0..4 * squares.row {
            let (step, row) = (index / squares.row, index % squares.row * SQUARE);
            let square = a.square(row, (4 * half + step) * C::Mma::DEPTH);
            for column in 0..squares.column {
                let at = MatrixCoord::new(row, column * SQUARE);
                accumulator.add_square(at, square, weights[column as usize][step as usize]);
            }
        }
    }
}

#[inline(always)]
fn add_sparse<C: WarpConfig>(
    accumulator: &mut Accumulator<C::Mma>,
    a: Multiplicand<C::Mma, TileA<C>>,
    stage: SharedPtr<u8>,
    row: StagedRow,
) {
    let squares = C::Mma::EXTENT / MatrixCoord::new(SQUARE, SQUARE);
    for half in 0..2 {
        let (bits, mut weights) =
            (<C::Mma as TiledMma>::ElementA::BITS, [[([0; 4], 0); 2]; MOST_SQUARES]);
        for (column, weights) in (0..squares.column).zip(&mut weights) {
            *weights = sparse_fragments(stage, row.after(column * SQUARE), bits, half);
        }
        for index in 0..2 * squares.row {
            let (step, row) = (index / squares.row, index % squares.row * SQUARE);
            let k = (4 * half + 2 * step) * C::Mma::DEPTH;
            let both = [a.square(row, k), a.square(row, k + C::Mma::DEPTH)];
            for column in 0..squares.column {
                let at = MatrixCoord::new(row, column * SQUARE);
                accumulator.add_sparse_square(at, both, weights[column as usize][step as usize]);
            }
        }
    }
}
