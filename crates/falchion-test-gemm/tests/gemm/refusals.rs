//! What is refused, and in which words. Nothing is written then.

use falchion::gemm::{MAX_EXTENT, Problem};
use falchion::{Buffer, Device, DeviceMatrix, Handle, MatrixView, MatrixViewMut, Stream, bf16};
use falchion_test_gemm::SINGLE;
use falchion_test_support::device;

fn set_up() -> (Handle, Stream) {
    let device = device();
    (Handle::new(&device).unwrap(), device.new_stream().unwrap())
}

fn zeros(stream: &Stream, rows: usize, columns: usize) -> DeviceMatrix<bf16> {
    DeviceMatrix::zeros(stream, rows, columns).unwrap()
}

#[test]
fn extents_that_do_not_fit() {
    let (handle, stream) = set_up();
    let refusal = |extents: [[usize; 2]; 4]| {
        let [a, b, c, mut d] = extents.map(|[rows, columns]| zeros(&stream, rows, columns));
        handle
            .gemm(a.view(), b.view(), d.view_mut())
            .c(c.view())
            .run(&stream)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(refusal([[2, 3], [4, 5], [2, 5], [2, 5]]), "B is 4×5, but the product needs 3×5");
    assert_eq!(refusal([[2, 3], [3, 5], [5, 2], [2, 5]]), "C is 5×2, but the product needs 2×5");
    assert_eq!(refusal([[0, 3], [3, 5], [0, 5], [0, 4]]), "D is 0×4, but the product needs 0×5");
    assert!(
        refusal([[0, MAX_EXTENT + 1], [MAX_EXTENT + 1, 0], [0, 0], [0, 0]])
            .contains("is too large")
    );
}

#[test]
fn a_misaligned_operand_is_named() {
    let (handle, stream) = set_up();
    let ones = Buffer::from_slice(&stream, &[bf16::ONE; 100]).unwrap();
    let mut output = Buffer::<bf16>::zeros(&stream, 100).unwrap();
    // Each operand's (start, leading dimension).
    let mut refusal = |[a, b, d]: [(usize, usize); 3], is_transposed: bool| {
        let input = |(start, ld)| {
            MatrixView::row_major(ones.as_slice().range(start..100).unwrap(), 4, 4, ld).unwrap()
        };
        let d = MatrixViewMut::row_major(output.as_mut_slice().range(d.0..100).unwrap(), 4, 4, d.1)
            .unwrap();
        let error =
            handle.gemm(input(a), input(b), if is_transposed { d.t() } else { d }).run(&stream);
        error.unwrap_err().to_string().split(" bytes").next().unwrap().to_owned()
    };
    for is_transposed in [false, true] {
        assert_eq!(
            refusal([(0, 9), (0, 8), (0, 8)], is_transposed),
            "the leading dimension of A is 2"
        );
        assert_eq!(refusal([(0, 8), (3, 8), (0, 8)], is_transposed), "the address of B is 6");
        assert_eq!(
            refusal([(0, 8), (0, 8), (0, 4)], is_transposed),
            "the leading dimension of D is 8"
        );
        assert_eq!(refusal([(0, 8), (0, 8), (1, 8)], is_transposed), "the address of D is 2");
    }
    assert_eq!(output.to_vec(&stream).unwrap(), [bf16::ZERO; 100]);
}

#[test]
fn types_without_a_kernel() {
    let (handle, stream) = set_up();
    let (a, mut d) = (DeviceMatrix::<f32>::zeros(&stream, 4, 4).unwrap(), zeros(&stream, 4, 4));
    let error = handle.gemm(a.view(), a.view(), d.view_mut()).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), "there is no kernel for f32 inputs and bf16 outputs");
}

#[test]
fn an_order_that_one_kernel_does_not_take() {
    let (_, stream) = set_up();
    let (a, mut d) = (zeros(&stream, 4, 4), DeviceMatrix::zeros(&stream, 4, 4).unwrap());
    let error = SINGLE.run(Problem::new(a.view(), a.view(), d.view_mut()), &stream).unwrap_err();
    assert_eq!(error.to_string(), "B is not in the order that the kernel takes");
}

#[test]
fn memory_or_a_stream_of_another_device() {
    let ((handle, stream), other) = (set_up(), Device::emulator().new_stream().unwrap());
    let (ours, theirs, mut d) = (zeros(&stream, 4, 4), zeros(&other, 4, 4), zeros(&stream, 4, 4));
    let error = handle.gemm(ours.view(), theirs.view(), d.view_mut()).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), "the buffer belongs to another device");
    let error = handle.gemm(ours.view(), ours.view(), d.view_mut()).run(&other).unwrap_err();
    assert_eq!(error.to_string(), "the stream belongs to another device");
}
