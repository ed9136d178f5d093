//! Matrices of small integers, whose products are exact, in memory that the host has a copy of.

use anyhow::{Result, ensure};
use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{self, RowMajor};
use falchion::numbers::{Float, Stored};
use falchion::{Buffer, MatrixView, MatrixViewMut, Stream};

use crate::random::dice::Dice;

/// Evenly spaced matrices, with NaN between them and between their lines.
pub struct Stack<T> {
    pub extent: [usize; 2],
    order: Matrix,
    pub ld: usize,
    pub stride: usize,
    /// What the buffer should hold.
    values: Vec<f32>,
    buffer: Buffer<T>,
}

impl<T: Float + Stored> Stack<T> {
    /// `count` matrices, whose lines start at multiples of 16 bytes if they `are_aligned`. Now and then one element is NaN.
    pub fn new(
        (count, extent): (usize, [usize; 2]),
        (order, are_aligned): (Matrix, bool),
        dice: &mut Dice,
        stream: &Stream,
    ) -> Result<Self> {
        let [lines, len] = if order == RowMajor { extent } else { [extent[1], extent[0]] };
        let ld =
            (len + dice.within(0..=2)).max(1).next_multiple_of(if are_aligned { 8 } else { 1 });
        let stride = (lines + dice.within(0..=1)).max(1) * ld;
        let is_element = |at: usize| at % stride / ld < lines && at % ld < len;
        let value = |at| if is_element(at) { dice.within(0..=6) as f32 - 3.0 } else { f32::NAN };
        let mut values = Vec::from_iter((0..count.max(1) * stride).map(value));
        if let Some(at) = dice.maybe(30, |dice| dice.within(0..=values.len() - 1)) {
            values[at] = f32::NAN;
        }
        let buffer =
            Buffer::from_slice(stream, &Vec::from_iter(values.iter().map(|&it| T::from_f32(it))))?;
        Ok(Self { extent, order, ld, stride, values, buffer })
    }

    pub fn get(&self, at: [usize; 3]) -> f32 {
        self.values[self.index(at)]
    }

    /// Says what the element at this batch, row and column should become.
    pub fn expect(&mut self, at: [usize; 3], value: f32) {
        let index = self.index(at);
        self.values[index] = T::from_f32(value).to_f32();
    }

    /// Checks all of the memory, the gaps too.
    pub fn verify(&self, stream: &Stream) -> Result<()> {
        for (at, (has, &needs)) in
            self.buffer.to_vec(stream)?.into_iter().zip(&self.values).enumerate()
        {
            let (has, place) =
                (has.to_f32(), [at / self.stride, at % self.stride / self.ld, at % self.ld]);
            ensure!(
                has == needs || has.is_nan() && needs.is_nan(),
                "D has {has} at {place:?}, not {needs}"
            );
        }
        Ok(())
    }

    pub fn view(&self) -> Result<MatrixView<'_, T>> {
        let view =
            if self.order == RowMajor { MatrixView::row_major } else { MatrixView::column_major };
        Ok(view(self.buffer.as_slice(), self.extent[0], self.extent[1], self.ld)?)
    }

    /// The view of a row-major stack.
    pub fn view_mut(&mut self) -> Result<MatrixViewMut<'_, T>> {
        Ok(MatrixViewMut::row_major(
            self.buffer.as_mut_slice(),
            self.extent[0],
            self.extent[1],
            self.ld,
        )?)
    }

    /// An array of pointers to the `stacks`, and the matrix of this `extent` that stands for them.
    pub fn pointers(
        stacks: &[Self],
        (extent, are_aligned): ([usize; 2], bool),
        stream: &Stream,
    ) -> Result<(Buffer<u64>, RawMatrix)> {
        let addresses = Vec::from_iter(stacks.iter().map(|it| it.buffer.as_slice().address()));
        let array = Buffer::from_slice(stream, &addresses)?;
        let (start, order) = (array.as_slice().address() as *const _, stacks[0].order);
        let ld = extent[usize::from(order == RowMajor)].max(2);
        Ok((array, RawMatrix::new(T::ELEMENT, start, extent, order, ld).pointer_array(are_aligned)))
    }

    fn index(&self, [batch, row, column]: [usize; 3]) -> usize {
        let [line, place] = if self.order == RowMajor { [row, column] } else { [column, row] };
        batch * self.stride + line * self.ld + place
    }
}
