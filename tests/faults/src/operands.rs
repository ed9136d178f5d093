//! The device memory of a case, and the problem that it makes.

use anyhow::Result;
use falchion::fusion::Vector;
use falchion::gemm::{Problem, RawMatrix, Scalar};
use falchion::layout::Matrix::RowMajor;
use falchion::numbers::{ElementType, Stored, c64, with_element};
use falchion::{BatchStrides, MatrixView, Stream};

use crate::case::{Batches, Case, Entries, Layer, Source};
use crate::fill::{CANARY, Fill, POISON, encode};
use crate::matrix::Matrix;
use crate::memory::Memory;
use crate::place::{Place, Spacing, Storage};

/// The device memory of a case.
pub struct Operands<'a> {
    /// The case that the memory was made for. The runner, the split and the limit on SMs may be changed.
    pub case: Case,
    /// The stream that all work on the memory must use.
    pub stream: &'a Stream,
    /// A.
    pub a: Matrix<'a>,
    /// B.
    pub b: Matrix<'a>,
    /// C, or a copy of what D holds if that is added.
    pub c: Option<Matrix<'a>>,
    /// D.
    pub d: Matrix<'a>,
    /// The row scales, the column scales and the bias.
    pub vectors: [Option<Matrix<'a>>; 3],
    /// α and β, if they lie on the device.
    pub scalars: Option<Memory<'a>>,
    /// The sizes of the groups, or the pointers to the batches of A, B, C and D.
    pub index: Option<Memory<'a>>,
}

impl<'a> Operands<'a> {
    /// Allocates and fills the memory of `case`.
    pub fn new(case: Case, stream: &'a Stream) -> Result<Self> {
        let Case { types: [a, b, output], size: [m, n, k], storage, scalars, source, .. } = case;
        let count = case.batches.count();
        let outputs = if matches!(case.batches, Batches::Groups(_)) { 1 } else { count };
        let result = [m, if case.layer.is_some_and(|it| it.is_gated) { n / 2 } else { n }];
        let [reads_inputs, reads_c] = scalars.map(|scalar| scalar != c64::ZERO);
        let data = |operand: usize, is_read| {
            let fill = if is_read { case.fills[operand] } else { Fill::Poison };
            (fill, case.seed.wrapping_mul(8) + operand as u64)
        };

        let at_a = Place::new([m, k], storage[0], outputs, false);
        let at_b = Place::new([k, n], storage[1], count, false);
        let at_d = Place::new(result, storage[3], outputs, true);
        let is_apart = source == Source::Apart;
        let at_c = if is_apart { Place::new(result, storage[2], outputs, false) } else { at_d };
        let c = || Matrix::new(stream, output, at_c, data(2, reads_c), POISON);
        let mut operands = Self {
            case,
            stream,
            a: Matrix::new(stream, a, at_a, data(0, reads_inputs), POISON)?,
            b: Matrix::new(stream, b, at_b, data(1, reads_inputs), POISON)?,
            c: (is_apart || reads_c).then(c).transpose()?,
            d: Matrix::new(stream, output, at_d, data(2, reads_c && !is_apart), CANARY)?,
            vectors: [
                vector(&case, 0, stream)?,
                vector(&case, 1, stream)?,
                vector(&case, 2, stream)?,
            ],
            scalars: case.has_device_scalars.then(|| scalars_of(&case, stream)).transpose()?,
            index: None,
        };
        operands.index = match case.batches {
            Batches::Strided(_) => None,
            Batches::Groups(sizes) => Some(Memory::holding(stream, sizes)?),
            Batches::Pointers(_) => {
                let pointers = operands.matrices().into_iter().flat_map(|it| addresses(it, count));
                Some(Memory::holding(stream, &Vec::from_iter(pointers))?)
            }
        };
        Ok(operands)
    }

