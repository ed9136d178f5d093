//! What is refused, and in which words. Nothing is written then.

use falchion::gemm::{MAX_EXTENT, Problem};
use falchion::numbers::c32;
use falchion::{Arch, Device, DeviceMatrix, Handle, Math, Stream, bf16};
use falchion_test_device::configurations::SINGLE;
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
fn types_without_a_kernel() {
    let (handle, stream) = set_up();
    let (a, mut d) = (DeviceMatrix::<f64>::zeros(&stream, 4, 4).unwrap(), zeros(&stream, 4, 4));
    let error = handle.gemm(a.view(), a.view(), d.view_mut()).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), "there is no kernel for f64 × f64 → bf16 on sm_90 in this build");

    let (a, handle) = (zeros(&stream, 4, 4), handle.up_to(Arch::Sm80));
    let error = handle.gemm(a.view(), a.view(), d.view_mut()).math(Math::Xor).run(&stream);
    let expected = "there is no kernel for bf16 × bf16 → bf16 with Xor on sm_80 in this build";
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn a_kernel_that_is_unknown_too_new_or_for_other_types() {
    let (handle, stream) = set_up();
    let (a, mut d) = (zeros(&stream, 16, 16), zeros(&stream, 16, 16));
    let hopper =
        handle.gemm(a.view(), a.view(), d.view_mut()).run(&stream).unwrap().kernel().unwrap();
    let handle = handle.up_to(Arch::Sm80);
    let mut refusal = |name| {
        let call = handle.gemm(a.view(), a.view(), d.view_mut()).kernel(name);
        call.run(&stream).unwrap_err().to_string()
    };
    assert_eq!(refusal("fast"), "there is no kernel named \"fast\"");
    assert_eq!(refusal(hopper), format!("there is no kernel named {hopper:?} up to sm_80"));

    let error = SINGLE.run(Problem::new(a.view(), a.view(), d.view_mut()), &stream).unwrap_err();
    assert_eq!(error.to_string(), "SINGLE takes only bf16 × bf16 → f32");
}

#[test]
fn a_complex_scalar_or_a_c_of_another_type() {
    let (handle, stream) = set_up();
    let (a, mut d) = (zeros(&stream, 4, 4), zeros(&stream, 4, 4));
    let error =
        handle.gemm(a.view(), a.view(), d.view_mut()).beta(c32::I).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), "α and β must be real, since D is bf16");

    let c = DeviceMatrix::<f32>::zeros(&stream, 4, 4).unwrap();
    let error = Problem::new(a.view(), a.view(), d.view_mut()).c(c.view()).check().unwrap_err();
    assert_eq!(error.to_string(), "C is f32, but must be bf16 for this D");
}

#[test]
fn memory_or_a_stream_of_another_device() {
    let ((handle, stream), other) = (set_up(), Device::emulator().new_stream().unwrap());
    let (ours, theirs, mut d) = (zeros(&stream, 4, 4), zeros(&other, 4, 4), zeros(&stream, 4, 4));
    let error = handle.gemm(ours.view(), theirs.view(), d.view_mut()).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), "the buffer belongs to another device or context");
    let error = handle.gemm(ours.view(), ours.view(), d.view_mut()).run(&other).unwrap_err();
    assert_eq!(error.to_string(), "the stream belongs to another device or context");
}
