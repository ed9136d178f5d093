//! The product and the check on the host, with the terms in the same order as on the device.

use falchion_runtime::{Result, Slice, Stream};
use rayon::prelude::*;

use crate::matrix::{Matrix, Number, Problem};
use crate::rule::{Expectation, Rule};
use crate::sum::Sum;
use crate::tally::Tally;

/// The rows of the result that one task computes, in one pass over B.
const STRIP: usize = 4;

/// A copy of a matrix, byte for byte.
pub(crate) struct HostMatrix {
    bytes: Vec<u8>,
    original: Matrix,
}

// SAFETY: the original's pointer is never followed once the bytes are copied.
unsafe impl Sync for HostMatrix {}

impl HostMatrix {
    /// # Safety
    /// The matrix must be valid for work on `stream`.
    pub unsafe fn download(stream: &Stream, original: Matrix) -> Result<Self> {
        let Matrix { start, rows, columns, is_complex, .. } = original;
        let len = match rows.min(columns) {
            0 => 0,
            _ => {
                original.locate(rows - 1, columns - 1).0
                    + (1 + usize::from(is_complex)) * original.part_bytes()
            }
        };
        // SAFETY: these are the bytes from the first element to the last.
        let bytes = unsafe { Slice::from_raw(start, len) }.to_vec(stream)?;
        Ok(Self { bytes, original })
    }

    /// The element, or 0 outside the matrix.
    fn get(&self, row: usize, column: usize) -> Number {
        self.original.element(row as u64, column as u64, |offset| {
            let bytes = &self.bytes[offset..][..self.original.part_bytes()];
            bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
        })
    }
}

/// A problem whose result is not empty.
pub(crate) struct HostProblem<S: Sum> {
    a: HostMatrix,
    b_columns: Vec<Vec<S::Factor>>,
    c: HostMatrix,
    rule: Rule,
}

impl<S: Sum> HostProblem<S> {
    /// # Safety
    /// The matrices must be valid for work on `stream`.
    pub unsafe fn download(stream: &Stream, problem: Problem) -> Result<Self> {
        // SAFETY: the caller vouches for them.
        let download = |matrix| unsafe { HostMatrix::download(stream, matrix) };
        let (b, depth) = (download(problem.b_transposed)?, problem.rule.depth as usize);
        let b_columns = (0..problem.b_transposed.rows as usize)
            .into_par_iter()
            .map(|column| (0..depth).map(|term| S::factor(b.get(column, term))).collect())
            .collect();
        Ok(Self { a: download(problem.a)?, b_columns, c: download(problem.c)?, rule: problem.rule })
    }

    /// Writes the result row after row, with `parts` numbers for an element.
    pub fn write_product(&self, product: &mut [f64], parts: usize) {
        let columns = self.b_columns.len();
        product.par_chunks_mut(STRIP * columns * parts).enumerate().for_each(
            |(strip, elements)| {
                self.visit_strip(strip, |row, column, expected| {
                    elements[(row % STRIP * columns + column) * parts..][..parts]
                        .copy_from_slice(&expected.map(|part| part.value)[..parts]);
                });
            },
        );
    }

    pub fn check(&self, d: &HostMatrix) -> Tally {
        let check_strip = |strip| {
            let mut tally = Tally::default();
            self.visit_strip(strip, |row, column, expected| {
                let (position, got) = ((row as u64, column as u64), d.get(row, column));
                tally = tally.merge(Tally::of(&d.original, position, got, expected));
            });
            tally
        };
        let strips = (0..self.rows().div_ceil(STRIP)).into_par_iter();
        strips.map(check_strip).reduce(Tally::default, Tally::merge)
    }

    fn rows(&self) -> usize {
        self.a.original.rows as usize
    }

    /// Calls `visit` with the row, column and expectation of each element in a strip.
    fn visit_strip(&self, strip: usize, mut visit: impl FnMut(usize, usize, [Expectation; 2])) {
        let top = strip * STRIP;
        let a_strip: Vec<[S::Factor; STRIP]> = (0..self.rule.depth as usize)
            .map(|term| std::array::from_fn(|row| S::factor(self.a.get(top + row, term))))
            .collect();
        for (column, b_column) in self.b_columns.iter().enumerate() {
            for (row, sum) in (top..self.rows()).zip(self.dot_products(&a_strip, b_column)) {
                visit(row, column, self.rule.expect(sum.finish(), self.c.get(row, column)));
            }
        }
    }

    fn dot_products(&self, a_strip: &[[S::Factor; STRIP]], b_column: &[S::Factor]) -> [S; STRIP] {
        let mut sums = [S::default(); STRIP];
        for (a, &b) in a_strip.iter().zip(b_column) {
            for row in 0..STRIP {
                sums[row].add_term(a[row], b, &self.rule);
            }
        }
        sums
    }
}
