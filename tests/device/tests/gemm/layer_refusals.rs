//! The fused linear operations that are refused, and in which words. Nothing is written then.

use falchion::Activation::{Relu, Silu};
use falchion::fusion::Vector;
use falchion::gemm::Problem;
use falchion::numbers::{Stored, c32};
use falchion::{BatchStrides, Buffer, DeviceMatrix, Gemm, Handle, Stream, bf16};
use falchion_test_support::device;

/// A product of 4×8 by 8×6.
struct Operands {
    handle: Handle,
    stream: Stream,
    a: DeviceMatrix<bf16>,
    b: DeviceMatrix<bf16>,
    d: DeviceMatrix<bf16>,
}

impl Operands {
    fn new([rows, columns]: [usize; 2]) -> Self {
        let device = device();
        let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
        let [a, b, d] = [[4, 8], [8, 6], [rows, columns]].map(|extent| ones(&stream, extent));
        Self { handle, stream, a, b, d }
    }

    fn refusal<'a>(&'a mut self, options: impl FnOnce(Gemm<'a, bf16>) -> Gemm<'a, bf16>) -> String {
        let gemm = self.handle.gemm(self.a.view(), self.b.view(), self.d.view_mut());
        options(gemm).run(&self.stream).unwrap_err().to_string()
    }

    fn assert_is_unchanged(&self) {
        assert!(self.d.to_vec(&self.stream).unwrap().iter().all(|&x| x == bf16::ONE));
    }
}

fn ones(stream: &Stream, [rows, columns]: [usize; 2]) -> DeviceMatrix<bf16> {
    DeviceMatrix::from_slice(stream, rows, columns, &vec![bf16::ONE; rows * columns]).unwrap()
}

#[test]
fn vectors_of_the_wrong_length_or_type() {
    let mut it = Operands::new([4, 6]);
    let [single, four] = [1, 4].map(|len| Buffer::<bf16>::zeros(&it.stream, len).unwrap());
    let [none, six] = [0, 6].map(|len| Buffer::<f32>::zeros(&it.stream, len).unwrap());
    assert_eq!(it.refusal(|gemm| gemm.bias(&four)), "the length of the bias is 4, but must be 6");
    assert_eq!(it.refusal(|gemm| gemm.bias(&single)), "the length of the bias is 1, but must be 6");
    assert_eq!(
        it.refusal(|gemm| gemm.row_scales(&six)),
        "the length of the vector of row scales is 6, but must be 4"
    );
    assert_eq!(
        it.refusal(|gemm| gemm.column_scales(&none)),
        "the length of the vector of column scales is 0, but must be 6"
    );
    let error = Problem::new(it.a.view(), it.b.view(), it.d.view_mut()).bias(&six).check();
    assert_eq!(error.unwrap_err().to_string(), "the bias is f32, but must be bf16 for this D");
    it.assert_is_unchanged();
}

#[test]
fn too_few_vectors_for_the_batches_or_groups() {
    let mut it = Operands::new([4, 6]);
    let (biases, mut d) = (ones(&it.stream, [2, 6]), ones(&it.stream, [12, 6]));
    let (bias, sizes) =
        (Vector::batched(biases.view()), Buffer::from_slice(&it.stream, &[1, 1, 2]).unwrap());
    let expected = "the number of batches of the bias is 2, but must be 3";
    assert_eq!(it.refusal(|gemm| gemm.grouped(sizes.as_slice(), 0).bias(bias)), expected);

    let strides = BatchStrides { a: 0, b: 0, c: 0, d: 4 * d.view().row_stride() };
    let gemm = it.handle.gemm(it.a.view(), it.b.view(), d.view_mut().window(0..4, 0..6).unwrap());
    assert_eq!(
        gemm.batched(3, strides).bias(bias).run(&it.stream).unwrap_err().to_string(),
        expected
    );
    it.assert_is_unchanged();
}

#[test]
fn a_clamp_that_is_no_range() {
    let mut it = Operands::new([4, 6]);
    for [least, most] in [[1.0, 0.0], [f32::NAN, 0.0], [0.0, f32::NAN]] {
        let refusal = it.refusal(|gemm| gemm.clamp(least, most));
        assert_eq!(refusal, "a clamp needs two numbers, the lower one first");
    }
    it.assert_is_unchanged();
}

#[test]
fn what_a_gated_product_cannot_have() {
    let whole = Operands::new([4, 6]).refusal(|gemm| gemm.gated(Silu));
    assert_eq!(whole, "D is 4×6, but the product needs 4×3");

    let mut it = Operands::new([4, 3]);
    let (c, mut turned) = (ones(&it.stream, [4, 3]), ones(&it.stream, [3, 4]));
    let half = Buffer::<bf16>::zeros(&it.stream, 3).unwrap();
    assert_eq!(it.refusal(|gemm| gemm.gated(Silu).c(c.view())), "a gated product has no C");
    assert_eq!(it.refusal(|gemm| gemm.gated(Silu).beta(1)), "a gated product has no C");
    assert_eq!(
        it.refusal(|gemm| gemm.gated(Silu).bias(&half)),
        "the length of the bias is 3, but must be 6"
    );
    let error = Problem::new(it.a.view(), it.b.view(), turned.view_mut().t()).gated(Silu).check();
    assert_eq!(error.unwrap_err().to_string(), "a gated product needs a row-major D");

    it.b = ones(&it.stream, [8, 7]);
    assert_eq!(
        it.refusal(|gemm| gemm.gated(Silu)),
        "to pair its columns, B needs an even number of them"
    );
    it.assert_is_unchanged();
}

#[test]
fn a_named_kernel_of_another_kind() {
    let (mut it, mut halved) = (Operands::new([4, 6]), Operands::new([4, 3]));
    let [plain, layer, gated] =
        ["", "_layer", "_gated"].map(|end| format!("sm80_bf16_bf16_tn_128x128{end}"));
    assert_eq!(
        it.refusal(|gemm| gemm.activation(Relu).kernel(&plain)),
        format!("{plain} takes no bias, scales, activation or clamp")
    );
    assert_eq!(
        it.refusal(|gemm| gemm.kernel(&gated)),
        format!("{gated} takes only gated products")
    );
    assert_eq!(
        halved.refusal(|gemm| gemm.gated(Silu).kernel(&layer)),
        format!("{layer} takes no gated product")
    );
    it.assert_is_unchanged();
    halved.assert_is_unchanged();
}

#[test]
fn types_without_a_kernel_for_layers() {
    fn refusal<T: Stored, D: Stored>() -> String {
        let Operands { handle, stream, .. } = Operands::new([4, 6]);
        let a = DeviceMatrix::<T>::zeros(&stream, 4, 4).unwrap();
        let mut d = DeviceMatrix::<D>::zeros(&stream, 4, 4).unwrap();
        let gemm = handle.gemm(a.view(), a.view(), d.view_mut()).activation(Relu);
        gemm.run(&stream).unwrap_err().to_string()
    }
    for (refusal, types) in [
        (refusal::<f64, f64>(), "f64 × f64 → f64"),
        (refusal::<c32, c32>(), "c32 × c32 → c32"),
        (refusal::<i8, i32>(), "s8 × s8 → s32"),
    ] {
        let layer = "(with a bias, scales, an activation or a clamp)";
        assert_eq!(
            refusal,
            format!("there is no kernel for {types} {layer} on sm_90 in this build")
        );
    }
}
