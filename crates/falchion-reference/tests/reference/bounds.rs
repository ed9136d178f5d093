//! Which values pass for an element.

use falchion_core::{Float, bf16, e4m3, e5m2, f16, tf32};
use falchion_reference::{Accumulator, Gemm, fill};
use falchion_runtime::DeviceMatrix;

use crate::{matrix, passing, stream, verdict};

const INFINITY: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// The `candidates` that pass, as a `U`, for the sum of `terms`.
fn accepted<U: Float>(terms: &[f64], is_exact: bool, candidates: &[f64]) -> Vec<f64> {
    let (stream, k) = (stream(), terms.len());
    let (a, b) = (matrix::<f32>(&stream, 1, k, terms), matrix::<f32>(&stream, k, 1, &vec![1.0; k]));
    let gemm = Gemm::new(a.view(), b.view());
    let gemm = if is_exact { gemm.exact() } else { gemm };
    passing::<U>(&stream, &gemm, candidates)
}

#[test]
fn every_16_bit_pattern_is_decoded() {
    fn decodes<T: Float>() {
        let stream = stream();
        let values: Vec<T> = (0..=u16::MAX).map(bytemuck::cast).collect();
        let exact: Vec<_> = values.iter().map(|&value| value.to_f64()).collect();
        let c = DeviceMatrix::from_slice(&stream, 256, 256, &values).unwrap();
        let empty = matrix::<T>(&stream, 256, 0, &[]);
        let gemm = Gemm::new(empty.view(), empty.view().t()).add(1.0, c.view()).exact();
        let verdict = verdict(&stream, &gemm, matrix::<f32>(&stream, 256, 256, &exact).view());
        assert!(verdict.passed() && verdict.largest_error_ratio() == 0.0, "{verdict}");
    }
    decodes::<f16>();
    decodes::<bf16>();
}

#[test]
fn an_exact_check_wants_the_nearest_even() {
    assert_eq!(accepted::<bf16>(&[257.0], true, &[255.0, 256.0, 258.0]), [256.0]);
    assert_eq!(accepted::<bf16>(&[-259.0], true, &[-258.0, -260.0, -262.0]), [-260.0]);
    assert_eq!(accepted::<bf16>(&[4097.0, -4096.0], true, &[0.0, 1.0]), [1.0]);
    let tiny = 0.5f64.powi(24);
    assert_eq!(accepted::<f16>(&[2.5 * tiny], true, &[0.0, 2.0 * tiny, 3.0 * tiny]), [2.0 * tiny]);
}

#[test]
fn the_bound_follows_the_terms_and_not_their_sum() {
    // (2 + 16) · 2⁻²⁴ · 2²⁴
    let terms = [8_388_608.0, -8_388_608.0];
    assert_eq!(accepted::<f32>(&terms, false, &[-18.5, -18.0, 18.0, 18.5]), [-18.0, 18.0]);
    assert_eq!(accepted::<f32>(&[0.0, 0.0], false, &[0.0, 1e-40]), [0.0]);
    assert_eq!(accepted::<bf16>(&[257.0], false, &[255.0, 256.0, 258.0, 260.0]), [256.0, 258.0]);
}

#[test]
fn short_fp8_sums_widen_the_bound_up_to_128_terms() {
    let stream = stream();
    for (k, short_terms) in [(2, 2.0), (128, 128.0), (300, 128.0)] {
        let mut terms = vec![0.0; k];
        terms[..2].copy_from_slice(&[256.0, -256.0]);
        let a = matrix::<e4m3>(&stream, 1, k, &terms);
        let b = matrix::<e5m2>(&stream, k, 1, &vec![16_384.0; k]);
        let gemm = Gemm::new(a.view(), b.view()).alpha(-2.0).accumulator(Accumulator::PromotedFp8);
        // |α| · Σ|a·b| is 2²⁴.
        let bound = k as f64 + 16.0 + 2048.0 * (short_terms + 8.0);
        let candidates = [-bound - 1.0, -bound, bound, bound + 1.0];
        assert_eq!(passing::<f32>(&stream, &gemm, &candidates), [-bound, bound]);
        assert_eq!(passing::<f32>(&stream, &gemm.exact(), &[0.0, 1.0]), [0.0]);
    }
}

