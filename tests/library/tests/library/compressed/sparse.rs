//! Compressing 2:4 sparse weights.

use falchion::numbers::{Element, Float, Stored, e4m3};
use falchion::packed::{PackedWeight, Table};
use falchion::{bf16, f16};

use super::linear;

fn sparse<T: Element + Stored>(values: &[T], k: usize) -> PackedWeight {
    PackedWeight::sparse(Table::new(values, [values.len() / k, k]).unwrap()).unwrap()
}

/// The products of rows of four `values` with the same `x`.
fn products<T: Float + Stored>(values: &[f32], x: [f32; 4]) -> Vec<f64> {
    linear::<T, f32>(
        &x.map(T::from_f32),
        &sparse(&Vec::from_iter(values.iter().copied().map(T::from_f32)), 4),
    )
}

#[test]
fn a_negative_zero_is_a_zero_only_in_floats() {
    let (values, x) = ([-0.0, 2.0, -0.0, 3.0], [1.0, 10.0, 100.0, 1000.0]);
    assert_eq!(products::<f16>(&values, x), [3020.0]);
    assert_eq!(products::<bf16>(&values, x), [3020.0]);
    assert_eq!(products::<e4m3>(&values, [1.0, 10.0, 96.0, 448.0]), [1364.0]);
    assert_eq!(linear::<i8, i32>(&[1, 10, 100, 127], &sparse(&[-128i8, 0, 0, 3], 4)), [253.0]);
}

#[test]
fn fewer_than_two_values_are_padded() {
    let values =
        [[0, 0, 0, 0], [0, 0, 5, 0], [0, 0, 0, 5], [5, 0, 0, 0u8]].map(|row| row.map(f32::from));
    assert_eq!(
        products::<f16>(values.as_flattened(), [1.0, 10.0, 100.0, 1000.0]),
        [0.0, 500.0, 5000.0, 5.0]
    );
}

#[test]
fn a_dropped_zero_meets_nothing() {
    let (values, x) = ([2.0, 0.0, 0.0, 3.0], [1.0, f32::NAN, f32::NAN, 10.0]);
    assert_eq!([products::<f16>(&values, x), products::<e4m3>(&values, x)], [[32.0]; 2]);
}

#[test]
fn a_third_value_is_refused_with_its_place() {
    let mut values = [0i8; 5 * 12];
    values[56..59].copy_from_slice(&[1, 2, 3]);
    let message =
        PackedWeight::sparse(Table::new(&values, [5, 12]).unwrap()).unwrap_err().to_string();
    assert_eq!(message, "the weight is not 2:4 sparse: row 4 has 3 non-zeros in columns 8 to 11");
}

#[test]
fn all_six_patterns_give_the_dense_product() {
    const PATTERNS: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
    for [m, n, k] in [[8, 17, 72], [3, 70, 600]] {
        let is_kept = |at: usize| PATTERNS[(at / k + at % k / 4) % 6].contains(&(at % 4));
        let w =
            Vec::from_iter((0..n * k).map(|at| if is_kept(at) { (at % 7) as i8 - 3 } else { 0 }));
        let x = Vec::from_iter((0..m * k).map(|at| (at * at % 5) as i8 - 2));
        let sum =
            |at: usize| (0..k).map(|i| f64::from(x[at / n * k + i] * w[at % n * k + i])).sum();
        let dense: Vec<f64> = (0..m * n).map(sum).collect();

        assert_eq!(linear::<i8, i32>(&x, &sparse(&w, k)), dense);
        let [x_halves, w_halves] =
            [&x, &w].map(|it| Vec::from_iter(it.iter().copied().map(bf16::from)));
        assert_eq!(linear::<bf16, f32>(&x_halves, &sparse(&w_halves, k)), dense);
        let [x_bytes, w_bytes] =
            [&x, &w].map(|it| Vec::from_iter(it.iter().map(|&it| e4m3::from_f32(it.into()))));
        assert_eq!(linear::<e4m3, f32>(&x_bytes, &sparse(&w_bytes, k)), dense);
        for weight in [sparse(&w, k), sparse(&w_halves, k)] {
            assert!(weight.unpack().into_iter().eq(w.iter().copied().map(f32::from)));
        }
    }
}

#[test]
fn signed_and_unsigned_bytes_mix() {
    assert_eq!(linear::<u8, i32>(&[200, 9, 9, 3], &sparse(&[-2i8, 0, 0, 1], 4)), [-397.0]);
    assert_eq!(linear::<i8, i32>(&[-2, 9, 9, 1], &sparse(&[200u8, 0, 0, 3], 4)), [-397.0]);
}
