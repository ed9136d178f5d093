//! Matrices of small integers, whose products are exact in every kernel.

use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::Stored;
use falchion::{Buffer, Handle, MatrixView, MatrixViewMut, Stream, bf16};

pub fn handle_and_stream() -> (Handle, Stream) {
    let device = falchion_test_support::device();
    (Handle::new(&device).unwrap(), device.new_stream().unwrap())
}

pub trait Number: Stored + Into<f32> {
    fn of(value: f32) -> Self;
}

impl Number for f32 {
    fn of(value: f32) -> Self {
        value
    }
}

impl Number for bf16 {
    fn of(value: f32) -> Self {
        bf16::from_f32(value)
    }
}

/// Numbers from −3 to 3.
pub fn integers<T: Number>(len: usize, seed: u32) -> Vec<T> {
    let hash = |index: u32| (index + 977 * seed).wrapping_mul(0x9E37_79B1).wrapping_pow(2) >> 16;
    (0..len as u32).map(|index| T::of((hash(index) % 7) as f32 - 3.0)).collect()
}

/// A·B, where all three are packed and row-major.
pub fn product<T: Number>(a: &[T], b: &[T], [m, n, k]: [usize; 3]) -> Vec<f32> {
    let term = |at: usize, i: usize| a[at / n * k + i].into() * b[i * n + at % n].into();
    (0..m * n).map(|at| (0..k).map(|i| term(at, i)).sum()).collect()
}

/// A packed matrix that starts `offset` elements into its buffer.
pub struct Packed<T> {
    pub buffer: Buffer<T>,
    extent: [usize; 2],
    order: Matrix,
    offset: usize,
}

impl<T: Number> Packed<T> {
    pub fn new(stream: &Stream, extent: [usize; 2], order: Matrix, offset: usize) -> Self {
        let data = integers(offset + extent[0] * extent[1], (extent[0] + 3 * extent[1]) as u32);
        Self { buffer: Buffer::from_slice(stream, &data).unwrap(), extent, order, offset }
    }

    pub fn view(&self) -> MatrixView<'_, T> {
        let slice = self.buffer.as_slice().range(self.offset..self.buffer.len()).unwrap();
        let [rows, columns] = self.extent;
        match self.order {
            RowMajor => MatrixView::row_major(slice, rows, columns, columns).unwrap(),
            ColumnMajor => MatrixView::column_major(slice, rows, columns, rows).unwrap(),
        }
    }

    pub fn view_mut(&mut self) -> MatrixViewMut<'_, T> {
        let (range, [rows, columns]) = (self.offset..self.buffer.len(), self.extent);
        let slice = self.buffer.as_mut_slice().range(range).unwrap();
        match self.order {
            RowMajor => MatrixViewMut::row_major(slice, rows, columns, columns).unwrap(),
            ColumnMajor => MatrixViewMut::column_major(slice, rows, columns, rows).unwrap(),
        }
    }

    pub fn to_vec(&self, stream: &Stream) -> Vec<T> {
        self.view().to_vec(stream).unwrap()
    }
}

/// The matrices of one product.
pub struct Operands {
    pub a: Packed<bf16>,
    pub b: Packed<bf16>,
    pub d: Packed<f32>,
    size: [usize; 3],
}

impl Operands {
    /// Laid out as a plan expects by default.
    pub fn new(stream: &Stream, size: [usize; 3]) -> Self {
        Self::laid_out(stream, size, [RowMajor, ColumnMajor, RowMajor], 0)
    }

    pub fn laid_out(stream: &Stream, size: [usize; 3], orders: [Matrix; 3], offset: usize) -> Self {
        let [m, n, k] = size;
        Self {
            a: Packed::new(stream, [m, k], orders[0], offset),
            b: Packed::new(stream, [k, n], orders[1], offset),
            d: Packed::new(stream, [m, n], orders[2], offset),
            size,
        }
    }

    pub fn gemm<'a>(
        &'a mut self,
        plan: &'a falchion::ShapePlan<bf16, bf16, f32>,
    ) -> falchion::PlannedGemm<'a, f32> {
        plan.gemm(self.a.view(), self.b.view(), self.d.view_mut())
    }

    pub fn product(&self, stream: &Stream) -> Vec<f32> {
        product(&self.a.to_vec(stream), &self.b.to_vec(stream), self.size)
    }

    #[track_caller]
    pub fn assert_is_right(&self, stream: &Stream) {
        assert!(self.d.to_vec(stream) == self.product(stream), "wrong for {:?}", self.size);
    }
}
