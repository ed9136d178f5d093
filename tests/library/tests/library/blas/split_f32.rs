//! `Math::SplitF32`: as accurate as `f32`, and the very same where it falls back.

use falchion::gemm::{Description, OutputKind, Problem};
use falchion::numbers::{ElementType, c64};
use falchion::{Handle, Math, Split, kernels};
use falchion_test_support::device;

use super::stored::{Placed, Random};

const M: usize = 70;
const N: usize = 37;

fn split_kernels() -> Vec<&'static Description> {
    let all = Vec::from_iter(
        kernels::descriptions()
            .filter(|it| it.math == Math::SplitF32 && it.output_kind != OutputKind::Layer),
    );
    assert!(all.len() >= 2);
    all
}

/// A product of two batches on each kernel, of the `values` of an operand, a line and a term.
struct Product {
    a: Placed,
    b: Placed,
    k: usize,
    results: Vec<Vec<f32>>,
}

impl Product {
    fn new(k: usize, seed: u64, mut value: impl FnMut(&mut Random, [usize; 3]) -> f32) -> Self {
        let (stream, random) = (&device().new_stream().unwrap(), &mut Random::new(seed));
        let a = Placed::new(ElementType::F32, [2, M, k], (random, stream), |it, [_, i, l]| {
            c64::from(f64::from(value(it, [0, i, l])))
        });
        let b = Placed::new(ElementType::F32, [2, k, N], (random, stream), |it, [_, l, j]| {
            c64::from(f64::from(value(it, [1, j, l])))
        });
        let run = |kernel: &Description| {
            let mut d = falchion::Buffer::<f32>::zeros(stream, 2 * M * N).unwrap();
            let view = falchion::MatrixViewMut::row_major(d.as_mut_slice(), M, N, N).unwrap();
            let strides = falchion::BatchStrides { a: a.stride, b: b.stride, c: 0, d: M * N };
            let problem = Problem::new(a.view::<f32>(), b.view::<f32>(), view).batched(2, strides);
            kernels::find(kernel.name)
                .unwrap()
                .run(problem.math(Math::SplitF32).split(Split::None), stream)
                .unwrap();
            d.to_vec(stream).unwrap()
        };
        let results = split_kernels().into_iter().map(run).collect();
        Self { a, b, k, results }
    }

    fn factors(&self, at: usize) -> impl Iterator<Item = (f64, f64)> {
        let (batch, i, j) = (at / (M * N), at / N % M, at % N);
        (0..self.k).map(move |l| (self.a.get([batch, i, l]).re, self.b.get([batch, l, j]).re))
    }

    fn in_f32(&self, at: usize) -> f32 {
        self.factors(at).fold(0.0, |sum, (a, b)| (a as f32).mul_add(b as f32, sum))
    }

    /// Whether every kernel gave what multiply-adds in `f32` do.
    fn fell_back(&self) -> bool {
        let is_same = |(at, &value): (usize, &f32)| {
            value == self.in_f32(at) || value.is_nan() && self.in_f32(at).is_nan()
        };
        self.results.iter().all(|result| result.iter().enumerate().all(is_same))
    }

    /// Checks each element's bound, and returns the largest root-mean-square error over that of `f32`.
    fn relative_error(&self) -> f64 {
        let exact = Vec::from_iter(
            (0..2 * M * N).map(|at| self.factors(at).map(|(a, b)| a * b).sum::<f64>()),
        );
        let squares = |result: &[f32]| {
            let errors = result.iter().zip(&exact).enumerate().map(|(at, (&value, exact))| {
                let (error, magnitudes) = (
                    (f64::from(value) - exact).abs(),
                    self.factors(at).map(|(a, b)| (a * b).abs()).sum::<f64>(),
                );
                assert!(
                    error <= (self.k + 16) as f64 * 2f64.powi(-24) * magnitudes,
                    "{value} is not {exact} at {at}"
                );
                (error / magnitudes.max(f64::MIN_POSITIVE)).powi(2)
            });
            errors.sum::<f64>()
        };
        let of_f32 = squares(&Vec::from_iter((0..exact.len()).map(|at| self.in_f32(at))));
        self.results.iter().map(|result| (squares(result) / of_f32).sqrt()).fold(0.0, f64::max)
    }
}

/// A number with a random sign, whose magnitude is log-uniform over so many `binades` around 1.
fn log_uniform(random: &mut Random, binades: f32) -> f32 {
    random.pick(&[-1.0, 1.0])
        * 2f32.powf(binades * (random.below(1 << 24) as f32 / (1 << 24) as f32 - 0.5))
}

#[test]
fn split_operands_are_as_accurate_as_f32() {
    let products = [
        Product::new(600, 1, |it, _| log_uniform(it, 4.0)),
        // Truncated sums would drift.
        Product::new(1100, 2, |it, _| log_uniform(it, 2.0).abs()),
        Product::new(900, 3, |it, _| log_uniform(it, 30.0)),
        // Lines have scales of their own, whose product alone may be in range.
        Product::new(333, 4, |it, [operand, line, _]| {
            log_uniform(it, 4.0) * 2f32.powi([100, -100][operand] - line as i32 % 9)
        }),
    ];
    for (index, product) in products.iter().enumerate() {
        let error = product.relative_error();
        assert!(!product.fell_back() && error < 1.5, "product {index} has {error} times the error");
    }
}

#[test]
fn short_sums_keep_the_bound_of_f32() {
    for k in [1, 2, 17, 33] {
        Product::new(k, k as u64, |it, _| log_uniform(it, 8.0)).relative_error();
    }
}

#[test]
fn what_a_split_would_spoil_is_done_in_f32() {
    let special = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX];
    for (seed, value) in (0..).zip(special) {
        let product = Product::new(45, seed, |it, at| {
            if at == [seed as usize % 2, 5, 44] { value } else { log_uniform(it, 4.0) }
        });
        assert!(product.fell_back(), "{value}");
    }
    let opposed = |it: &mut Random, [operand, _, l]: [usize; 3]| {
        log_uniform(it, 2.0) * [1e30, 1e-30][(operand + l) % 2]
    };
    assert!(Product::new(40, 5, opposed).fell_back());
    // The identity picks out elements that are far smaller than their lines' largest.
    let picking = |it: &mut Random, [operand, line, l]: [usize; 3]| {
        if operand == 0 { f32::from(line == l) } else { log_uniform(it, 60.0) }
    };
    assert!(Product::new(M, 6, picking).fell_back());
    assert!(Product::new(40, 7, |it, _| log_uniform(it, 2.0) * 1e19).fell_back());
    assert!(
        Product::new(40, 8, |it, [operand, ..]| log_uniform(it, 2.0) * [1e-43, 1e30][operand])
            .relative_error()
            .is_finite()
    );
}

#[test]
fn a_handle_splits_only_large_products_that_ask_for_it() {
    let handle = Handle::new(&device()).unwrap();
    let math_for = |n: usize, math: Math| {
        let matrix = falchion::gemm::RawMatrix::new(
            ElementType::F32,
            256 as _,
            [n, n],
            falchion::layout::Matrix::RowMajor,
            n,
        );
        // SAFETY: it is only planned.
        let problem = unsafe { Problem::from_raw([matrix; 2], None, matrix, 1) };
        handle.choose(&problem.math(math)).unwrap().0.description().math
    };
    let maths = [
        math_for(4096, Math::SplitF32),
        math_for(64, Math::SplitF32),
        math_for(4096, Math::Standard),
    ];
    assert_eq!(maths, [Math::SplitF32, Math::Standard, Math::Standard]);
}
