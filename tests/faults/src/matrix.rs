//! A matrix on the device, with all its batches and what surrounds them.

use std::ops::Range;

use anyhow::{Result, bail};
use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::RowMajor;
use falchion::numbers::{ElementType, Stored};
use falchion::runtime::Slice;
use falchion::{MatrixView, MatrixViewMut, Stream};
use falchion_reference::AnyMatrix;

use crate::fill::{Contents, Fill, encode, repeat};
use crate::memory::Memory;
use crate::place::Place;

/// A matrix on the device, with all its batches and what surrounds them.
pub struct Matrix<'a> {
    /// The memory of all batches and of what surrounds them.
    pub memory: Memory<'a>,
    pub(crate) element: ElementType,
    pub(crate) place: Place,
    contents: Contents,
    /// The bytes outside its lines.
    around: u8,
}

impl<'a> Matrix<'a> {
    pub(crate) fn new(
        stream: &'a Stream,
        element: ElementType,
        place: Place,
        (fill, seed): (Fill, u64),
        around: u8,
    ) -> Result<Self> {
        let memory = Memory::new(stream, place.len * element.unit_bytes())?;
        let contents = fill.contents(element, place.units(), seed);
        let matrix = Self { memory, element, place, contents, around };
        matrix.restore()?;
        Ok(matrix)
    }

    /// Gives the matrix other values.
    pub fn fill(&mut self, fill: Fill, seed: u64) -> Result<()> {
        self.contents = fill.contents(self.element, self.place.units(), seed);
        self.restore()
    }

    /// Undoes whatever was written to its memory since it was filled.
    pub fn restore(&self) -> Result<()> {
        self.place.pieces().try_for_each(|(units, lines)| {
            self.memory.write(self.in_bytes(&units).start, &self.original(&units, lines))
        })
    }

    /// Checks that nothing has changed but the first `written` lines of each batch.
    pub(crate) fn require_intact(&self, written: usize) -> Result<()> {
        for (units, lines) in self.place.pieces() {
            let has_no_gaps = units.len() == lines.len() * self.place.length;
            if has_no_gaps && written >= self.place.line_count() {
                continue;
            }
            let now = self.memory.read(self.in_bytes(&units))?;
            let mut expected = self.original(&units, lines.clone());
            for (index, bytes) in lines.map(|number| self.line_in(&units, number)) {
                if index < written {
                    expected[bytes.clone()].copy_from_slice(&now[bytes]);
                }
            }
            if now != expected {
                let byte = now.iter().zip(&expected).take_while(|(now, was)| now == was).count();
                let unit = units.start + byte / self.element.unit_bytes();
                bail!("element {unit} of the memory of {:?} must not be written", self.place);
            }
        }
        Ok(())
    }

    /// The real elements of all its lines, in the order of their addresses.
    pub fn values(&self) -> Result<Vec<f64>> {
        let (all, bytes) = (0..self.place.len, self.memory.read(0..self.memory.bytes())?);
        let lines = (0..self.place.line_count()).map(|number| &bytes[self.line_in(&all, number).1]);
        let elements = lines.flat_map(|line| line.chunks(self.element.unit_bytes()));
        Ok(elements.map(|bytes| self.element.decode(bytes).re).collect())
    }

    /// The byte of its memory that follows its last element.
    pub fn end(&self) -> usize {
        self.line_in(&(0..self.place.len), self.place.line_count() - 1).1.end
    }

    /// The first batch.
    pub fn view<T: Stored>(&self) -> MatrixView<'_, T> {
        self.view_mut().into_view()
    }

    /// The first batch, for writing.
    pub fn view_mut<T: Stored>(&self) -> MatrixViewMut<'_, T> {
        assert_eq!(T::ELEMENT, self.element);
        let Place { extent: [rows, columns], order, start, ld, len, .. } = self.place;
        let view =
            if order == RowMajor { MatrixViewMut::row_major } else { MatrixViewMut::column_major };
        let slice = self.memory.slice_mut().range(start..len);
        slice.and_then(|slice| view(slice, rows, columns, ld)).expect("it lies in its memory")
    }

    /// Some `rows` of a batch, for the reference.
    pub(crate) fn rows(&self, batch: usize, rows: Range<usize>) -> Result<AnyMatrix<'_>> {
        let Place { extent: [_, columns], order, ld, len, .. } = self.place;
        let skipped = if columns == 0 { 0 } else { rows.start };
        let start = self.start(batch) + if order == RowMajor { skipped * ld } else { skipped };
        let bytes = self.memory.slice().range(self.in_bytes(&(start..len)))?;
        Ok(match order == RowMajor {
            true => AnyMatrix::row_major(self.element, bytes, rows.len(), columns, ld)?,
            false => AnyMatrix::row_major(self.element, bytes, columns, rows.len(), ld)?.t(),
        })
    }

    /// A whole batch, for the reference.
    pub(crate) fn batch(&self, batch: usize) -> Result<AnyMatrix<'_>> {
        self.rows(batch, 0..self.place.extent[0])
    }

    /// The only row of a batch.
    pub(crate) fn vector<T: Stored>(&self, batch: usize) -> Slice<'_, T> {
        let start = self.start(batch);
        self.memory.slice().range(start..start + self.place.length).expect("it lies in its memory")
    }

    /// All batches, as a kernel takes them.
    pub(crate) fn raw(&self) -> RawMatrix {
        self.raw_at(self.address(0)).batch_stride(self.place.batch_stride)
    }

    pub(crate) fn raw_at(&self, start: *mut u8) -> RawMatrix {
        let Place { extent, order, ld, .. } = self.place;
        RawMatrix::new(self.element, start.cast(), extent, order, ld)
    }

    pub(crate) fn address(&self, batch: usize) -> *mut u8 {
        self.memory.address(self.start(batch) * self.element.unit_bytes())
    }

    fn start(&self, batch: usize) -> usize {
        self.place.start + batch * self.place.batch_stride
    }

    /// What a piece of its memory was filled with.
    fn original(&self, units: &Range<usize>, lines: Range<usize>) -> Vec<u8> {
        let mut piece = vec![self.around; self.in_bytes(units).len()];
        for number in lines {
            let (index, bytes) = self.line_in(units, number);
            let line = &mut piece[bytes];
            match &self.contents {
                Contents::Repeating(period) => repeat(period, number * line.len(), line),
                Contents::Each(function) => {
                    let value = |along| match self.place.order == RowMajor {
                        true => function(index, along),
                        false => function(along, index),
                    };
                    line.copy_from_slice(&encode(self.element, (0..self.place.length).map(value)));
                }
            }
        }
        piece
    }

    /// The index that a line has in its batch, and its bytes within a piece of the memory.
    fn line_in(&self, units: &Range<usize>, number: usize) -> (usize, Range<usize>) {
        let (index, start) = self.place.line(number);
        let start = start - units.start;
        (index, self.in_bytes(&(start..start + self.place.length)))
    }

    fn in_bytes(&self, units: &Range<usize>) -> Range<usize> {
        units.start * self.element.unit_bytes()..units.end * self.element.unit_bytes()
    }
}
