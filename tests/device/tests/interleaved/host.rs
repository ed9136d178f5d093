//! Matrices on the host, and their check against the reference.

use falchion::epilogue::Interleaved;
use falchion::gemm::interleaved::{InterleavedMatrix, ReorderedB, reorder_b};
use falchion::numbers::{ConvertFrom, s4, u4};
use falchion::runtime::{DeviceMatrix, Stream};
use falchion_reference::{Gemm, fill};

/// An element with its range.
pub trait Narrow: Interleaved {
    const RANGE: [i32; 2];
}

impl Narrow for i8 {
    const RANGE: [i32; 2] = [-128, 127];
}

impl Narrow for u8 {
    const RANGE: [i32; 2] = [0, 255];
}

impl Narrow for s4 {
    const RANGE: [i32; 2] = [-8, 7];
}

impl Narrow for u4 {
    const RANGE: [i32; 2] = [0, 15];
}

/// Integers, row after row.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<i16>,
}

impl Host {
    pub fn from_fn(rows: usize, columns: usize, value: impl Fn(usize, usize) -> i16) -> Self {
        let values = (0..rows * columns).map(|at| value(at / columns, at % columns)).collect();
        Self { rows, columns, values }
    }

    pub fn random(rows: usize, columns: usize, [low, high]: [i32; 2], seed: u64) -> Self {
        let values = fill::integers::<f32>(rows * columns, low..=high, seed);
        Self::from_fn(rows, columns, |row, column| values[row * columns + column] as i16)
    }

    pub fn download<T: Narrow>(stream: &Stream, matrix: &InterleavedMatrix<T>) -> Self {
        let values = matrix.to_vec(stream).unwrap();
        let values = values.into_iter().map(|value| f32::convert_from(value) as i16).collect();
        Self { rows: matrix.rows(), columns: matrix.columns(), values }
    }

    pub fn at(&self, row: usize, column: usize) -> i16 {
        self.values[row * self.columns + column]
    }

    pub fn elements<T: Narrow>(&self) -> Vec<T> {
        self.values.iter().map(|&value| T::convert_from(f32::from(value))).collect()
    }

    pub fn interleaved<T: Narrow>(&self, stream: &Stream) -> InterleavedMatrix<T> {
        InterleavedMatrix::from_slice(stream, self.rows, self.columns, &self.elements()).unwrap()
    }

    pub fn reordered<T: Narrow>(&self, stream: &Stream) -> ReorderedB<T> {
        reorder_b(stream, self.rows, self.columns, &self.elements()).unwrap()
    }

    /// α·A·B + β·C from the reference, rounded to even and saturated. It is what a kernel must give,
    /// to the bit, where α and β make `f32` exact.
    pub fn expected<T: Narrow>(stream: &Stream, alpha: f32, beta: f32, abc: [&Self; 3]) -> Self {
        let [a, b, c] = abc.map(|host| host.upload(stream));
        let gemm = Gemm::new(a.view(), b.view()).alpha(alpha).add(beta, c.view());
        let [low, high] = T::RANGE.map(f64::from);
        let round = |value: f64| value.round_ties_even().clamp(low, high) as i16;
        Self { values: gemm.product(stream).unwrap().into_iter().map(round).collect(), ..*abc[2] }
    }

    pub fn upload(&self, stream: &Stream) -> DeviceMatrix<i16> {
        DeviceMatrix::from_slice(stream, self.rows, self.columns, &self.values).unwrap()
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Self, case: impl std::fmt::Debug) {
        assert_eq!([self.rows, self.columns], [expected.rows, expected.columns], "{case:?}");
        for (at, (has, needs)) in self.values.iter().zip(&expected.values).enumerate() {
            assert_eq!(has, needs, "({}, {}) of {case:?}", at / self.columns, at % self.columns);
        }
    }

    /// Fails if the matrix is so saturated, or so small, that it would hide a wrong sum.
    #[track_caller]
    pub fn assert_is_varied(&self) {
        let most = (self.values.iter().take(64))
            .map(|first| self.values.iter().filter(|&value| value == first).count());
        assert!(most.max().unwrap() < self.values.len() * 3 / 4);
    }
}
