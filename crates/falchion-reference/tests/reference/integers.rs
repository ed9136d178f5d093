//! Integer products are exact, and narrow results round to even and saturate.

use falchion_reference::fill::Pattern;
use falchion_reference::{Gemm, Packed};
use falchion_runtime::DeviceMatrix;

use crate::{matrix, passing, stream, verdict};

#[test]
fn results_above_2_to_the_24_are_exact() {
    let (stream, right) = (stream(), 301.0 * 255.0 * 255.0);
    let around = |value: f64| [value - 1.0, value, value + 1.0];
    let a = matrix::<u8>(&stream, 1, 301, &[255.0; 301]);
    let gemm = Gemm::new(a.view(), a.view().t());
    assert_eq!(passing::<i32>(&stream, &gemm, &around(right)), [right]);

    let c = matrix::<i32>(&stream, 1, 1, &[1e9 + 1.0]);
    let (gemm, right) = (gemm.alpha(3.0).add(-2.0, c.view()), 3.0 * right - 2e9 - 2.0);
    assert_eq!(passing::<i32>(&stream, &gemm, &around(right)), [right]);
}

#[test]
fn narrow_results_round_to_even_and_saturate() {
    let stream = stream();
    let a = matrix::<i8>(&stream, 2, 1, &[100.0, -100.0]);
    let b = matrix::<i8>(&stream, 1, 17, &[2.0; 17]);
    let gemm = Gemm::new(a.view(), b.view());
    let rows = |values: [f64; 2]| values.map(|value| [value; 17]).concat();
    let signed =
        |values| verdict(&stream, &gemm, matrix::<i8>(&stream, 2, 17, &rows(values)).view());
    assert!(signed([127.0, -128.0]).passed());
    assert_eq!(signed([127.0, -128.0]).largest_error_ratio(), 0.0);
    assert_eq!(signed([-56.0, -127.0]).wrong_elements(), 34);
    assert!(
        verdict(&stream, &gemm, matrix::<u8>(&stream, 2, 17, &rows([200.0, 0.0])).view()).passed()
    );

    let one = matrix::<i8>(&stream, 1, 1, &[1.0]);
    let scaled = |alpha| Gemm::new(one.view(), one.view()).alpha(alpha);
    let candidates = [0.0, 1.0, 2.0, 3.0];
    for (alpha, right) in [(0.5, 0.0), (1.5, 2.0), (2.5, 2.0), (f32::NAN, 0.0)] {
        assert_eq!(passing::<i8>(&stream, &scaled(alpha).exact(), &candidates), [right]);
    }
    assert_eq!(passing::<i8>(&stream, &scaled(2.5), &candidates), [2.0, 3.0]);
}

#[test]
fn packed_terms_start_in_the_low_bits() {
    let stream = stream();
    let bytes = |bytes: [u8; 2]| DeviceMatrix::from_slice(&stream, 1, 2, &bytes).unwrap();
    let (a, b) = (bytes([0xf2, 0x79]), bytes([0x31, 0x55]));
    let gemm = |kind, k| Gemm::packed(kind, k, a.view(), b.view().t());
    for (kind, k, right) in [
        (Packed::S4, 3, 2.0 - 3.0 - 35.0),
        (Packed::U4, 3, 2.0 + 45.0 + 45.0),
        (Packed::B1And, 12, 3.0),
        (Packed::B1Xor, 12, 6.0),
    ] {
        assert_eq!(
            passing::<i32>(&stream, &gemm(kind, k), &[right - 1.0, right, right + 1.0]),
            [right]
        );
    }
    let error = gemm(Packed::S4, 5).product(&stream).unwrap_err();
    assert_eq!(error.to_string(), "5 terms of s4 take 3 bytes, but A is 1×2");
}

#[test]
fn a_corrupt_last_element_of_a_packed_product_is_found() {
    let (stream, m, n, k) = (stream(), 33, 35, 37);
    for (kind, min, max) in [
        (Packed::S4, -8.0, 7.0),
        (Packed::U4, 0.0, 15.0),
        (Packed::B1And, 0.0, 1.0),
        (Packed::B1Xor, 0.0, 1.0),
    ] {
        let pattern = Pattern::Uniform { min, max, scale: Some(0) };
        let [(a, a_bytes), (b, b_bytes)] = [(m, 1), (n, 2)].map(|(rows, seed)| {
            let bytes = pattern.packed(kind, rows, k, seed).unwrap();
            let bytes = DeviceMatrix::from_slice(&stream, rows, bytes.len() / rows, &bytes);
            (pattern.matrix::<i32>(rows, k, seed).unwrap(), bytes.unwrap())
        });
        let term = |a: i32, b: i32| if kind == Packed::B1Xor { a ^ b } else { a * b };
        let dot = |i: usize| (0..k).map(|t| term(a[i / n * k + t], b[i % n * k + t])).sum();
        let mut d: Vec<i32> = (0..m * n).map(dot).collect();
        d[m * n - 1] += 1;

        let d = DeviceMatrix::from_slice(&stream, m, n, &d).unwrap();
        let gemm = Gemm::packed(kind, k, a_bytes.view(), b_bytes.view().t());
        let first = verdict(&stream, &gemm, d.view()).first_mismatch().unwrap();
        assert_eq!((first.row, first.column), (m - 1, n - 1), "{kind:?}");
    }
}
