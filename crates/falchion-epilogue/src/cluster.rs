//! The epilogue for a tile whose slices of K lie in the blocks of a cluster.

use core::marker::PhantomData;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use falchion_arch::shared::SharedPtr;
use falchion_arch::{thread, warp};
use falchion_core::typenum::{U8, U16};
use falchion_core::{Array, Length, MatrixCoord};
use falchion_warp::{Accumulator, WarpgroupMma};

use crate::runs::{Pattern, Runs};
use crate::{Batch, OutputOp, Share};

/// The rows of D that a warp finishes at once.
const ROWS: u32 = 16;

/// One warp's epilogue for a tile that some warpgroups share, each with the product `M`. If the
/// tile is *swapped*, they have computed Bᵀ·Aᵀ, and this turns it back.
///
/// Every block [leaves](Self::leave) its accumulators in its own shared memory, and the cluster synchronises.
/// All its warps then share the work of [adding and storing](Self::store) them, so no partial sum goes
/// through global memory. No block may exit before all have finished.
#[derive(Debug)]
pub struct ClusterEpilogue<M: WarpgroupMma> {
    accumulators: SharedPtr<M::Sum>,
    groups: u32,
    is_swapped: bool,
}

/// The blocks that hold the slices of one tile, in the order of K.
#[derive(Clone, Copy, Debug)]
pub struct Slices {
    /// The number of slices.
    pub count: u32,
    /// The distance in rank from one slice's block to the next.
    pub rank_step: u32,
    /// The rank of the calling block.
    pub rank: u32,
}

/// Rows of twice `N` elements, of which each lane takes `N` in all.
struct Rows<N>(PhantomData<N>);

impl<N: Length> Pattern for Rows<N> {
    type Len = N;

    const EXTENT: MatrixCoord = MatrixCoord::new(ROWS, N::U32 * warp::THREADS / ROWS);
    const RUN: u32 = 4;
    const LANES_ACROSS: u32 = Self::EXTENT.column / Self::RUN;

    #[inline(always)]
    fn thread_offset() -> MatrixCoord {
        let lane = warp::lane_id();
        MatrixCoord::new(lane / Self::LANES_ACROSS, lane % Self::LANES_ACROSS * Self::RUN)
    }

    #[inline(always)]
    fn offset(index: u32) -> MatrixCoord {
        let rows = warp::THREADS / Self::LANES_ACROSS;
        MatrixCoord::new(index / Self::RUN * rows, index % Self::RUN)
    }
}

impl<M: WarpgroupMma<Sum: Pod>> ClusterEpilogue<M> {
    /// The shared memory that the epilogue takes.
    pub const fn shared_bytes(groups: u32, is_swapped: bool) -> u32 {
        Self::extent(groups, is_swapped).row
            * Self::pitch(groups, is_swapped)
            * size_of::<M::Sum>() as u32
    }

    /// The epilogue of a tile of `groups` warpgroups, one below the other, in the memory at `shared`. Give
    /// it constants, and its fields fold away.
    #[inline(always)]
    pub fn new(shared: SharedPtr<u8>, groups: u32, is_swapped: bool) -> Self {
        const { assert!(M::EXTENT.column.is_multiple_of(ROWS), "N must be a multiple of 16") };
        Self { accumulators: shared.cast(), groups, is_swapped }
    }

