//! Inputs of 8-bit floats, `tf32` and `f64`, and accumulators other than `f32`.

use falchion_core::{Float, e4m3, e5m2, f16, tf32};
use falchion_reference::{Accumulator, Gemm, Ties, fill};
use falchion_runtime::DeviceMatrix;

use crate::{matrix, passing, stream, verdict};

#[test]
fn every_8_bit_pattern_is_decoded() {
    fn decodes<T: Float>() {
        let stream = stream();
        let values: Vec<T> = (0..=u8::MAX).map(bytemuck::cast).collect();
        let exact: Vec<_> = values.iter().map(|&value| value.to_f64()).collect();
        let a = DeviceMatrix::from_slice(&stream, 256, 1, &values).unwrap();
        let one = matrix::<T>(&stream, 1, 1, &[1.0]);
        let gemm = Gemm::new(a.view(), one.view()).exact();
        let verdict = verdict(&stream, &gemm, matrix::<f64>(&stream, 256, 1, &exact).view());
        assert!(verdict.passed(), "{verdict}");
    }
    decodes::<e4m3>();
    decodes::<e5m2>();
}

#[test]
fn an_fp8_sum_that_loses_its_small_terms_fails() {
    let (stream, mut terms) = (stream(), vec![0.5; 16384]);
    terms[0] = 256.0;
    let a = matrix::<e4m3>(&stream, 1, terms.len(), &terms);
    let gemm = Gemm::new(a.view(), a.view().t());
    assert_eq!(gemm.product(&stream).unwrap(), [69_631.75]);
    // On the host alone, because the emulator is slow over so long a sum.
    let check = |got| gemm.check_on_host(&stream, matrix::<f32>(&stream, 1, 1, &[got]).view());
    assert!(check(69_600.0).unwrap().passed() && !check(65_536.0).unwrap().passed());
}

#[test]
fn tf32_is_opt_in_and_rounds() {
    let (stream, k) = (stream(), 1024);
    let a = matrix::<f32>(&stream, 1, k, &vec![1.0 + 3.0 / 4096.0; k]);
    let b = matrix::<f32>(&stream, k, 1, &vec![1.0; k]);
    let (gemm, candidates) = (Gemm::new(a.view(), b.view()), [1024.0, 1024.75, 1025.0]);
    assert_eq!(passing::<f32>(&stream, &gemm, &candidates), [1024.75]);
    assert_eq!(passing::<f32>(&stream, &gemm.round_to_tf32(Ties::ToEven), &candidates), [1025.0]);
}

#[test]
fn tf32_ties_and_spare_bits() {
    let stream = stream();
    let low_nan = f32::from_bits(0x7f80_0001);
    let values = [2049.0, -2051.0, 2049.5, low_nan, f32::MAX];
    let (a, one) = (
        DeviceMatrix::from_slice(&stream, 5, 1, &values).unwrap(),
        matrix::<f32>(&stream, 1, 1, &[1.0]),
    );
    for (ties, first) in [(Ties::ToEven, 2048.0), (Ties::Away, 2050.0)] {
        let d = matrix::<f32>(&stream, 5, 1, &[first, -2052.0, 2050.0, f64::NAN, f64::INFINITY]);
        let gemm = Gemm::new(a.view(), one.view()).round_to_tf32(ties).exact();
        assert!(verdict(&stream, &gemm, d.view()).passed());
    }
    let dirty = DeviceMatrix::from_slice(&stream, 1, 1, &[tf32::from_bits(0x4000_1fff)]).unwrap();
    let gemm = Gemm::new(dirty.view(), dirty.view()).exact();
    assert_eq!(passing::<f32>(&stream, &gemm, &[4.0]), [4.0]);
}

#[test]
fn the_bound_follows_the_accumulator() {
    let stream = stream();
    let (a, b) =
        (matrix::<f16>(&stream, 1, 2, &[1024.0, -1024.0]), matrix::<f16>(&stream, 2, 1, &[1.0; 2]));
    for (accumulator, bits) in
        [(Accumulator::F16, 11), (Accumulator::F32, 24), (Accumulator::F64, 53)]
    {
        let bound = (2.0 + 16.0) * 2048.0 * 0.5f64.powi(bits);
        let gemm = Gemm::new(a.view(), b.view()).accumulator(accumulator);
        assert_eq!(passing::<f32>(&stream, &gemm, &[bound, 1.01 * bound]), [bound]);
    }
}

#[test]
fn the_f64_reference_keeps_what_f64_loses() {
    // (2³⁰ + 1)(2³⁰ − 1) + 3 − 2⁶⁰ is 2, and 0 in `f64`.
    let (stream, large) = (stream(), f64::from(1 << 30));
    let a = matrix::<f64>(&stream, 1, 3, &[large + 1.0, 3.0, -large]);
    let b = matrix::<f64>(&stream, 3, 1, &[large - 1.0, 1.0, large]);
    let gemm = Gemm::new(a.view(), b.view()).wide_alpha(0.1).exact();
    assert_eq!(passing::<f64>(&stream, &gemm, &[0.0, 0.2, 0.2f64.next_up()]), [0.2]);
}

#[test]
fn f64_arithmetic_passes_and_f32_precision_does_not() {
    let (stream, side, k) = (stream(), 9, 100);
    let uniform = fill::Pattern::Uniform { min: -1.0, max: 1.0, scale: None };
    let a = uniform.matrix::<f64>(side, k, 1).unwrap();
    let dot = |i: usize| (0..k).map(|t| a[i / side * k + t] * a[i % side * k + t]).sum::<f64>();
    let d: Vec<_> = (0..side * side).map(|i| 0.3 * dot(i)).collect();
    let a = matrix::<f64>(&stream, side, k, &a);
    let gemm = Gemm::new(a.view(), a.view().t()).wide_alpha(0.3);
    let check = |d: &[f64]| verdict(&stream, &gemm, matrix::<f64>(&stream, side, side, d).view());
    assert!(check(&d).passed());
    assert_eq!(check(&Vec::from_iter(d.iter().map(|&x| f64::from(x as f32)))).wrong_elements(), 81);
}
