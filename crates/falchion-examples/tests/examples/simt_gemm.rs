//! The SIMT product against the reference.

use falchion::DeviceMatrix;
use falchion_examples::simt_gemm::multiply;
use falchion_reference::{Gemm, fill};
use falchion_test_support::device;

#[test]
fn ragged_products_match_the_reference() {
    let stream = device().new_stream().unwrap();
    let random = |rows, columns, seed| {
        let values = fill::normal::<f32>(rows * columns, seed);
        DeviceMatrix::from_slice(&stream, rows, columns, &values).unwrap()
    };
    for (m, n, k) in [(1, 1, 1), (64, 64, 16), (65, 63, 17), (130, 71, 53), (3, 5, 0), (0, 5, 3)] {
        let (a, b, mut d) = (random(m, k, 1), random(n, k, 2), random(m, n, 3));
        multiply(&stream, a.view(), b.view().t(), d.view_mut()).unwrap();
        let verdict = Gemm::new(a.view(), b.view().t()).check(&stream, d.view()).unwrap();
        assert!(verdict.passed(), "{m}×{n}×{k}: {verdict:?}");
    }
}

#[test]
fn unsuitable_matrices_are_refused() {
    let stream = device().new_stream().unwrap();
    let zeros = |rows, columns| DeviceMatrix::<f32>::zeros(&stream, rows, columns).unwrap();
    let refusal = |a, b, mut d: DeviceMatrix<f32>| {
        multiply(&stream, a, b, d.view_mut()).unwrap_err().to_string()
    };
    let (a, b, endless) = (zeros(2, 3), zeros(3, 4), zeros(0, 1 << 32));
    assert_eq!(refusal(a.view(), b.view().t(), zeros(2, 3)), "2×3 times 4×3 does not give 2×3");
    assert_eq!(refusal(a.view(), a.view().t(), zeros(2, 3)), "2×3 times 3×2 does not give 2×3");
    assert!(refusal(a.view(), b.view(), zeros(2, 4)).contains("B column-major"));
    assert!(refusal(endless.view(), endless.view().t(), zeros(0, 0)).contains("too large"));
}
