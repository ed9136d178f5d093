//! The product and the check on the host, with the terms in the same order as on the device.

use std::ops::Range;

use falchion_runtime::{Result, Slice, Stream};
use rayon::prelude::*;

use crate::layer::Layer;
use crate::matrix::{Matrix, Number, Problem};
use crate::rule::{Expectation, Rule};
use crate::sum::Sum;
use crate::tally::Tally;

/// The rows of the result that one task computes, in one pass over a panel of B.
const STRIP: usize = 4;
/// The fewest columns of B that are worth a task to decode.
const COLUMNS_PER_TASK: usize = 16;
/// About the most elements of B that are held decoded, in which form they take 8 or 16 bytes.
const PANEL_ELEMENTS: usize = 1 << 21;

/// A copy of a matrix in all its batches, byte for byte.
pub(crate) struct HostMatrix {
    bytes: Vec<u8>,
    original: Matrix,
}

// SAFETY: the original's pointer is never followed once the bytes are copied.
unsafe impl Sync for HostMatrix {}

impl HostMatrix {
    /// # Safety
    /// The matrix must be valid for work on `stream` in each of `batches`, which is not 0.
    pub unsafe fn download(stream: &Stream, original: Matrix, batches: u64) -> Result<Self> {
        let Matrix { start, rows, columns, is_complex, .. } = original;
        let len = match rows.min(columns) {
            0 => 0,
            _ => {
                original.batch_offset(batches - 1)
                    + original.locate(rows - 1, columns - 1).0
                    + (1 + usize::from(is_complex)) * original.part_bytes()
            }
        };
        // SAFETY: these are the bytes from the first element to the last.
        let bytes = unsafe { Slice::from_raw(start, len) }.to_vec(stream)?;
        Ok(Self { bytes, original })
    }

    /// See [`Matrix::entry`].
    fn entry(&self, index: usize) -> Option<f64> {
        self.original.entry(index as u64, |column| self.get(0, 0, column as usize))
    }

    /// The element, or 0 outside the matrix.
    fn get(&self, batch: usize, row: usize, column: usize) -> Number {
        self.original.element(row as u64, column as u64, |offset| {
            let bytes = &self.bytes[self.original.batch_offset(batch as u64) + offset..]
                [..self.original.part_bytes()];
            bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
        })
    }
}

/// A problem whose result is not empty.
pub(crate) struct HostProblem {
    a: HostMatrix,
    b_transposed: HostMatrix,
    c: HostMatrix,
    vectors: [HostMatrix; 3],
    rule: Rule,
    layer: Layer,
    batches: usize,
}

impl HostProblem {
    /// # Safety
    /// The matrices must be valid for work on `stream`.
    pub unsafe fn download(stream: &Stream, problem: Problem) -> Result<Self> {
        // SAFETY: the caller vouches for them.
        let download = |matrix| unsafe { HostMatrix::download(stream, matrix, problem.batches) };
        let [row_scales, column_scales, bias] = problem.vectors.map(download);
        Ok(Self {
            a: download(problem.a)?,
            b_transposed: download(problem.b_transposed)?,
            c: download(problem.c)?,
            vectors: [row_scales?, column_scales?, bias?],
            rule: problem.rule,
            layer: problem.layer,
            batches: problem.batches as usize,
        })
    }

    /// Writes the result batch after batch and row after row, with `parts` numbers for an element.
    pub fn write_product<S: Sum>(&self, product: &mut [f64], parts: usize) {
        let batches = product.par_chunks_mut(product.len() / self.batches).enumerate();
        batches.for_each(|(index, product)| {
            self.panels::<S>(index).for_each(|panel| panel.write_product(product, parts));
        });
    }

    pub fn check<S: Sum>(&self, d: &HostMatrix) -> Tally {
        let check_batch = |index| {
            self.panels::<S>(index).map(|panel| panel.check(d)).fold(Tally::default(), Tally::merge)
        };
        (0..self.batches).into_par_iter().map(check_batch).reduce(Tally::default, Tally::merge)
    }

