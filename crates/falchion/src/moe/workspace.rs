//! The memory between a layer's launches.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::{Stored, e4m3};
use falchion_gemm::internal::VECTOR_BYTES;
use falchion_runtime::{MatrixViewMut, SliceMut};

use super::experts::BLOCK;

/// Each part, and each row of a matrix with long rows, starts at a multiple of this: a line of L2.
const LINE_BYTES: usize = 128;

/// Hands out the parts of a workspace, one after another.
pub(super) struct Parts<'a> {
    start: *mut u8,
    /// The bytes handed out so far, or `usize::MAX` if that is more.
    pub bytes: usize,
    memory: PhantomData<&'a mut [u8]>,
}

impl<'a> Parts<'a> {
    /// # Safety
    /// If any work uses the parts, `start` must be as many bytes as are handed out, aligned to 16. They must be memory of
    /// that work's device, which nothing else uses until it has finished.
    pub unsafe fn new(start: *mut u8) -> Self {
        Self { start, bytes: 0, memory: PhantomData }
    }

    pub fn slice<T: Pod>(&mut self, len: usize) -> SliceMut<'a, T> {
        let start = self.start.wrapping_add(self.bytes);
        let bytes = len.saturating_mul(size_of::<T>()).checked_next_multiple_of(LINE_BYTES);
        self.bytes = self.bytes.saturating_add(bytes.unwrap_or(usize::MAX));
        // SAFETY: `new` vouched for the memory, and no other part has any of it.
        unsafe { SliceMut::from_raw(start.cast(), len) }
    }

    /// A row-major matrix with padded rows. Each of its sides is at most 2³⁰.
    pub fn matrix<T: Stored>(&mut self, [rows, columns]: [usize; 2]) -> MatrixViewMut<'a, T> {
        let unit = if columns * size_of::<T>() > LINE_BYTES { LINE_BYTES } else { VECTOR_BYTES };
        let ld = columns.next_multiple_of(unit / size_of::<T>());
        MatrixViewMut::row_major(self.slice(rows * ld), rows, columns, ld)
            .expect("the slice has all rows")
    }

    /// The codes and the scales of a matrix with this `extent`, or empty ones unless it `is_quantized`.
    pub fn quantized(
        &mut self,
        extent: [usize; 2],
        is_quantized: bool,
    ) -> (MatrixViewMut<'a, e4m3>, MatrixViewMut<'a, f32>) {
        let [rows, columns] = if is_quantized { extent } else { [0; 2] };
        (self.matrix([rows, columns]), self.matrix([rows, columns.div_ceil(BLOCK)]))
    }
}