    /// The case's problem, without a workspace.
    pub fn problem(&self) -> Problem<'_> {
        let Case { batches, source, math, conjugate, split, multiprocessors, layer, .. } =
            self.case;
        let [a, b, c, d] = [0, 1, 2, 3].map(|operand| self.raw(operand));
        let c = (source != Source::InPlace).then_some(c);
        // A raw problem that starts with batches takes no groups, and no strides from a test.
        let count = if let Batches::Pointers(count) = batches { count } else { 1 };
        // SAFETY: each matrix lies in memory of its own, except that C may be D, and one stream uses all.
        let mut problem = unsafe { Problem::from_raw([a, b], c, d, count) };
        let [a, b, c, d] = self.matrices().map(|matrix| matrix.place.batch_stride);
        problem = match (batches, &self.index) {
            (Batches::Strided(count), _) => problem.batched(count, BatchStrides { a, b, c, d }),
            (Batches::Groups(_), Some(sizes)) => problem.grouped(sizes.slice(), b),
            _ => problem,
        };
        problem = problem.alpha(self.scalar(0)).beta(self.scalar(1));
        problem = problem.math(math).conjugate(conjugate[0], conjugate[1]);
        problem = split.into_iter().fold(problem, Problem::split);
        problem = multiprocessors.into_iter().fold(problem, Problem::multiprocessors);
        layer.into_iter().fold(problem, |problem, layer| self.with_layer(problem, layer))
    }

    /// A, B, C and D, as the problem has them.
    fn matrices(&self) -> [&Matrix<'a>; 4] {
        let apart = self.c.as_ref().filter(|_| self.case.source == Source::Apart);
        [&self.a, &self.b, apart.unwrap_or(&self.d), &self.d]
    }

    fn raw(&self, operand: usize) -> RawMatrix {
        let matrix = self.matrices()[operand];
        let (Batches::Pointers(count), Some(pointers)) = (self.case.batches, &self.index) else {
            return matrix.raw();
        };
        let are_aligned = addresses(matrix, count).all(|address| address.is_multiple_of(16));
        let array = pointers.address(operand * count * size_of::<u64>());
        matrix.raw_at(array).pointer_array(are_aligned)
    }

    fn scalar(&self, index: usize) -> Scalar<'_> {
        let Some(both) = &self.scalars else { return self.case.scalars[index].into() };
        let address = both.address(index * both.bytes() / 2);
        // SAFETY: that is its half of the memory, which only this stream uses.
        unsafe { Scalar::from_raw(self.case.types[2].scalar(), address.cast()) }
    }

    fn with_layer<'p>(&'p self, mut problem: Problem<'p>, layer: Layer) -> Problem<'p> {
        let [row_scales, column_scales, bias] = &self.vectors;
        let count = self.case.batches.count();
        if let Some(scales) = row_scales {
            problem = problem.row_scales(entries(scales, count));
        }
        if let Some(scales) = column_scales {
            problem = problem.column_scales(entries(scales, count));
        }
        if let Some(bias) = bias {
            problem = with_element!(bias.element, T => problem.bias(entries::<T>(bias, count)));
        }
        if let Some([least, most]) = layer.clamp {
            problem = problem.clamp(least, most);
        }
        let activate = if layer.is_gated { Problem::gated } else { Problem::activation };
        activate(problem, layer.activation)
    }
}

/// The row scales, the column scales or the bias, as batches of one row.
fn vector<'a>(case: &Case, index: usize, stream: &'a Stream) -> Result<Option<Matrix<'a>>> {
    let layer = case.layer.unwrap_or_default();
    let Some(entries) = layer.vectors[index] else { return Ok(None) };
    let length = if entries == Entries::Single { 1 } else { case.size[index.min(1)] };
    let spacing = if entries == Entries::PerBatch { Spacing::Gap(0) } else { Spacing::Shared };
    let storage = Storage { offset: layer.offset, spacing, ..Storage::padded(RowMajor) };
    let place = Place::new([1, length], storage, case.batches.count(), false);
    let element = if index == 2 { case.types[2] } else { ElementType::F32 };
    let fill = if case.is_exact { Fill::Integers } else { Fill::Reals };
    let seed = case.seed.wrapping_mul(8) + 3 + index as u64;
    Matrix::new(stream, element, place, (fill, seed), POISON).map(Some)
}

/// A [`vector`], as a problem of `count` batches takes it.
fn entries<'m, T: Stored>(vector: &'m Matrix<'_>, count: usize) -> Vector<'m, T> {
    let Place { start, length, batch_stride, len, .. } = vector.place;
    if batch_stride == 0 {
        return vector.vector(0).into();
    }
    let rows = vector.memory.slice().range(start..len);
    let rows = rows.and_then(|rows| MatrixView::row_major(rows, count, length, batch_stride));
    Vector::batched(rows.expect("it lies in its memory"))
}

fn addresses(matrix: &Matrix<'_>, count: usize) -> impl Iterator<Item = u64> {
    (0..count).map(|batch| matrix.address(batch) as u64)
}

fn scalars_of<'a>(case: &Case, stream: &'a Stream) -> Result<Memory<'a>> {
    Memory::holding(stream, &encode(case.types[2].scalar(), case.scalars.into_iter()))
}
