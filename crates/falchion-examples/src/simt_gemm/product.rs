//! The parameter of the two hand-written GEMMs, and the checks that make it valid.

use falchion::arch::{global, thread};
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::numbers::{Element, GemmCoord, MatrixCoord};
use falchion::threadblock::thread_map::ThreadMap;
use falchion::threadblock::tile_iterator::{GemmGlobalIterator, OperandA, OperandB};
#[cfg(not(target_arch = "nvptx64"))]
use falchion::{MatrixView, MatrixViewMut, Stream, gemm::MAX_EXTENT, runtime::Error};

type IteratorA<Map, T> = GemmGlobalIterator<Map, T, OperandA<RowMajor>>;
type IteratorB<Map, T> = GemmGlobalIterator<Map, T, OperandB<ColumnMajor>>;

/// D = A·B, where A and D are row-major and B is column-major. So K is contiguous in both inputs.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Product<T> {
    a: *const T,
    b: *const T,
    d: *mut f32,
    lda: u64,
    ldb: u64,
    ldd: u64,
    pub extent: GemmCoord,
}

impl<T: Element> Product<T> {
    /// This thread's walks along K, through the rows of A and the columns of B from `corner` on.
    ///
    /// # Safety
    /// The matrices must still be valid, and have been checked for the vectors of `Map`.
    #[inline(always)]
    pub unsafe fn operands<Map: ThreadMap>(
        &self,
        corner: MatrixCoord,
    ) -> (IteratorA<Map, T>, IteratorB<Map, T>) {
        let (origin, thread) =
            (GemmCoord::new(corner.row, corner.column, 0), thread::thread_idx_x());
        // SAFETY: the caller vouches for both matrices.
        unsafe {
            let a = IteratorA::new(self.a, self.lda, self.extent, origin, thread);
            (a, IteratorB::new(self.b, self.ldb, self.extent, origin, thread))
        }
    }

    /// Writes an element of D, unless it lies past an edge.
    ///
    /// # Safety
    /// D must still be valid, and no other thread may write this element.
    #[inline(always)]
    pub unsafe fn store(&self, at: MatrixCoord, sum: f32) {
        if at.row < self.extent.m && at.column < self.extent.n {
            let offset = u64::from(at.row) * self.ldd + u64::from(at.column);
            // SAFETY: the element is inside D, and the caller vouches for the rest.
            unsafe { global::store(self.d.add(offset as usize), sum) };
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl<T: bytemuck::Pod> Product<T> {
    /// Checks the matrices for a kernel on `stream` that loads `vector` elements at a time.
    pub fn new(
        stream: &Stream,
        [a, b]: [MatrixView<'_, T>; 2],
        mut d: MatrixViewMut<'_, f32>,
        vector: u32,
    ) -> Result<Self, Error> {
        let refuse = |reason| Err(Error::InvalidView(reason));
        let (m, n, k, output) = (a.rows(), b.columns(), a.columns(), d.view());
        let (depth, rows, columns) = (b.rows(), output.rows(), output.columns());
        if (depth, rows, columns) != (k, m, n) {
            return refuse(format!("{m}×{k} times {depth}×{n} does not give {rows}×{columns}"));
        }
        if [a.column_stride(), b.row_stride(), output.column_stride()] != [1; 3] {
            return refuse("A and D must be row-major, and B column-major".to_owned());
        }
        if m.max(n).max(k) > MAX_EXTENT {
            return refuse(format!("{m}×{n}×{k} is too large: the limit is {MAX_EXTENT}"));
        }
        let [lda, ldb, ldd] =
            [a.row_stride(), b.column_stride(), output.row_stride()].map(|ld| ld as u64);
        let [start_a, start_b] = [a, b].map(|input| input.address() / size_of::<T>() as u64);
        if [k as u64, lda, ldb, start_a, start_b].iter().any(|n| !n.is_multiple_of(vector.into())) {
            return refuse(format!("A and B must lie in aligned groups of {vector} along K"));
        }
        let (a, b, d) = (a.device_ptr(stream)?, b.device_ptr(stream)?, d.device_ptr_mut(stream)?);
        Ok(Self { a, b, d, lda, ldb, ldd, extent: GemmCoord::new(m as u32, n as u32, k as u32) })
    }

    /// A block for each square tile of D.
    pub fn grid(&self, side: u32) -> [u32; 3] {
        [self.extent.m.div_ceil(side), self.extent.n.div_ceil(side), 1]
    }
}
