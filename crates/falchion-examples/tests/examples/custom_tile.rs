//! The kernel with its own tile against the reference.

use falchion::{DeviceMatrix, Error, bf16};
use falchion_examples::custom_tile::multiply;
use falchion_reference::{Gemm, fill};
use falchion_test_support::device;

#[test]
fn ragged_products_match_the_reference() {
    let stream = device().new_stream().unwrap();
    let random = |rows, columns, seed| {
        let values = fill::normal::<bf16>(rows * columns, seed);
        DeviceMatrix::from_slice(&stream, rows, columns, &values).unwrap()
    };
    for (m, n, k) in [(1, 1, 1), (128, 192, 64), (129, 193, 67), (260, 100, 330)] {
        let (a, b) = (random(m, k, 1), random(n, k, 2));
        let mut d = DeviceMatrix::from_slice(&stream, m, n, &vec![f32::NAN; m * n]).unwrap();
        multiply(&stream, a.view(), b.view().t(), d.view_mut()).unwrap();
        let verdict = Gemm::new(a.view(), b.view().t()).check(&stream, d.view()).unwrap();
        assert!(verdict.passed(), "{m}×{n}×{k}: {verdict:?}");
    }
}

#[test]
fn a_wrong_shape_is_refused() {
    let stream = device().new_stream().unwrap();
    let a = DeviceMatrix::<bf16>::zeros(&stream, 2, 8).unwrap();
    let mut d = DeviceMatrix::zeros(&stream, 2, 3).unwrap();
    let refusal = multiply(&stream, a.view(), a.view().t(), d.view_mut());
    assert!(matches!(refusal, Err(Error::Shape { has: [2, 3], needs: [2, 2], .. })));
}

#[cfg(feature = "cust")]
#[test]
fn cust_lends_its_buffers_and_stream() {
    use cust::prelude::*;
    use falchion_examples::custom_tile::multiply_with_cust;

    let [m, n, k] = [200, 392, 136];
    let (a, b) = (fill::normal::<bf16>(m * k, 1), fill::normal::<bf16>(n * k, 2));

    let _context = cust::quick_init().unwrap();
    let stream = Stream::new(StreamFlags::DEFAULT, None).unwrap();
    let upload = |values| DeviceBuffer::<u16>::from_slice(bytemuck::cast_slice(values)).unwrap();
    let (bits_a, bits_b) = (upload(&a), upload(&b));
    let mut d = DeviceBuffer::from_slice(&vec![f32::NAN; m * n]).unwrap();
    multiply_with_cust(&device(), &stream, [m, n, k], [&bits_a, &bits_b], &mut d).unwrap();

    let stream = device().new_stream().unwrap();
    let a = DeviceMatrix::from_slice(&stream, m, k, &a).unwrap();
    let b = DeviceMatrix::from_slice(&stream, n, k, &b).unwrap();
    let d = DeviceMatrix::from_slice(&stream, m, n, &d.as_host_vec().unwrap()).unwrap();
    let verdict = Gemm::new(a.view(), b.view().t()).check(&stream, d.view()).unwrap();
    assert!(verdict.passed(), "{verdict:?}");
}
