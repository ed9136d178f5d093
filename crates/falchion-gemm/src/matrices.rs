//! Where a kernel finds the matrices of each batch.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::global;
use falchion_arch::wgmma::Major;
use falchion_core::{Array, Element, GemmCoord, Length, MatrixCoord};
use falchion_epilogue::{Batch, OutputOp, Projection, Share, Source, Target};
use falchion_packed::GlobalWeight;
use falchion_threadblock::mainloop::Operands;
use falchion_threadblock::scheduler::Work;
use falchion_threadblock::{GemmConfig, TileA, TileB};
use falchion_warp::OperandTile;

use crate::shapes::GroupShape;

/// Where each batch of a matrix starts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Starts {
    /// The first batch, or the array of pointers.
    pub base: *const u8,
    pub stride_bytes: usize,
    pub is_indirect: bool,
}

impl Starts {
    #[inline(always)]
    pub fn of<T>(&self, batch: u32) -> *const T {
        let entry = self.base.wrapping_add(self.stride_bytes.wrapping_mul(batch as usize));
        match self.is_indirect {
            // SAFETY: the host vouched for the array, and the schedule stays within its batches.
            true => unsafe { global::load(entry.cast::<usize>()) as *const T },
            false => entry.cast(),
        }
    }
}

/// A and B of every batch, as the warps of a synchronous mainloop copy them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Inputs {
    pub(crate) starts: [Starts; 2],
    pub lds: [u64; 2],
    pub size: GemmCoord,
    /// B, if it is a packed weight.
    pub weight: GlobalWeight,
    /// What each group has in place of `lds` and `size`, in a kernel that was loaded for that.
    pub shapes: *const GroupShape,
}

impl Inputs {
    /// The batch and the k-tiles of `work`.
    #[inline(always)]
    pub fn operands<C: GemmConfig>(&self, work: &Work) -> Operands {
        let starts = [self.starts[0].of(work.batch), self.starts[1].of(work.batch)];
        let (lds, size) = match self.shape(work) {
            None => (self.lds, self.size),
            Some(GroupShape { n, lds: [a, b, ..], .. }) => {
                // The schedule has the columns of the widest group, and a tile past this one's has no terms.
                let k = if work.corner.column < n { self.size.k } else { 0 };
                ([a.into(), b.into()], GemmCoord::new(work.row_end, n.min(self.size.n), k))
            }
        };
        // With a start of 0 the compiler knows that a k-tile's first term is aligned, which saves it registers.
        let has_strided_k = const {
            (!<TileA<C> as OperandTile>::Major::IS_K || <TileA<C> as OperandTile>::Major::CAN_TURN)
                && (!<TileB<C> as OperandTile>::Major::IS_K
                    || <TileB<C> as OperandTile>::Major::CAN_TURN)
        };
        let terms = if has_strided_k { work.terms.start } else { 0 }..work.terms.end;
        // SAFETY: the host vouched for every batch of both, and cuts K into groups only where it is strided.
        unsafe {
            Operands::new(starts, lds, size).with_weight(self.weight, work.batch).with_terms(terms)
        }
        .only::<C>(work.k_tiles.clone())
    }

    /// The shape of the group of `work`, if groups have their own.
    #[inline(always)]
    pub fn shape(&self, work: &Work) -> Option<GroupShape> {
        // SAFETY: the host vouched for the shapes, and the schedule stays within their groups.
        unsafe { GroupShape::load(self.shapes, work.batch) }
    }
}

/// An input that threads read where it lies.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Input {
    pub starts: Starts,
    pub strides: [usize; 2],
    pub is_conjugated: bool,
}

/// C and D of every batch, and the operation between them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Outputs<Op> {
    pub c: Starts,
    pub d: Starts,
    pub c_strides: [usize; 2],
    pub ld: usize,
    /// The extent of A·B.
    pub extent: MatrixCoord,
    pub op: Op,
}

impl<Op: OutputOp<Output: Pod>> Outputs<Op> {
    /// The projection from A·B into C and D.
    const OUTPUT: Projection = Projection::output::<Op>();

    /// C and D of one batch, up to `row_end`.
    #[inline(always)]
    pub fn batch(&self, index: u32, row_end: u32) -> Batch<Op::Output> {
        self.group(index, row_end, None)
    }

    /// As [`batch`](Self::batch), for a group that may have a `shape` of its own.
    #[inline(always)]
    pub fn group(&self, index: u32, row_end: u32, shape: Option<GroupShape>) -> Batch<Op::Output> {
        let (columns, c_strides, ld) = match shape {
            None => (self.extent.column, self.c_strides, self.ld),
            Some(GroupShape { n, lds: [.., c, d], .. }) => {
                (n.min(self.extent.column), [c as usize, 1], d as usize)
            }
        };
        let extent = Self::OUTPUT.extent(MatrixCoord::new(row_end, columns));
        // SAFETY: the host vouched for every batch, and the schedule gives each element to one thread.
        unsafe {
            let c = Source::new(self.c.of(index), extent, c_strides);
            let d = Target::new(self.d.of::<Op::Output>(index).cast_mut(), extent, ld);
            Batch::new(index, c, d)
        }
    }

    /// Finishes a few elements of one batch, which may lie anywhere, one by one.
    #[inline(always)]
    pub fn finish<N: Length>(
        &self,
        batch: u32,
        accumulators: Array<Op::Sum, N>,
        position: impl Fn(u32) -> MatrixCoord,
    ) {
        let share = self.scattered(batch, self.extent.row, position);
        share.store(self.op.apply(accumulators, &share));
    }

    /// A few elements of one batch, whose rows end at `row_end`.
    #[inline(always)]
    pub fn scattered<N: Length, Position: Fn(u32) -> MatrixCoord>(
        &self,
        batch: u32,
        row_end: u32,
        position: Position,
    ) -> Scattered<Op::Output, Position, N> {
        const { assert!(!Op::NEEDS_PAIRS || N::U32 > 1, "this kernel cannot pair columns") };
        let (batch, extent) =
            (self.batch(batch, row_end), MatrixCoord::new(row_end, self.extent.column));
        Scattered {
            batch,
            at: Self::OUTPUT,
            has_d: Op::WRITES_D,
            extent,
            position,
            len: PhantomData,
        }
    }
}

/// A thread's share of D that has no pattern.
pub(crate) struct Scattered<T, Position, N> {
    batch: Batch<T>,
    at: Projection,
    has_d: bool,
    extent: MatrixCoord,
    position: Position,
    len: PhantomData<N>,
}

impl<T: Element + Pod, Position: Fn(u32) -> MatrixCoord, N: Length> Scattered<T, Position, N> {
    #[inline(always)]
    pub fn store(&self, values: Array<T, N>) {
        if self.has_d {
            self.write(&self.batch.d, self.at, &values);
        }
    }
}

impl<T: Element + Pod, Position: Fn(u32) -> MatrixCoord, N: Length> Share<T>
    for Scattered<T, Position, N>
{
    type Len = N;

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        (self.position)(index)
    }

    #[inline(always)]
    fn extent(&self) -> MatrixCoord {
        self.extent
    }

    #[inline(always)]
    fn batch(&self) -> u32 {
        self.batch.index
    }

    #[inline(always)]
    fn source(&self) -> Array<T, N> {
        self.read(&self.batch.c, self.at)
    }
}
