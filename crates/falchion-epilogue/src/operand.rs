//! A borrowed vector or matrix, of any type, that crosses a launch inside an output operation.

use bytemuck::Pod;
use falchion_core::{Array, Element, MatrixCoord};

use crate::{OpInput, Projection, Share, Source};

cfg_select! {
    target_arch = "nvptx64" => {
        /// Takes the place of the host's borrow.
        type Memory<'a> = ([u64; 3], core::marker::PhantomData<&'a ()>);
    }
    _ => {
        use falchion_arch::runtime::{MatrixView, Slice};

        type Memory<'a> = Slice<'a, u8>;
    }
}

/// Some batches of a matrix. A vector is a single row.
///
/// It knows its own bounds, so whatever a kernel asks of it stays inside the borrowed memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[doc(hidden)]
pub struct Operand<'a> {
    pub address: usize,
    pub extent: MatrixCoord,
    /// The row and column strides. They count elements, as `batch_stride` does.
    pub strides: [usize; 2],
    pub batch_stride: usize,
    /// How many batches the memory holds. An absent operand has none.
    pub batches: u32,
    pub memory: Memory<'a>,
}

/// What an output operation does with one of its operands.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Use<'a> {
    pub operand: Operand<'a>,
    pub at: Projection,
    /// The size of one element.
    pub bytes: usize,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Access {
    Read,
    Write,
    /// Atomic changes.
    Update,
}

impl Operand<'_> {
    #[inline(always)]
    pub fn is_present(&self) -> bool {
        self.batches > 0
    }

    /// Reads the operand's counterparts of a share's elements.
    ///
    /// # Safety
    /// The elements must be `U`, and the launch must have claimed the memory.
    #[inline(always)]
    pub(crate) unsafe fn read<U: Element + Pod, T: Element, S: Share<T>>(
        &self,
        share: &S,
        at: Projection,
    ) -> Array<U, S::Len> {
        // SAFETY: the conditions are the same.
        share.read(&unsafe { self.source(share.batch(), at) }, at)
    }

    /// One batch, turned to suit `at`.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    pub(crate) unsafe fn source<U: Element + Pod>(&self, batch: u32, at: Projection) -> Source<U> {
        let (start, extent, strides) = self.place(batch, size_of::<U>(), at);
        // SAFETY: the place is inside the memory, which the caller vouches for.
        unsafe { Source::new(start.cast(), extent, strides) }
    }

    /// One batch, whose elements have this many `bytes`.
    #[inline(always)]
    pub(crate) fn input(&self, batch: u32, bytes: usize, at: Projection) -> OpInput {
        let (start, extent, [down, across]) = self.place(batch, bytes, at);
        // The stride of a single line may be anything.
        let strides = [down.wrapping_mul(bytes), across.wrapping_mul(bytes)];
        // SAFETY: the place is inside the memory.
        let matrix = unsafe { Source::new(start, extent, strides) };
        OpInput { matrix, bytes: bytes as u32, at }
    }

    /// The start, extent and strides of a batch, turned to suit `at`. It is empty if there is no such batch.
    #[inline(always)]
    pub(crate) fn place(
        &self,
        batch: u32,
        bytes: usize,
        at: Projection,
    ) -> (*mut u8, MatrixCoord, [usize; 2]) {
        let offset = self.batch_stride.wrapping_mul(batch as usize).wrapping_mul(bytes);
        let start = self.address.wrapping_add(offset) as *mut u8;
        let columns = if batch < self.batches { self.extent.column } else { 0 };
        match (at.has_rows, at.has_columns) {
            (true, true) => (start, MatrixCoord::new(self.extent.row, columns), self.strides),
            (true, false) => (start, MatrixCoord::new(columns, 1), [self.strides[1], 0]),
            (false, _) => (start, MatrixCoord::new(1, columns), [0, self.strides[1]]),
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl<'a> Operand<'a> {
    /// The first batch is `view`, and the others follow `batch_stride` apart in the same slice.
    pub(crate) fn new<T: Pod>(view: MatrixView<'a, T>, batch_stride: usize) -> Self {
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let spare = (view.rest().len() - view.bytes().len()) / size_of::<T>();
        Self {
            address: view.address() as usize,
            extent: MatrixCoord::new(narrow(view.rows()), narrow(view.columns())),
            strides: [view.row_stride(), view.column_stride()],
            batch_stride,
            batches: spare.checked_div(batch_stride).map_or(u32::MAX, |more| narrow(more + 1)),
            memory: view.rest(),
        }
    }

    pub fn absent() -> Operand<'static> {
        Operand {
            address: 0,
            extent: MatrixCoord::new(0, 0),
            strides: [0; 2],
            batch_stride: 0,
            batches: 0,
            // SAFETY: it has no bytes.
            memory: unsafe { Slice::from_raw(core::ptr::null(), 0) },
        }
    }

    /// The operand without its borrow, for a launch that has claimed the memory.
    pub fn detached(self) -> Operand<'static> {
        let Self { address, extent, strides, batch_stride, batches, .. } = self;
        Operand { address, extent, strides, batch_stride, batches, ..Self::absent() }
    }
}