    /// The panels of the batch `index`. Their width is even, so that none parts a gate from its value.
    fn panels<S: Sum>(&self, index: usize) -> impl Iterator<Item = Panel<'_, S>> {
        let n = self.b_transposed.original.rows as usize;
        let width = PANEL_ELEMENTS.div_ceil(1.max(self.rule.depth as usize)).next_multiple_of(2);
        (0..n).step_by(width).map(move |left| Panel::new(self, index, left..n.min(left + width)))
    }
}

/// Some columns of one product of a problem, with those of its B decoded.
struct Panel<'a, S: Sum> {
    problem: &'a HostProblem,
    index: usize,
    columns: Range<usize>,
    b_columns: Vec<Vec<S::Factor>>,
}

impl<'a, S: Sum> Panel<'a, S> {
    fn new(problem: &'a HostProblem, index: usize, columns: Range<usize>) -> Self {
        let (b, depth) = (&problem.b_transposed, problem.rule.depth as usize);
        let b_columns = columns
            .clone()
            .into_par_iter()
            .with_min_len(COLUMNS_PER_TASK)
            .map(|column| (0..depth).map(|term| S::factor(b.get(index, column, term))).collect())
            .collect();
        Self { problem, index, columns, b_columns }
    }

    fn write_product(&self, product: &mut [f64], parts: usize) {
        let columns = product.len() / parts / self.rows();
        product.par_chunks_mut(STRIP * columns * parts).enumerate().for_each(
            |(strip, elements)| {
                self.visit_strip(strip, |row, column, expected| {
                    elements[(row % STRIP * columns + column) * parts..][..parts]
                        .copy_from_slice(&expected.map(|part| part.value)[..parts]);
                });
            },
        );
    }

    fn check(&self, d: &HostMatrix) -> Tally {
        let check_strip = |strip| {
            let mut tally = Tally::default();
            self.visit_strip(strip, |row, column, expected| {
                let position = (self.index as u64, row as u64, column as u64);
                let got = d.get(self.index, row, column);
                tally = tally.merge(Tally::of(&d.original, position, got, expected));
            });
            tally
        };
        let strips = (0..self.rows().div_ceil(STRIP)).into_par_iter();
        strips.map(check_strip).reduce(Tally::default, Tally::merge)
    }

    fn rows(&self) -> usize {
        self.problem.a.original.rows as usize
    }

    fn sums_per_element(&self) -> usize {
        1 + usize::from(self.problem.layer.is_gated)
    }

    /// Calls `visit` with the row, column and expectation of each element in a strip.
    fn visit_strip(&self, strip: usize, mut visit: impl FnMut(usize, usize, [Expectation; 2])) {
        let (HostProblem { a, rule, layer, .. }, top) = (self.problem, strip * STRIP);
        let a_strip: Vec<[S::Factor; STRIP]> = (0..rule.depth as usize)
            .map(|term| std::array::from_fn(|row| S::factor(a.get(self.index, top + row, term))))
            .collect();
        let arguments = |column: usize| -> [_; STRIP] {
            let sums = self.dot_products(&a_strip, &self.b_columns[column - self.columns.start]);
            std::array::from_fn(|row| self.argument(top + row, column, sums[row]))
        };
        let step = self.sums_per_element();
        for column in self.columns.start / step..self.columns.end / step {
            let first = arguments(step * column);
            let second = if layer.is_gated { arguments(step * column + 1) } else { first };
            for (row, (x, [up, _])) in (top..self.rows()).zip(first.into_iter().zip(second)) {
                visit(row, column, layer.finish(x, up));
            }
        }
    }

    fn argument(&self, row: usize, column: usize, sum: S) -> [Expectation; 2] {
        let HostProblem { c, vectors: [row_scales, column_scales, bias], rule, .. } = self.problem;
        let entries = [row_scales.entry(row), column_scales.entry(column), bias.entry(column)];
        Layer::argument(rule, sum.finish(), c.get(self.index, row, column), entries)
    }

    fn dot_products(&self, a_strip: &[[S::Factor; STRIP]], b_column: &[S::Factor]) -> [S; STRIP] {
        let mut sums = [S::default(); STRIP];
        for (a, &b) in a_strip.iter().zip(b_column) {
            for row in 0..STRIP {
                sums[row].add_term(a[row], b, &self.problem.rule);
            }
        }
        sums
    }
}
