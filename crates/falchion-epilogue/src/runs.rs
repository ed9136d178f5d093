//! A thread's elements of a matrix, as short runs at constant distances.

use core::marker::PhantomData;

use bytemuck::{Pod, cast};
use falchion_arch::{thread, warp};
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_reduction::warp::Lanes;
use falchion_warp::{Accumulator, WarpgroupMma};

use crate::{Batch, OutputOp, Projection, Share, Source, Target};

/// How the threads of a warp or warpgroup share a small block of a matrix.
pub(crate) trait Pattern {
    /// The elements that each thread has.
    type Len: Length;

    /// The extent of the block.
    const EXTENT: MatrixCoord;
    /// The neighbours in a row that one access moves.
    const RUN: u32;
    /// The neighbouring lanes that lie side by side in a row.
    const LANES_ACROSS: u32;

    /// The rows of the block that one warp has.
    const WARP_ROWS: u32 = Self::EXTENT.row;

    /// Where the calling thread's first element lies in the block.
    fn thread_offset() -> MatrixCoord;
    /// Where element number `index` lies, from the thread's first.
    fn offset(index: u32) -> MatrixCoord;
}

/// The columns of an atom that the output operation gets at once: `N` values of each thread.
pub(crate) struct Block<M, N>(PhantomData<(M, N)>);

impl<M: WarpgroupMma, N: Length> Block<M, N> {
    /// The calling thread's accumulators in the block with this `number`, which need not be a constant.
    #[inline(always)]
    pub fn pick(accumulator: &Accumulator<M>, number: u32) -> Array<M::Sum, N> {
        let mut values = Array::ZERO;
        // Registers cannot be indexed at run time, so each block has its own branch.
        for candidate in 0..Accumulator::<M>::LEN / N::U32 {
            if candidate == thread::opaque(number) {
                let first = (candidate * N::U32) as usize;
                // Plain copies would become a chain of selections for every block.
                let copy = |sum| cast(thread::opaque(cast(sum)));
                values = Array::from_fn(|index| copy(accumulator.sums()[first + index]));
            }
        }
        values
    }
}

impl<M: WarpgroupMma, N: Length> Pattern for Block<M, N> {
    type Len = N;

    const EXTENT: MatrixCoord = MatrixCoord::new(M::INSTRUCTION.m, 2 * N::U32);
    const RUN: u32 = M::RUN;
    const LANES_ACROSS: u32 = 4;
    const WARP_ROWS: u32 = 16;

    #[inline(always)]
    fn thread_offset() -> MatrixCoord {
        Accumulator::<M>::thread_offset()
    }

    #[inline(always)]
    fn offset(index: u32) -> MatrixCoord {
        M::value_offset(index)
    }
}

/// Where a block starts in A·B, and where the calling thread's first element of it lies.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub corner: MatrixCoord,
    pub first: MatrixCoord,
}

/// The calling thread's share of a block, for the operation `Op`.
pub(crate) struct Runs<'a, P: Pattern, Op: OutputOp> {
    batch: &'a Batch<Op::Output>,
    place: Place,
    /// The share of C, if it has been read ahead.
    pub fetched: Option<Array<Op::Output, P::Len>>,
    /// Whether the operation's inputs are known to have whole runs, so that there is no code for others.
    pub is_whole: bool,
}

impl<'a, P: Pattern, Op: OutputOp> Runs<'a, P, Op> {
    /// The projection from A·B into C and D.
    pub const OUTPUT: Projection = {
        assert!(!Op::NEEDS_PAIRS || P::RUN > 1, "this product's threads hold no pairs of columns");
        Projection::output::<Op>()
    };

    #[inline(always)]
    pub fn new(batch: &'a Batch<Op::Output>, corner: MatrixCoord) -> Self {
        let place = Place { corner, first: corner + P::thread_offset() };
        Self { batch, place, fetched: None, is_whole: false }
    }

    /// Writes the share of D, if there is a D.
    #[inline(always)]
    pub fn store(&self, results: &Array<Op::Output, P::Len>)
    where
        Op::Output: Pod,
    {
        if const { Op::WRITES_D } {
            self.write(&self.batch.d, Self::OUTPUT, results);
        }
    }
}

impl<P: Pattern, Op: OutputOp<Output: Pod>> Share<Op::Output> for Runs<'_, P, Op> {
    type Len = P::Len;

    const RUN: u32 = P::RUN;
    const ROW_LANES: Lanes = Lanes::adjacent(P::LANES_ACROSS);
    const COLUMN_LANES: Lanes = Lanes::strided(warp::THREADS / P::LANES_ACROSS, P::LANES_ACROSS);
    const FOOTPRINT: MatrixCoord = MatrixCoord::new(P::WARP_ROWS, P::EXTENT.column);

    #[inline(always)]
    fn corner(&self) -> MatrixCoord {
        let Place { corner, first } = self.place;
        corner + MatrixCoord::new((first.row - corner.row) / P::WARP_ROWS * P::WARP_ROWS, 0)
    }

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        self.place.first + P::offset(index)
    }

    #[inline(always)]
    fn extent(&self) -> MatrixCoord {
        self.batch.d.extent() * MatrixCoord::new(1, 1 << Op::IS_PAIRED as u32)
    }

    #[inline(always)]
    fn batch(&self) -> u32 {
        self.batch.index
    }

    #[inline(always)]
    fn source(&self) -> Array<Op::Output, P::Len> {
        match self.fetched {
            Some(values) => values,
            None => self.read(&self.batch.c, Self::OUTPUT),
        }
    }

    #[inline(always)]
    fn read<U: Element + Pod>(&self, matrix: &Source<U>, at: Projection) -> Array<U, P::Len> {
        if !(self.is_whole && at.keeps_runs()) {
            return matrix.load::<P>(self.place, at);
        }
        let is_whole = matrix.has_whole_runs::<P>(self.place, at);
        debug_assert!(is_whole, "a light operation must name all that it reads in `inputs`");
        // SAFETY: `is_whole` says whether the block has whole runs.
        unsafe { matrix.load_runs::<P>(self.place, at, is_whole) }
    }

    #[inline(always)]
    fn write<U: Element + Pod>(
        &self,
        matrix: &Target<U>,
        at: Projection,
        values: &Array<U, P::Len>,
    ) {
        matrix.store::<P>(self.place, at, values);
    }
}

/// Runs `$body` with `$Run` naming an array of `$bytes` bytes, which one instruction can move.
macro_rules! with_run {
    ($bytes:expr, |$Run:ident| $body:expr) => {
        with_run!($bytes, $Run, $body, 1 2 4 8 16)
    };
    ($bytes:expr, $Run:ident, $body:expr, $($size:literal)*) => {
        match const { $bytes } {
            $($size => {
                type $Run = [u8; $size];
                $body
            })*
            _ => unreachable!("a run has 1, 2, 4, 8 or 16 bytes"),
        }
    };
}
pub(crate) use with_run;

/// The runs that `values` are made of.
#[inline(always)]
pub(crate) fn runs_of<Run: Pod, T: Element, N: Length>(values: &Array<T, N>) -> &[Run] {
    bytemuck::cast_slice(bytemuck::bytes_of(values))
}

/// The runs that `values` are made of, to fill.
#[inline(always)]
pub(crate) fn runs_of_mut<Run: Pod, T: Element, N: Length>(values: &mut Array<T, N>) -> &mut [Run] {
    bytemuck::cast_slice_mut(bytemuck::bytes_of_mut(values))
}
