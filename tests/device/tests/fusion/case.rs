//! Running one of the two large fusions, and checking all the memory that it writes.

use bytemuck::Pod;
use falchion::fusion::{Fusion, Matrix, MatrixMut, Vector, VectorMut};
use falchion::gemm::{GemmKernel, Problem};
use falchion::numbers::Real;
use falchion::runtime::EmulatorOptions;
use falchion::{BatchStrides, Buffer, Error, Split, Stream, f16};
use falchion_test_device::fusions::Operands;

use crate::stack::Stack;

#[derive(Clone, Debug)]
pub struct Case {
    /// N counts the columns of D.
    pub size: [usize; 3],
    pub batches: usize,
    /// If there are any, they take the place of the batches.
    pub groups: Vec<u32>,
    pub split: Split,
    pub is_aligned: bool,
    /// Whether C and the other matrices are column-major.
    pub is_turned: bool,
    pub seed: u64,
}

/// Every operand has a batch for each batch or group, except the matrices that groups share.
pub struct Memory {
    pub a: Stack<f16>,
    pub b: Stack<f16>,
    pub c: Stack<f16>,
    pub d: Stack<f16>,
    pub extras: Extras,
}

pub struct Extras {
    bias: Stack<f16>,
    sums: Stack<f32>,
    scale: Stack<f32>,
    rows: Stack<i8>,
    columns: Stack<f64>,
    other: Stack<f16>,
    copy: Stack<i16>,
    row_sums: Stack<f32>,
    column_maxima: Stack<i32>,
    is_grouped: bool,
}

pub type Run = fn(Problem<'_>, Operands<'_>, &Stream) -> Result<Split, Error>;

pub fn split_of<F: Fusion>(
    kernel: &GemmKernel<F>,
    problem: Problem<'_>,
    fusion: F,
    stream: &Stream,
) -> Result<Split, Error> {
    kernel.run(problem, fusion, stream).map(|plan| plan.split())
}

impl Case {
    pub fn new(m: usize, n: usize, k: usize) -> Self {
        let (groups, split) = (Vec::new(), Split::None);
        Self {
            size: [m, n, k],
            batches: 1,
            groups,
            split,
            is_aligned: true,
            is_turned: false,
            seed: 0,
        }
    }

    pub fn stream(&self) -> Stream {
        let options = EmulatorOptions::default().seed(self.seed).multiprocessors(2);
        falchion_test_support::device_with(options).new_stream().unwrap()
    }

    /// `width` columns of A·B make one of D.
    pub fn memory(&self, width: usize, stream: &Stream) -> Memory {
        let ([m, n, k], outputs) = (self.size, self.batches);
        let (count, wide) = (outputs.max(self.groups.len()), n * width);
        let maker = &mut (fastrand::Rng::with_seed(self.seed), self.is_aligned, stream);
        fn make<T: Real + Pod>(
            (random, is_aligned, stream): &mut (fastrand::Rng, bool, &Stream),
            shape: [usize; 3],
            is_turned: bool,
        ) -> Stack<T> {
            Stack::new(stream, random, shape, [*is_aligned, is_turned])
        }
        let extras = Extras {
            bias: make(maker, [1, count, wide], false),
            sums: make(maker, [outputs, m, wide], self.is_turned),
            scale: make(maker, [1, count, 1], false),
            rows: make(maker, [1, count, m], self.is_turned),
            columns: make(maker, [1, count, n], self.is_turned),
            other: make(maker, [outputs, m, n], self.is_turned),
            copy: make(maker, [outputs, m, n], false),
            row_sums: make(maker, [1, count, m], false),
            column_maxima: make(maker, [1, count, n], self.is_turned),
            is_grouped: !self.groups.is_empty(),
        };
        Memory {
            a: make(maker, [outputs, m, k], false),
            b: make(maker, [count, k, wide], true),
            c: make(maker, [outputs, m, n], self.is_turned),
            d: make(maker, [outputs, m, n], false),
            extras,
        }
    }

