//! Where a kernel finds the matrices of each batch.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::global;
use falchion_core::{Array, Element, Length, MatrixCoord};
use falchion_epilogue::{OutputOp, Share, Source, Target};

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
    pub extent: MatrixCoord,
    pub op: Op,
}

impl<Op: OutputOp<Output: Pod>> Outputs<Op> {
    /// C and D of one batch, up to `row_end`.
    #[inline(always)]
    pub fn matrices(&self, batch: u32, row_end: u32) -> (Source<Op::Output>, Target<Op::Output>) {
        let extent = MatrixCoord::new(row_end, self.extent.column);
        // SAFETY: the host vouched for every batch, and the schedule gives each element to one thread.
        unsafe {
            let c = Source::new(self.c.of(batch), extent, self.c_strides);
            (c, Target::new(self.d.of::<Op::Output>(batch).cast_mut(), extent, self.ld))
        }
    }

    /// Finishes a few elements of one batch, which may lie anywhere, one by one.
    #[inline(always)]
    pub fn finish<N: Length>(
        &self,
        batch: u32,
        sums: Array<Op::Sum, N>,
        position: impl Fn(u32) -> MatrixCoord,
    ) {
        let (c, d) = self.matrices(batch, self.extent.row);
        let share = Scattered { c, position, len: PhantomData::<N> };
        let results = self.op.apply(sums, &share);
        for index in 0..N::U32 {
            d.set(share.position(index), results.get(index as usize));
        }
    }
}

struct Scattered<T, Position, N> {
    c: Source<T>,
    position: Position,
    len: PhantomData<N>,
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
    fn source(&self) -> Array<T, N> {
        Array::from_fn(
            #[inline(always)]
            |index| self.c.get(self.position(index as u32)),
        )
    }
}
