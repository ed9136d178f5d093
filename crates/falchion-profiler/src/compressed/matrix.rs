//! A matrix of any type on the device, in memory whose other bytes are all ones: a NaN of every float.

use std::ops::Range;

use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, Stored};
use falchion::runtime::{Slice, SliceMut};
use falchion::{Buffer, MatrixView, MatrixViewMut, Stream};
use falchion_reference::AnyMatrix;
use fastrand::Rng;

use crate::error::Result;
use crate::values::encode;

const UNUSED: u8 = u8::MAX;

/// How a matrix lies in its memory, in elements.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Placing {
    pub is_column_major: bool,
    pub offset: usize,
    pub padding: usize,
}

#[derive(Debug)]
pub(super) struct Matrix {
    element: ElementType,
    extent: [usize; 2],
    placing: Placing,
    memory: Buffer<u8>,
}

/// Some rows of a [`Matrix`], or their transpose.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part<'a> {
    of: &'a Matrix,
    /// The elements before its first.
    first: usize,
    extent: [usize; 2],
    order: falchion::layout::Matrix,
}

impl Placing {
    /// Half of these are packed and row-major.
    pub fn draw(random: &mut Rng) -> Self {
        let (is_plain, mut gap) = (random.bool(), || [0, 0, 1, 3, 16][random.usize(..5)]);
        let [offset, padding, order] = [gap(), gap(), gap()];
        if is_plain {
            Self::default()
        } else {
            Self { is_column_major: order > 1, offset, padding }
        }
    }
}

impl Matrix {
    /// The matrix with these `values`, row by row. Without any, it is unwritten.
    pub fn new(
        (element, extent @ [rows, columns]): (ElementType, [usize; 2]),
        placing: Placing,
        values: &[f32],
        stream: &Stream,
    ) -> Result<Self> {
        let ([lines, ld], size) = (lines(extent, placing), element.unit_bytes());
        let mut bytes = vec![UNUSED; (placing.offset + lines * ld + 1) * size];
        let [down, across] = if placing.is_column_major { [1, ld] } else { [ld, 1] };
        for (row, values) in (0..rows).zip(encode(element, values).chunks(columns.max(1) * size)) {
            for (column, value) in values.chunks(size).enumerate() {
                bytes[(placing.offset + row * down + column * across) * size..][..size]
                    .copy_from_slice(value);
            }
        }
        Ok(Self { element, extent, placing, memory: Buffer::from_slice(stream, &bytes)? })
    }

    /// Some of its `rows`.
    pub fn part(&self, rows: Range<usize>) -> Part<'_> {
        let first = self.placing.offset + rows.start * self.row_stride();
        let order = if self.placing.is_column_major { ColumnMajor } else { RowMajor };
        Part { of: self, first, extent: [rows.len(), self.extent[1]], order }
    }

    pub fn row_stride(&self) -> usize {
        if self.placing.is_column_major { 1 } else { self.ld() }
    }

    /// A matrix of `T` that is row-major, to be written.
    pub fn view_mut<T: Stored>(&mut self) -> Result<MatrixViewMut<'_, T>> {
        assert!(self.element == T::ELEMENT && !self.placing.is_column_major);
        let (rest, [rows, columns]) = (self.part(0..self.extent[0]).rest()?, self.extent);
        // SAFETY: the memory has so many aligned `T`, and the view borrows it exclusively.
        let slice = unsafe { SliceMut::from_raw(rest.address() as _, rest.len() / size_of::<T>()) };
        Ok(MatrixViewMut::row_major(slice, rows, columns, self.ld())?)
    }

    /// Whether nothing but the elements has been written. It then makes those unwritten again.
    pub fn has_intact_padding(&mut self, stream: &Stream) -> Result<bool> {
        let ([lines, ld], size) = (lines(self.extent, self.placing), self.element.unit_bytes());
        let mut bytes = self.memory.to_vec(stream)?;
        for line in 0..lines {
            bytes[(self.placing.offset + line * ld) * size..][..(ld - self.placing.padding) * size]
                .fill(UNUSED);
        }
        self.memory.as_mut_slice().copy_from(stream, &bytes)?;
        Ok(bytes.iter().all(|&byte| byte == UNUSED))
    }

    fn ld(&self) -> usize {
        lines(self.extent, self.placing)[1]
    }
}

impl<'a> Part<'a> {
    pub fn t(self) -> Self {
        let order = if self.order == RowMajor { ColumnMajor } else { RowMajor };
        Self { extent: [self.extent[1], self.extent[0]], order, ..self }
    }

    pub fn raw(self) -> Result<RawMatrix> {
        let start = self.rest()?.address() as _;
        Ok(RawMatrix::new(self.of.element, start, self.extent, self.order, self.of.ld()))
    }

    /// The part, for the reference.
    pub fn any(self) -> Result<AnyMatrix<'a>> {
        if self.order == ColumnMajor {
            return Ok(self.t().any()?.t());
        }
        let [rows, columns] = self.extent;
        Ok(AnyMatrix::row_major(self.of.element, self.rest()?, rows, columns, self.of.ld())?)
    }

    /// The part of a matrix of `T`, whose slice has the later rows too.
    pub fn view<T: Stored>(self) -> Result<MatrixView<'a, T>> {
        assert_eq!(self.of.element, T::ELEMENT);
        let (rest, [rows, columns]) = (self.rest()?, self.extent);
        // SAFETY: the memory has so many aligned `T`, and the view borrows it.
        let slice = unsafe { Slice::from_raw(rest.address() as _, rest.len() / size_of::<T>()) };
        let view =
            if self.order == RowMajor { MatrixView::row_major } else { MatrixView::column_major };
        Ok(view(slice, rows, columns, self.of.ld())?)
    }

    /// The memory from its first element on.
    fn rest(self) -> Result<Slice<'a, u8>> {
        let (memory, first) = (&self.of.memory, self.first * self.of.element.unit_bytes());
        Ok(memory.as_slice().range(first.min(memory.len())..memory.len())?)
    }
}

/// The number of a matrix's lines, and their distance.
fn lines([rows, columns]: [usize; 2], placing: Placing) -> [usize; 2] {
    let [lines, length] = if placing.is_column_major { [columns, rows] } else { [rows, columns] };
    [lines, length + placing.padding]
}