    pub fn check(&self, name: &str, width: usize, run: Run) {
        let stream = self.stream();
        let (mut memory, groups) =
            (self.memory(width, &stream), Buffer::from_slice(&stream, &self.groups).unwrap());
        let Memory { a, b, c, d, extras } = &mut memory;
        let by = BatchStrides { a: a.stride, b: b.stride, c: c.stride, d: d.stride };
        let problem = Problem::new(a.view(), b.view(), d.view_mut()).c(c.view()).split(self.split);
        let problem = match self.groups.is_empty() {
            true => problem.batched(self.batches, by),
            false => problem.grouped(groups.as_slice(), by.b),
        };
        let split = run(problem, extras.operands(), &stream)
            .unwrap_or_else(|error| panic!("{name}, {self:?}: {error}"));
        assert!(split == self.split || self.split == Split::Stream, "{name}, {self:?}");

        let mut start = 0;
        for (group, &size) in self.groups.iter().enumerate() {
            (start..start + size as usize)
                .for_each(|row| memory.expect_row([group, 0, row], self.size, width));
            start += size as usize;
        }
        for batch in (0..self.batches).filter(|_| self.groups.is_empty()) {
            (0..self.size[0])
                .for_each(|row| memory.expect_row([batch, batch, row], self.size, width));
        }
        let Extras { sums, copy, row_sums, column_maxima, .. } = &memory.extras;
        let mismatches = [
            ("sums", sums.mismatch(&stream)),
            ("D", memory.d.mismatch(&stream)),
            ("copy", copy.mismatch(&stream)),
            ("row sums", row_sums.mismatch(&stream)),
            ("column maxima", column_maxima.mismatch(&stream)),
        ];
        for (output, mismatch) in mismatches {
            assert_eq!(mismatch, None, "{output} of {name}, {self:?}");
        }
    }
}

impl Memory {
    /// The row belongs to this batch or group, and lies in that batch of the matrices.
    fn expect_row(
        &mut self,
        [batch, matrix, row]: [usize; 3],
        [_, n, k]: [usize; 3],
        width: usize,
    ) {
        let Self { a, b, c, d, extras: it } = self;
        for column in 0..n {
            let mut x = 0.0;
            for (wide, weight) in (column * width..).zip(&[1.0, -2.0][..width]) {
                let sum: f64 = (0..k).map(|k| *a.at(matrix, row, k) * *b.at(batch, k, wide)).sum();
                *it.sums.at(matrix, row, wide) = sum + *it.bias.at(0, batch, wide);
                x += weight * *it.sums.at(matrix, row, wide);
            }
            x = x * *it.scale.at(0, batch, 0) + *it.rows.at(0, batch, row);
            x += *it.columns.at(0, batch, column) + *it.other.at(matrix, row, column);
            x += (row % 5 + column % 7 * 2 + batch % 3) as f64 - *c.at(matrix, row, column);
            (*d.at(matrix, row, column), *it.copy.at(matrix, row, column)) = (x, x);
            *it.row_sums.at(0, batch, row) += x;
            let maximum = it.column_maxima.at(0, batch, column);
            *maximum = maximum.max(x);
        }
    }
}

impl Extras {
    pub fn operands(&mut self) -> Operands<'_> {
        let strides = [self.sums.stride, self.other.stride, self.copy.stride];
        let [sums, other, copy] = if self.is_grouped { [0; 3] } else { strides };
        Operands {
            bias: Vector::batched(self.bias.view()),
            sums: MatrixMut::batched(self.sums.view_mut(), sums),
            scale: Vector::batched(self.scale.view()),
            rows: Vector::batched(self.rows.view()),
            columns: Vector::batched(self.columns.view()),
            other: Matrix::batched(self.other.view(), other),
            copy: MatrixMut::batched(self.copy.view_mut(), copy),
            row_sums: VectorMut::batched(self.row_sums.view_mut()),
            column_maxima: VectorMut::batched(self.column_maxima.view_mut()),
        }
    }
}
