//! A batch of matrices with any strides.

use falchion_arch::global;

/// Where the matrices of a batch lie. Strides count elements.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Matrices {
    /// The address of the first matrix, or of an array with a pointer to each.
    pub address: usize,
    /// The strides of the rows and of the columns.
    pub strides: [usize; 2],
    /// The stride of the matrices, unless there is an array.
    pub batch_stride: usize,
    /// Whether there is an array.
    pub is_pointer_array: bool,
}

impl Matrices {
    /// Where the matrix of a `batch` starts.
    ///
    /// # Safety
    /// An array must have a pointer for that batch.
    #[inline(always)]
    pub(crate) unsafe fn start<T>(&self, batch: u32) -> *mut T {
        match self.is_pointer_array {
            // SAFETY: the conditions are the same.
            true => unsafe {
                global::load((self.address as *const usize).add(batch as usize)) as _
            },
            false => (self.address as *mut T)
                .wrapping_add(self.batch_stride.wrapping_mul(batch as usize)),
        }
    }

    /// The elements from a matrix's first to the one in this `row` and `column`.
    #[inline(always)]
    pub(crate) fn offset(&self, row: u32, column: u32) -> usize {
        self.strides[0]
            .wrapping_mul(row as usize)
            .wrapping_add(self.strides[1].wrapping_mul(column as usize))
    }
}
