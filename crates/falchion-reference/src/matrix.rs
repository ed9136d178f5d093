//! Matrices in device memory whose element type is a run-time value.

use falchion_arch::global;

use crate::format::{Encoding, Format};
use crate::layer::{Layer, Vectors};
use crate::rule::Rule;

/// The real part and the imaginary part.
pub(crate) type Number = [f64; 2];

/// Where a matrix lies, and how its elements are written. The strides count bytes. Elements of less
/// than a byte share bytes along a row, and the column stride then goes from byte to byte.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Matrix {
    pub start: *const u8,
    pub rows: u64,
    pub columns: u64,
    pub row_stride: u64,
    pub column_stride: u64,
    pub batch_stride: u64,
    /// The format of a real element, or of each part of a complex one.
    pub format: Format,
    pub is_complex: bool,
    pub is_conjugated: bool,
}

impl Matrix {
    /// The matrix that lies `batch` batches further on.
    #[inline(always)]
    pub fn in_batch(&self, batch: u64) -> Self {
        Self { start: self.start.wrapping_add(self.batch_offset(batch)), ..*self }
    }

    /// The stride of a matrix that is never read is unchecked, so this wraps.
    #[inline(always)]
    pub fn batch_offset(&self, batch: u64) -> usize {
        batch.wrapping_mul(self.batch_stride) as usize
    }

    #[inline(always)]
    pub fn contains(&self, row: u64, column: u64) -> bool {
        row < self.rows && column < self.columns
    }

    /// The offset of the element's first byte, and of its first bit in that.
    #[inline(always)]
    pub fn locate(&self, row: u64, column: u64) -> (usize, u64) {
        let (column, bit) = if self.format.is_integer() && self.format.bits < 8 {
            let bit = column * u64::from(self.format.bits);
            (bit / 8, bit % 8)
        } else {
            (column, 0)
        };
        ((row * self.row_stride + column * self.column_stride) as usize, bit)
    }

    /// The bytes that hold a real element, or a part of a complex one.
    #[inline(always)]
    pub fn part_bytes(&self) -> usize {
        self.format.bits.div_ceil(8) as usize
    }

    /// The element, or 0 outside the matrix, given a way to read a part at a byte offset.
    #[inline(always)]
    pub fn element(&self, row: u64, column: u64, read: impl Fn(usize) -> u64) -> Number {
        if !self.contains(row, column) {
            return [0.0; 2];
        }
        let (offset, bit) = self.locate(row, column);
        let real = self.format.decode(read(offset) >> bit);
        if !self.is_complex {
            return [real, 0.0];
        }
        let imaginary = self.format.decode(read(offset + self.part_bytes()));
        [real, if self.is_conjugated { -imaginary } else { imaginary }]
    }

    /// Entry `index` of a vector, given a way to read a column. A single entry stands for all.
    #[inline(always)]
    pub fn entry(&self, index: u64, read: impl Fn(u64) -> Number) -> Option<f64> {
        if self.rows == 0 { None } else { Some(read(if self.columns == 1 { 0 } else { index })[0]) }
    }

    /// The element, read from a kernel, or 0 outside the matrix.
    ///
    /// # Safety
    /// The matrix must be valid global memory.
    #[inline(always)]
    pub unsafe fn load(&self, row: u64, column: u64) -> Number {
        // SAFETY: the part is inside the matrix, and is read at its own size.
        self.element(row, column, |offset| unsafe {
            let part = self.start.add(offset);
            match (self.format.encoding, self.format.bits) {
                (_, 16) => global::load(part.cast::<u16>()).into(),
                (Encoding::Plain, _) | (_, 32) => global::load(part.cast::<u32>()).into(),
                (_, 64) => global::load(part.cast::<u64>()),
                _ => global::load(part).into(),
            }
        })
    }

    /// Replaces the tags of a plain matrix with constants, so that the other types' code folds away.
    #[inline(always)]
    pub fn assume_plain(self) -> Self {
        let format = Format { encoding: Encoding::Plain, ..self.format };
        Self { format, is_complex: false, ..self }
    }
}

/// The inputs of α·A·B + β·C. One that must stay unread is empty: A and B have a depth of 0, and C
/// has no rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Problem {
    pub a: Matrix,
    /// B is transposed so that A and B both have a row for each line of the result, and a column for
    /// each term.
    pub b_transposed: Matrix,
    pub c: Matrix,
    pub vectors: Vectors,
    pub rule: Rule,
    pub layer: Layer,
    pub batches: u64,
}

impl Problem {
    /// Whether the problem and its result are real, and all in `f16`, `bf16` or `f32`, the
    /// accumulator included.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn is_plain(&self, d: &Matrix) -> bool {
        let is_plain = |matrix: &Matrix| matrix.format.encoding == Encoding::Plain;
        !d.is_complex
            && self.rule.precision.roundoff > f64::EPSILON
            && [&self.a, &self.b_transposed, &self.c, d].into_iter().all(is_plain)
            && self.vectors.iter().all(is_plain)
    }

    /// See [`Matrix::assume_plain`].
    #[inline(always)]
    pub fn assume_plain(self) -> Self {
        let [row_scales, column_scales, bias] = self.vectors;
        Self {
            a: self.a.assume_plain(),
            b_transposed: self.b_transposed.assume_plain(),
            c: self.c.assume_plain(),
            vectors: [row_scales.assume_plain(), column_scales.assume_plain(), bias.assume_plain()],
            rule: Rule { is_complex: false, ..self.rule },
            layer: self.layer,
            batches: self.batches,
        }
    }
}
