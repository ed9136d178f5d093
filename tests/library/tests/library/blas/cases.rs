//! Faults that BLAS libraries have shipped, and what is refused.

use falchion::numbers::{c32, c64};
use falchion::{
    Activation, BlasStrides, Buffer, DeviceMatrix, Handle, MatrixView, MatrixViewMut, Side, Stream,
    Triangle,
};
use falchion_test_support::device;

fn session() -> (Handle, Stream) {
    let device = device();
    (Handle::new(&device).unwrap(), device.new_stream().unwrap())
}

#[test]
fn the_other_triangle_is_neither_used_nor_written() {
    let (handle, stream) = session();
    let a = DeviceMatrix::from_slice(&stream, 130, 7, &[1.0f64; 130 * 7]).unwrap();
    for case in 0..8 {
        let (triangle, is_turned, beta) = (
            [Triangle::Lower, Triangle::Upper][case % 2],
            case / 2 % 2 == 1,
            2.0 * (case / 4) as f64,
        );
        let stored = if is_turned { triangle.transposed() } else { triangle };
        let filled = |inside: f64| {
            Vec::from_iter(
                (0..130 * 130)
                    .map(|at| if stored.contains(at / 130, at % 130) { inside } else { -1e10 }),
            )
        };
        let mut c = DeviceMatrix::from_slice(&stream, 130, 130, &filled(3.0)).unwrap();
        let view = if is_turned { c.view_mut().t() } else { c.view_mut() };
        handle.syrk(triangle, a.view(), view).beta(beta).run(&stream).unwrap();
        assert!(c.to_vec(&stream).unwrap() == filled(7.0 + 3.0 * beta), "case {case}");
    }
}

#[test]
fn only_a_hermitian_diagonal_loses_its_imaginary_part() {
    let (handle, stream) = session();
    let a = DeviceMatrix::from_slice(&stream, 1, 1, &[c32::new(1.0, 2.0)]).unwrap();
    let result = |is_hermitian: bool, alpha: f32| {
        let mut c = DeviceMatrix::from_slice(&stream, 1, 1, &[c32::new(3.0, 4.0)]).unwrap();
        let routine = if is_hermitian { Handle::herk } else { Handle::syrk };
        routine(&handle, Triangle::Lower, a.view(), c.view_mut())
            .alpha(alpha)
            .beta(1)
            .run(&stream)
            .unwrap();
        c.to_vec(&stream).unwrap()[0]
    };
    assert_eq!(
        [result(true, 1.0), result(false, 1.0), result(true, 0.0)],
        [c32::new(8.0, 0.0), c32::new(0.0, 8.0), c32::new(3.0, 4.0)]
    );
}

#[test]
fn a_unit_diagonal_is_not_read() {
    let (handle, stream) = session();
    let a = DeviceMatrix::from_slice(&stream, 2, 2, &[f32::NAN, f32::NAN, 2.0, f32::NAN]).unwrap();
    for (view, triangle, expected) in
        [(a.view(), Triangle::Lower, [1.0, 12.0]), (a.view().t(), Triangle::Upper, [21.0, 10.0])]
    {
        let mut b = DeviceMatrix::from_slice(&stream, 2, 1, &[1.0, 10.0]).unwrap();
        handle
            .trmm(Side::Left, triangle, view, b.view_mut())
            .unit_diagonal(true)
            .run(&stream)
            .unwrap();
        assert_eq!(b.to_vec(&stream).unwrap(), expected);
    }
}

#[test]
fn trmm_overwrites_its_own_factor() {
    let (handle, stream) = session();
    let [a, mut b] = [0; 2]
        .map(|_| DeviceMatrix::from_slice(&stream, 300, 300, &vec![1.0f32; 300 * 300]).unwrap());
    handle.trmm(Side::Left, Triangle::Lower, a.view(), b.view_mut()).run(&stream).unwrap();
    assert!(
        b.to_vec(&stream).unwrap().into_iter().eq((0..300 * 300).map(|at| (at / 300 + 1) as f32))
    );
}

#[test]
fn batches_may_be_packed_off_alignment() {
    let (handle, stream) = session();
    let a = Buffer::from_slice(&stream, &Vec::from_iter((0..45).map(|at| (at / 15 + 1) as f32)))
        .unwrap();
    let mut c = Buffer::<f32>::zeros(&stream, 75).unwrap();
    let (first, result) = (
        MatrixView::row_major(a.as_slice(), 5, 3, 3).unwrap(),
        MatrixViewMut::row_major(c.as_mut_slice(), 5, 5, 5).unwrap(),
    );
    handle
        .syrk(Triangle::Upper, first, result)
        .batched(3, BlasStrides { a: 15, b: 0, c: 25 })
        .run(&stream)
        .unwrap();
    let expected =
        (0..75).map(|at| if at / 5 % 5 <= at % 5 { [3.0, 12.0, 27.0][at / 25] } else { 0.0 });
    assert!(c.to_vec(&stream).unwrap().into_iter().eq(expected));
}

#[test]
fn scalars_in_device_memory_are_real_where_blas_has_them_so() {
    let (handle, stream) = session();
    let [a, b, mut c] = [(1.0, 2.0), (3.0, -1.0), (5.0, 7.0)]
        .map(|(re, im)| DeviceMatrix::from_slice(&stream, 1, 1, &[c64::new(re, im)]).unwrap());
    let (alpha, beta) = (
        Buffer::from_slice(&stream, &[c64::new(2.0, 1.0)]).unwrap(),
        Buffer::from_slice(&stream, &[3.0f64, 9.0]).unwrap(),
    );
    let call = handle.her2k(Triangle::Lower, a.view(), b.view(), c.view_mut());
    call.alpha(alpha.as_slice()).beta(beta.as_slice()).run(&stream).unwrap();
    assert_eq!(c.to_vec(&stream).unwrap(), [c64::new(5.0, 0.0)]);
}

#[test]
fn refusals_name_their_cause() {
    let (handle, stream) = session();
    let matrix = |rows, columns| DeviceMatrix::<c32>::zeros(&stream, rows, columns).unwrap();
    let (wide, square, mut c, i) = (matrix(2, 3), matrix(2, 2), matrix(2, 2), c32::new(0.0, 1.0));
    let (a, lower) = (square.view(), Triangle::Lower);
    let errors = [
        handle.syrk(lower, wide.view().t(), c.view_mut()).run(&stream),
        handle.syr2k(lower, wide.view(), a, c.view_mut()).run(&stream),
        handle.symm(Side::Right, lower, wide.view(), a, c.view_mut()).run(&stream),
        handle.herk(lower, a, c.view_mut()).alpha(i).run(&stream),
        handle.her2k(lower, a, a, c.view_mut()).beta(i).run(&stream),
        handle.syrk(lower, a, c.view_mut()).unit_diagonal(true).run(&stream),
        handle.hemm(Side::Left, lower, a, a, c.view_mut()).mirrored().run(&stream),
    ];
    let expected = [
        "C is 2×2, but the product needs 3×3",
        "B is 2×2, but the product needs 2×3",
        "A is 2×3, but the product needs 2×2",
        "the α of HERK must be real",
        "the β of a Hermitian D must be real",
        "only TRMM has a unit diagonal",
        "only a rank update can be mirrored",
    ];
    assert_eq!(errors.map(|it| it.unwrap_err().to_string()), expected);
    let error =
        handle.gemm(a, a, c.view_mut()).activation(Activation::Relu).run(&stream).unwrap_err();
    assert!(
        error.to_string().starts_with("there is no kernel for c32 × c32 → c32 (with a bias"),
        "{error}"
    );
}
