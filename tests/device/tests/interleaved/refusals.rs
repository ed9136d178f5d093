//! Bad input is refused with its cause.

use std::fmt::{Debug, Display};

use falchion::gemm::interleaved::{InterleavedMatrix, InterleavedProblem, reorder_b};
use falchion::numbers::s4;
use falchion::runtime::{Buffer, Device};

use crate::host::Host;
use crate::{INT8, stream};

type Int8 = InterleavedMatrix<i8>;

#[track_caller]
fn assert_refused(result: Result<impl Debug, impl Display>, message: &str) {
    assert_eq!(result.unwrap_err().to_string(), message);
}

#[test]
fn matrices_have_whole_groups_and_the_right_length() {
    let stream = stream();
    assert_refused(
        Int8::zeros(&stream, 3, 48),
        "the columns of an interleaved matrix must be a multiple of 32 for s8, not 48",
    );
    assert_refused(
        InterleavedMatrix::from_slice(&stream, 1, 32, &[s4::MIN; 32]),
        "the columns of an interleaved matrix must be a multiple of 64 for s4, not 32",
    );
    assert_refused(
        Int8::from_slice(&stream, 2, 32, &[0; 63]),
        "63 elements do not make a 2×32 matrix",
    );
    assert_refused(
        Int8::zeros(&stream, usize::MAX, 32),
        "an interleaved matrix has at most 1073741824 rows and as many columns",
    );
    assert_refused(
        Int8::from_buffer(Buffer::zeros(&stream, 63).unwrap(), 2, 32),
        "a 2×32 matrix of s8 takes 64 bytes, but the buffer has 63",
    );
    for (rows, columns, len, message) in [
        (16, 32, 512, "the rows of B must be a multiple of 32 for s8, not 16"),
        (32, 48, 1536, "the columns of B must be a multiple of 32 for s8, not 48"),
        (32, 32, 5, "5 elements do not make a 32×32 matrix"),
    ] {
        assert_refused(reorder_b(&stream, rows, columns, &vec![0i8; len]), message);
    }
}

#[test]
fn operands_must_fit_each_other_and_d_is_left_alone() {
    let stream = stream();
    let ones = |[rows, columns]: [usize; 2]| Host::from_fn(rows, columns, |_, _| 1);
    let a = ones([3, 32]).interleaved(&stream);
    for (b, c, d, message) in [
        ([64, 32], [3, 32], [3, 32], "B is 64×32, but the product needs 32×32"),
        ([32, 32], [4, 32], [3, 32], "C is 4×32, but the product needs 3×32"),
        ([32, 32], [3, 32], [3, 64], "D is 3×64, but the product needs 3×32"),
    ] {
        let (b, c, before) = (ones(b).reordered(&stream), ones(c).interleaved(&stream), ones(d));
        let mut d = before.interleaved(&stream);
        assert_refused(INT8.run(InterleavedProblem::new(&a, &b, &mut d).c(&c), &stream), message);
        assert_eq!(Host::download(&stream, &d), before);
    }

    let elsewhere = Device::emulator().new_stream().unwrap();
    let (b, mut d) = (ones([32, 32]).reordered(&elsewhere), ones([3, 32]).interleaved(&stream));
    let error = INT8.run(InterleavedProblem::new(&a, &b, &mut d), &stream).unwrap_err();
    assert!(error.to_string().ends_with("belongs to another device or context"), "{error}");
}
