//! The tensor-core product against the reference.

use falchion::runtime::EmulatorOptions;
use falchion::{Device, DeviceMatrix, f16};
use falchion_examples::tensor_core_gemm::multiply;
use falchion_reference::{Gemm, fill};
use falchion_test_support::device;

#[test]
fn ragged_products_match_the_reference() {
    let stream = device().new_stream().unwrap();
    let random = |rows, columns, seed| {
        let values = fill::normal::<f16>(rows * columns, seed);
        DeviceMatrix::from_slice(&stream, rows, columns, &values).unwrap()
    };
    for (m, n, k) in [(1, 1, 8), (64, 64, 32), (65, 63, 40), (130, 71, 120), (3, 5, 0), (0, 5, 8)] {
        let (a, b) = (random(m, k, 1), random(n, k, 2));
        let mut d = DeviceMatrix::from_slice(&stream, m, n, &vec![f32::NAN; m * n]).unwrap();
        multiply(&stream, a.view(), b.view().t(), d.view_mut()).unwrap();
        let verdict = Gemm::new(a.view(), b.view().t()).check(&stream, d.view()).unwrap();
        assert!(verdict.passed(), "{m}×{n}×{k}: {verdict:?}");
    }
}

#[test]
fn partial_and_misaligned_vectors_are_refused() {
    let stream = device().new_stream().unwrap();
    let wide = DeviceMatrix::<f16>::zeros(&stream, 2, 16).unwrap();
    let mut d = DeviceMatrix::zeros(&stream, 2, 2).unwrap();
    for columns in [0..7, 1..9] {
        let a = wide.view().window(0..2, columns).unwrap();
        let refusal = multiply(&stream, a, a.t(), d.view_mut()).unwrap_err();
        assert_eq!(refusal.to_string(), "A and B must lie in aligned groups of 8 along K");
    }
}

#[test]
fn shared_memory_has_no_bank_conflicts() {
    let device = Device::emulator_with(EmulatorOptions::default().count_bank_conflicts(true));
    let stream = device.new_stream().unwrap();
    let a = DeviceMatrix::<f16>::zeros(&stream, 64, 64).unwrap();
    let mut d = DeviceMatrix::zeros(&stream, 64, 64).unwrap();
    multiply(&stream, a.view(), a.view().t(), d.view_mut()).unwrap();

    let sites = device.take_bank_conflicts().unwrap();
    assert!(!sites.is_empty() && sites.iter().all(|site| site.conflicts == 0), "{sites:?}");
}