#[test]
fn a_subnormal_factor_may_cut_its_neighbours_as_the_least_normal_number_would() {
    let stream = stream();
    // The first product is 0.5 and is aligned as 4, so Hopper cuts the other 31, of 7·2⁻¹⁴ each, to 0.
    let (mut a, mut b) = (vec![7.0 / 512.0; 32], vec![1.0 / 32.0; 32]);
    (a[0], b[0]) = (1.0 / 512.0, 256.0);
    let (a, b) = (matrix::<e4m3>(&stream, 1, 32, &a), matrix::<e4m3>(&stream, 32, 1, &b));
    let gemm = Gemm::new(a.view(), b.view()).accumulator(Accumulator::PromotedFp8);
    assert_eq!(passing::<f32>(&stream, &gemm, &[0.48, 0.5, 0.55]), [0.5]);
}

#[test]
fn narrow_results_round_to_even_and_saturate() {
    assert_eq!(accepted::<e4m3>(&[17.0], true, &[16.0, 18.0]), [16.0]);
    assert_eq!(accepted::<e4m3>(&[300.0], true, &[256.0, 288.0, 320.0]), [288.0]);
    assert_eq!(accepted::<e5m2>(&[-11.0], true, &[-10.0, -12.0]), [-12.0]);
    assert_eq!(accepted::<tf32>(&[2051.0], true, &[2050.0, 2052.0]), [2052.0]);
    for large in [1e6, INFINITY] {
        assert_eq!(accepted::<e4m3>(&[large], false, &[416.0, 448.0, NAN]), [448.0]);
        assert_eq!(accepted::<e5m2>(&[-large], false, &[-49152.0, -57344.0]), [-57344.0]);
    }
}

#[test]
fn overflow_wants_infinity() {
    let candidates = [-INFINITY, 65504.0, INFINITY, NAN];
    assert_eq!(accepted::<f16>(&[65519.0], false, &candidates), [65504.0]);
    assert_eq!(accepted::<f16>(&[65520.0], false, &candidates), [65504.0, INFINITY]);
    assert_eq!(accepted::<f16>(&[65521.0], false, &candidates), [INFINITY]);
    assert_eq!(accepted::<f32>(&[-3e38, -3e38], false, &[-3.4e38, -INFINITY]), [-INFINITY]);
    assert_eq!(accepted::<f16>(&[-INFINITY, 1.0], false, &candidates), [-INFINITY]);
}

#[test]
fn nan_passes_only_for_nan() {
    for terms in [[NAN, 1.0], [INFINITY, -INFINITY]] {
        let accepted = accepted::<bf16>(&terms, false, &[0.0, INFINITY, -INFINITY, NAN]);
        assert!(matches!(accepted[..], [only] if only.is_nan()));
    }
    assert_eq!(accepted::<f32>(&[3e38, -3e38], false, &[NAN]), []);
}

#[test]
fn operands_scaled_by_zero_are_not_read() {
    let stream = stream();
    let [nan, two, four] = [NAN, 2.0, 4.0].map(|value| matrix::<f16>(&stream, 1, 1, &[value]));
    let without_c = Gemm::new(two.view(), two.view()).add(0.0, nan.view());
    let without_a = Gemm::new(nan.view(), nan.view()).alpha(0.0).add(2.0, two.view());
    for gemm in [without_c, without_a] {
        assert!(verdict(&stream, &gemm, four.view()).passed());
        assert_eq!(verdict(&stream, &gemm, nan.view()).largest_error_ratio(), INFINITY);
    }
}

#[test]
fn f32_arithmetic_passes_and_a_lost_term_does_not() {
    let (stream, m, n, k) = (stream(), 20, 30, 200);
    let (a, b) = (fill::normal::<bf16>(m * k, 1), fill::normal::<bf16>(k * n, 2));
    let c = fill::normal::<f32>(m * n, 3);
    let result = |terms: usize| {
        let term = |i: usize, t: usize| a[i / n * k + t].to_f32() * b[t * n + i % n].to_f32();
        let element = |i| 0.3 * (0..terms).map(|t| term(i, t)).sum::<f32>() - 1.7 * c[i];
        DeviceMatrix::from_slice(&stream, m, n, &Vec::from_iter((0..m * n).map(element))).unwrap()
    };
    let (whole, short) = (result(k), result(k - 1));
    let a = DeviceMatrix::from_slice(&stream, m, k, &a).unwrap();
    let b = DeviceMatrix::from_slice(&stream, k, n, &b).unwrap();
    let c = DeviceMatrix::from_slice(&stream, m, n, &c).unwrap();
    let gemm = Gemm::new(a.view(), b.view()).alpha(0.3).add(-1.7, c.view());

    assert!(verdict(&stream, &gemm, whole.view()).passed());
    assert!(verdict(&stream, &gemm, short.view()).wrong_elements() > 550);
    assert!(!verdict(&stream, &gemm.exact(), whole.view()).passed());
}