    /// Writes the accumulators of warpgroup number `group` to shared memory.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn leave(&self, accumulator: &Accumulator<M>, group: u32) {
        let first = Accumulator::<M>::thread_offset() + MatrixCoord::new(group * M::EXTENT.row, 0);
        let first =
            self.accumulators.offset(thread::opaque(self.index(in_d(first, self.is_swapped))));
        let place = |value| first.offset(self.index(in_d(M::value_offset(value), self.is_swapped)));
        if self.is_swapped {
            for (value, &sum) in (0..).zip(accumulator.sums()) {
                place(value).store(sum);
            }
        } else {
            for (pair, &accumulators) in (0..).zip(cast_slice::<_, [M::Sum; 2]>(accumulator.sums()))
            {
                place(2 * pair).cast().store(accumulators);
            }
        }
    }

    /// Writes `output` of the accumulators to D, for the tile of A·B that starts at `corner`. Each of a block's
    /// `warps` calls this with its number.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store<Op: OutputOp<Sum = M::Sum, Output: Pod>>(
        &self,
        (warp, warps): (u32, u32),
        slices: Slices,
        corner: MatrixCoord,
        output: &Op,
        batch: &Batch<Op::Output>,
    ) {
        // A small tile is cut finely, so that more warps have a part.
        #[expect(
            clippy::if_same_then_else,
            reason = "a false constant keeps its arm from being compiled"
        )]
        if const { M::EXTENT.column.is_multiple_of(32) } {
            self.store_by::<Op, U16>((warp, warps), slices, corner, output, batch);
        } else if const { M::EXTENT.column > 32 } && self.is_swapped {
            self.store_by::<Op, U16>((warp, warps), slices, corner, output, batch);
        } else {
            self.store_by::<Op, U8>((warp, warps), slices, corner, output, batch);
        }
    }

    #[inline(always)]
    fn store_by<Op: OutputOp<Sum = M::Sum, Output: Pod>, N: Length>(
        &self,
        (warp, warps): (u32, u32),
        slices: Slices,
        corner: MatrixCoord,
        output: &Op,
        batch: &Batch<Op::Output>,
    ) {
        let parts = Self::extent(self.groups, self.is_swapped).div_ceil(Rows::<N>::EXTENT);
        let mut part = warp * slices.count + slices.rank / slices.rank_step;
        while part < parts.row * parts.column {
            let at = MatrixCoord::new(part / parts.column, part % parts.column) * Rows::<N>::EXTENT;
            let share = Runs::<Rows<N>, Op>::new(batch, corner + at);
            if share.extent().contains(corner + at) {
                let results = output.apply(self.add::<N>(slices, at), &share);
                share.write(&batch.d, Runs::<Rows<N>, Op>::OUTPUT, &results);
            }
            part += warps * slices.count;
        }
    }

    /// This lane's accumulators in the part at `at`, over all slices.
    #[inline(always)]
    fn add<N: Length>(&self, slices: Slices, at: MatrixCoord) -> Array<M::Sum, N> {
        let first =
            self.accumulators.offset(thread::opaque(self.index(at + Rows::<N>::thread_offset())));
        if slices.count == 1 {
            return self.read(first, SharedPtr::load);
        }
        let from = |slice: u32| {
            let rank = slice * slices.rank_step + slices.rank % slices.rank_step;
            self.read::<N>(first, |run| run.load_in_block(rank))
        };
        // Two slices are on their way at a time.
        let (mut total, mut next) = (from(0), from(1));
        let mut slice = 2;
        while slice < slices.count {
            (next, total) = (from(slice), total + next);
            slice += 1;
        }
        total + next
    }

    #[inline(always)]
    fn read<N: Length>(
        &self,
        first: SharedPtr<M::Sum>,
        load: impl Fn(SharedPtr<[M::Sum; 4]>) -> [M::Sum; 4],
    ) -> Array<M::Sum, N> {
        let mut accumulators = Array::ZERO;
        for (index, run) in (0..).zip(cast_slice_mut(accumulators.as_mut_slice())) {
            *run = load(first.offset(self.index(Rows::<N>::offset(4 * index))).cast());
        }
        accumulators
    }

    #[inline(always)]
    fn index(&self, at: MatrixCoord) -> u32 {
        at.row * Self::pitch(self.groups, self.is_swapped) + at.column
    }

    /// The padding spreads what the lanes write together over the banks.
    #[inline(always)]
    const fn pitch(groups: u32, is_swapped: bool) -> u32 {
        Self::extent(groups, is_swapped).column + if is_swapped { 4 } else { 8 }
    }

    /// The extent of the tile in D.
    #[inline(always)]
    const fn extent(groups: u32, is_swapped: bool) -> MatrixCoord {
        in_d(MatrixCoord::new(groups * M::EXTENT.row, M::EXTENT.column), is_swapped)
    }
}

#[inline(always)]
const fn in_d(at: MatrixCoord, is_swapped: bool) -> MatrixCoord {
    if is_swapped { at.transposed() } else { at }
}
