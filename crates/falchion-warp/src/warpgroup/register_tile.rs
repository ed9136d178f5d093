//! A tile of 16-bit floats in a warpgroup's registers.

use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::{Fragment, Input, KMajor};
use falchion_arch::{matrix, warp};
use falchion_core::Float;

use super::{Repeated, SharedOperand, WarpgroupAtom};
use crate::{Accumulator, OperandTile};

/// The columns of a fragment.
const STEP: usize = 16;

/// The widest accumulator.
const MAX_COLUMNS: usize = 256;

/// 64 rows of `COLUMNS` elements of `f16` or `bf16`, which a [`Product`](crate::Product) takes as A.
///
/// It lies in the threads as an accumulator does, so one product's result becomes the next one's
/// operand with no exchange between them. Like an accumulator, it stays in registers only in
/// functions that are `#[inline(always)]`.
#[doc(alias = "RS")]
#[derive(Debug)]
pub struct RegisterTile<T, const COLUMNS: usize>(
    /// Fragments past `COLUMNS` are never read, and take no registers.
    [Fragment<T>; MAX_COLUMNS / STEP],
);

impl<T: Input + Float, const COLUMNS: usize> RegisterTile<T, COLUMNS> {
    /// The rows that each warp holds.
    pub const WARP_ROWS: u32 = 16;

    const STEPS: usize = {
        assert!(T::BITS == 16, "a tile in registers holds `f16` or `bf16`");
        assert!(
            COLUMNS > 0 && COLUMNS <= MAX_COLUMNS && COLUMNS.is_multiple_of(STEP),
            "a tile in registers has a multiple of 16 columns, up to 256"
        );
        COLUMNS / STEP
    };

    /// An accumulator of the same extent, rounded to nearest.
    #[inline(always)]
    pub fn round<A>(accumulator: &Accumulator<Repeated<A, 1>>) -> Self
    where
        A: WarpgroupAtom<ElementA: Input<Sum = f32>>,
    {
        const { assert!(A::SHAPE.n as usize == COLUMNS, "both must have the same columns") };
        let (mut tile, pairs) = (Self([Fragment::ZERO; _]), accumulator.sums().as_chunks().0);
        for step in 0..Self::STEPS {
            let mut words = [0; 4];
            for (index, word) in words.iter_mut().enumerate() {
                *word = bytemuck::cast(T::from_f32_pair(pairs[4 * step + index]));
            }
            tile.0[step] = Fragment::new(words);
        }
        tile
    }

    /// Reads from the tile `O` at `start`, which lies as a [`SharedOperand`] does. Each warp reads its
    /// [`WARP_ROWS`](Self::WARP_ROWS) from the `first_row` that it gives.
    #[inline(always)]
    #[track_caller]
    pub fn load<O>(start: SharedPtr<T>, first_row: u32) -> Self
    where
        O: OperandTile<Element = T, Major = KMajor>,
    {
        let mut tile = Self([Fragment::ZERO; _]);
        for step in 0..Self::STEPS {
            tile.0[step] = Fragment::new(matrix::load(Self::half_row::<O>(start, first_row, step)));
        }
        tile
    }

    /// The reverse of [`load`](Self::load).
    #[inline(always)]
    #[track_caller]
    pub fn store<O>(&self, start: SharedPtr<T>, first_row: u32)
    where
        O: OperandTile<Element = T, Major = KMajor>,
    {
        for step in 0..Self::STEPS {
            matrix::store_four(Self::half_row::<O>(start, first_row, step), self.0[step].words());
        }
    }

    #[inline(always)]
    pub(super) fn fragments(&self) -> &[Fragment<T>] {
        &self.0[..Self::STEPS]
    }

    /// A warp moves a square of 16×16 at once, and each lane gives the address of half a row of it.
    #[inline(always)]
    fn half_row<O>(start: SharedPtr<T>, first_row: u32, step: usize) -> SharedPtr<[u32; 4]>
    where
        O: OperandTile<Element = T, Major = KMajor>,
    {
        const { assert!(O::K as usize == COLUMNS, "both tiles must have the same columns") };
        let lane = warp::lane_id();
        let at = O::pitch_linear(first_row + lane % 16, (step * STEP) as u32 + lane / 16 * 8);
        start.byte_offset(const { &SharedOperand::<O>::LAYOUT }.offset(at)).cast()
    }
}
