//! Complex products, with conjugation and complex scalars.

use falchion_core::{c32, c64};
use falchion_reference::Gemm;
use falchion_reference::fill::Pattern;
use falchion_runtime::DeviceMatrix;

use crate::{stream, verdict};

#[test]
fn single_elements_are_conjugated() {
    let stream = stream();
    let single = |re, im| DeviceMatrix::from_slice(&stream, 1, 1, &[c64::new(re, im)]).unwrap();
    let (a, b, c) = (single(1.0, 2.0), single(3.0, 4.0), single(5.0, 6.0));
    // β·C is −6 + 5i.
    for (of_a, of_b, [re, im]) in [
        (false, false, [-11.0, 15.0]),
        (true, false, [5.0, 3.0]),
        (false, true, [5.0, 7.0]),
        (true, true, [-11.0, -5.0]),
    ] {
        let gemm = Gemm::new(a.view(), b.view()).conjugate(of_a, of_b).wide_add(c64::I, c.view());
        assert_eq!(gemm.product(&stream).unwrap(), [re, im]);
        let check = |re, im| verdict(&stream, &gemm, single(re, im).view());
        assert!(check(re, im).passed());
        assert!(check(re, im + 1e-12).to_string().contains("the imaginary part of (0, 0)"));
        assert_eq!(check(0.0, 0.0).wrong_elements(), 1);
    }
}

#[test]
fn all_nine_pairs_pass_up_to_a_corrupt_last_element() {
    let (stream, m, n, k) = (stream(), 5, 34, 19);
    let gaussian = Pattern::Gaussian { mean: 0.0, deviation: 1.0, scale: None };
    let [a, b, c] = [(m, k, 1), (k, n, 2), (m, n, 3)]
        .map(|(rows, columns, seed)| gaussian.matrix::<c32>(rows, columns, seed).unwrap());
    let upload = |rows, columns, values: &[c32]| {
        DeviceMatrix::from_slice(&stream, rows, columns, values).unwrap()
    };
    // The matrix that `operation` turns into `values`.
    let stored = |operation, rows: usize, columns: usize, values: &[c32]| {
        let transposed = (0..values.len()).map(|i| values[i % rows * columns + i / rows]);
        match operation {
            'N' => upload(rows, columns, values),
            'T' => upload(columns, rows, &Vec::from_iter(transposed)),
            _ => upload(columns, rows, &Vec::from_iter(transposed.map(|z| z.conj()))),
        }
    };
    let dot = |i: usize| (0..k).map(|t| a[i / n * k + t] * b[t * n + i % n]).sum::<c32>();
    let mut d: Vec<_> = (0..m * n).map(|i| c32::new(0.75, -1.5) * dot(i) + c32::I * c[i]).collect();
    d[m * n - 1].im += 0.01;
    let (c, d) = (upload(m, n, &c), upload(m, n, &d));

    for (of_a, of_b) in "NTH".chars().flat_map(|of_a| "NTH".chars().map(move |of_b| (of_a, of_b))) {
        let (a, b) = (stored(of_a, m, k, &a), stored(of_b, k, n, &b));
        let [a, b] = [(of_a, a.view()), (of_b, b.view())]
            .map(|(operation, view)| if operation == 'N' { view } else { view.t() });
        let gemm = Gemm::new(a, b).conjugate(of_a == 'H', of_b == 'H');
        let gemm = gemm.wide_alpha(c64::new(0.75, -1.5)).wide_add(c64::I, c.view());
        let first = verdict(&stream, &gemm, d.view()).first_mismatch().unwrap();
        assert_eq!((first.row, first.column, first.is_imaginary), (m - 1, n - 1, true));
    }
}
