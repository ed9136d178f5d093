//! A and B of different types.

use bytemuck::Pod;
use falchion_core::ElementType::{E4m3, E5m2, F32, S4, S8};
use falchion_core::{Real, bf16, c32, e4m3, e5m2, f16};
use falchion_reference::{AnyMatrix, Error, Gemm};
use falchion_runtime::{Buffer, DeviceMatrix};

use crate::{matrix, passing, stream, verdict};

/// Only the true product passes as a `D`, with the factors in either order.
fn multiplies<A: Real + Pod, B: Real + Pod, D: Real + Pod>(a: [f64; 2], b: [f64; 2]) {
    let (stream, right) = (stream(), a[0] * b[0] + a[1] * b[1]);
    let (a, b) = (matrix::<A>(&stream, 1, 2, &a), matrix::<B>(&stream, 1, 2, &b));
    for gemm in [Gemm::new(a.view(), b.view().t()), Gemm::new(b.view(), a.view().t())] {
        assert_eq!(passing::<D>(&stream, &gemm, &[right - 1.0, right, right + 1.0]), [right]);
        assert_eq!(gemm.product(&stream).unwrap(), [right]);
    }
}

#[test]
fn each_factor_is_decoded_as_its_own_type() {
    multiplies::<i8, u8, i32>([-128.0, 3.0], [255.0, 200.0]);
    multiplies::<e4m3, e5m2, f32>([448.0, -1.125], [1.75, 1024.0]);
    multiplies::<f16, bf16, f32>([1025.0, -3.0], [0.5, 129.0]);
    multiplies::<f16, i8, f32>([0.5, 7.0], [-128.0, 3.0]);
}

#[test]
fn the_bound_suits_both_factors() {
    let stream = stream();
    let ones = matrix::<i8>(&stream, 1, 2, &[1.0; 2]);
    let terms = [8_388_608.0, -8_388_608.0];
    let (narrow, wide) =
        (matrix::<f32>(&stream, 2, 1, &terms), matrix::<f64>(&stream, 2, 1, &terms));
    let passing = |gemm| passing::<f32>(&stream, &gemm, &[0.0, 18.0, 19.0]);
    assert_eq!(passing(Gemm::new(ones.view(), narrow.view())), [0.0, 18.0]);
    assert_eq!(passing(Gemm::new(ones.view(), wide.view())), [0.0]);
}

#[test]
fn one_complex_factor_makes_the_product_complex() {
    let stream = stream();
    let complex = |re, im| DeviceMatrix::from_slice(&stream, 1, 1, &[c32::new(re, im)]).unwrap();
    let (a, b) = (matrix::<f32>(&stream, 1, 1, &[2.0]), complex(3.0, 4.0));
    let gemm = Gemm::new(a.view(), b.view());
    assert!(verdict(&stream, &gemm, complex(6.0, 8.0).view()).passed());
    assert!(!verdict(&stream, &gemm, complex(6.0, 0.0).view()).passed());
    assert!(matches!(gemm.check(&stream, a.view()), Err(Error::RealResult(_))));
}

#[test]
fn untyped_matrices_are_read_as_their_types_say() {
    let stream = stream();
    // 1 and 2 in e4m3, and 0.5 and 2 in e5m2.
    let bytes = Buffer::from_slice(&stream, &[0x38u8, 0x40]).unwrap();
    let [a, b] = [E4m3, E5m2].map(|element| AnyMatrix::row(element, bytes.as_slice()).unwrap());
    assert_eq!(Gemm::untyped(a, b.t()).unwrap().product(&stream).unwrap(), [4.5]);
}

#[test]
fn untyped_matrices_that_cannot_be_read_are_refused() {
    let stream = stream();
    let buffer = Buffer::<u8>::zeros(&stream, 16).unwrap();
    let (all, odd) = (buffer.as_slice(), buffer.as_slice().range(1..16).unwrap());
    let flaw =
        |bytes, rows, ld| AnyMatrix::row_major(F32, bytes, rows, 2, ld).unwrap_err().to_string();
    assert!(flaw(odd, 1, 2).ends_with("an address that is a multiple of 4"));
    assert!(flaw(all, 2, 1).ends_with("a leading dimension of at least 2, not 1"));
    assert!(
        flaw(all, 2, 3).ends_with("5 elements at a leading dimension of 3, but its slice has 4")
    );

    let [whole, packed] =
        [S8, S4].map(|element| AnyMatrix::row_major(element, all, 2, 2, 2).unwrap());
    let gemm = || Gemm::untyped(whole, whole).unwrap();
    let packed_row = AnyMatrix::row_major(S4, all, 1, 2, 2).unwrap();
    for error in [
        Gemm::untyped(whole, packed).unwrap_err(),
        gemm().check(&stream, packed).unwrap_err(),
        gemm().add(1.0, packed).product(&stream).unwrap_err(),
        gemm().bias(packed_row).product(&stream).unwrap_err(),
    ] {
        assert!(matches!(error, Error::UnsupportedType(S4)), "{error}");
    }
    assert!(matches!(gemm().bias(whole).product(&stream), Err(Error::MismatchedShapes(_))));
}
