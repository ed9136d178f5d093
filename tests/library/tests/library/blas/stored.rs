//! Matrices of small whole numbers, which lie among canaries on the device.

use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, Saturation, Stored, c64};
use falchion::runtime::SliceMut;
use falchion::{Buffer, MatrixView, MatrixViewMut, Stream};
use proptest::prelude::Rng as _;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub const NAN: c64 = c64::new(f64::NAN, f64::NAN);

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.next_u32() as usize % end
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 1
    }

    /// −1, 0 or 1 in each part that the `element` has.
    pub fn small(&mut self, element: ElementType) -> c64 {
        let [re, im] = [0; 2].map(|_| self.below(3) as f64 - 1.0);
        c64::new(re, if element.is_complex() { im } else { 0.0 })
    }
}

/// A batch of matrices. Every byte that is none of their elements is 0xFF.
pub struct Placed {
    element: ElementType,
    pub extent: [usize; 2],
    pub batches: usize,
    pub stride: usize,
    is_row_major: bool,
    ld: usize,
    start: usize,
    before: Vec<u8>,
    buffer: Buffer<u8>,
}

impl Placed {
    /// Matrices in a random order and alignment, whose elements are the `value` of their batch, row and column.
    pub fn new(
        element: ElementType,
        [batches, rows, columns]: [usize; 3],
        (random, stream): (&mut Random, &Stream),
        mut value: impl FnMut(&mut Random, [usize; 3]) -> c64,
    ) -> Self {
        let (is_row_major, is_aligned, size) = (random.flip(), random.flip(), element.unit_bytes());
        let (lines, length) = if is_row_major { (rows, columns) } else { (columns, rows) };
        let (ld, start) = if is_aligned {
            (length.max(1).next_multiple_of(8), 0)
        } else {
            (length + 1 + random.below(2), random.below(3))
        };
        let (stride, buffer) = (lines * ld + start, Buffer::zeros(stream, 0).unwrap());
        let mut before = vec![0xFF; (start + batches * stride + 1) * size];
        let mut placed = Self {
            element,
            extent: [rows, columns],
            batches,
            stride,
            is_row_major,
            ld,
            start,
            before: Vec::new(),
            buffer,
        };
        for at in placed.places() {
            element.encode(value(random, at), Saturation::Overflow, &mut before[placed.bytes(at)]);
        }
        (placed.buffer, placed.before) = (Buffer::from_slice(stream, &before).unwrap(), before);
        placed
    }

    fn places(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let [rows, columns] = self.extent;
        (0..self.batches * rows * columns)
            .map(move |it| [it / columns / rows, it / columns % rows, it % columns])
    }

    fn bytes(&self, [batch, row, column]: [usize; 3]) -> std::ops::Range<usize> {
        let within =
            if self.is_row_major { row * self.ld + column } else { column * self.ld + row };
        let first = (self.start + batch * self.stride + within) * self.element.unit_bytes();
        first..first + self.element.unit_bytes()
    }

    /// What the element at this place was at first.
    pub fn get(&self, at: [usize; 3]) -> c64 {
        self.element.decode(&self.before[self.bytes(at)])
    }

    fn address(&self) -> usize {
        self.buffer.as_slice().address() as usize + self.start * self.element.unit_bytes()
    }

    pub fn raw(&self) -> RawMatrix {
        let order = if self.is_row_major { RowMajor } else { ColumnMajor };
        RawMatrix::new(self.element, self.address() as _, self.extent, order, self.ld)
            .batch_stride(self.stride)
    }

    pub fn view<T: Stored>(&self) -> MatrixView<'_, T> {
        self.view_mut().into_view()
    }

    pub fn view_mut<T: Stored>(&self) -> MatrixViewMut<'_, T> {
        // SAFETY: the elements lie in the buffer, which a test uses on one stream, and as one operand of a call.
        let elements =
            unsafe { SliceMut::from_raw(self.address() as *mut T, self.batches * self.stride) };
        let view =
            if self.is_row_major { MatrixViewMut::row_major } else { MatrixViewMut::column_major };
        view(elements, self.extent[0], self.extent[1], self.ld).unwrap()
    }

    /// Checks each element that is `expected` to be written, and that no other byte has changed.
    #[track_caller]
    pub fn check(&self, stream: &Stream, case: &str, expected: impl Fn([usize; 3]) -> Option<c64>) {
        let mut after = self.buffer.to_vec(stream).unwrap();
        for (at, value) in self.places().filter_map(|at| Some((at, expected(at)?))) {
            assert_eq!(self.element.decode(&after[self.bytes(at)]), value, "at {at:?} of {case}");
            after[self.bytes(at)].copy_from_slice(&self.before[self.bytes(at)]);
        }
        assert!(after == self.before, "{case} wrote outside its result");
    }
}
