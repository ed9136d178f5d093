//! What does not fit is refused by name, before anything is written.

use falchion::fusion::{MatrixMut, Vector, VectorMut};
use falchion::gemm::Problem;
use falchion::{Activation, BatchStrides, Buffer, Device, DeviceMatrix, Stream, f16};
use falchion_test_device::fusions::{
    CROSSED, Crossed, LIGHT, Light, Operands, PAIRED_AMPERE, Paired, SINGLE_TURING, Single,
};

use crate::case::{Case, Memory};

/// The refusal of two batches of 8×6×4, after `change`.
fn refusal(
    stream: &Stream,
    change: impl for<'a> FnOnce(Problem<'a>, &mut Operands<'a>, &'a mut Spare) -> Problem<'a>,
) -> String {
    let case = Case { batches: 2, ..Case::new(8, 6, 4) };
    let Memory { a, b, mut d, mut extras, .. } = case.memory(1, stream);
    let mut spare = Spare {
        short: Buffer::zeros(stream, 5).unwrap(),
        foreign: Buffer::zeros(&Device::emulator().new_stream().unwrap(), 6).unwrap(),
        row: DeviceMatrix::zeros(stream, 1, 6).unwrap(),
        matrix: DeviceMatrix::zeros(stream, 8, 6).unwrap(),
    };
    let by = BatchStrides { a: a.stride, b: b.stride, c: 0, d: d.stride };
    let (problem, mut operands) =
        (Problem::new(a.view(), b.view(), d.view_mut()), extras.operands());
    let problem = change(problem.batched(2, by), &mut operands, &mut spare);
    let error = SINGLE_TURING.run(problem, Single { operands }, stream).unwrap_err();
    assert_eq!(d.mismatch(stream), None);
    error.to_string()
}

struct Spare {
    short: Buffer<f16>,
    foreign: Buffer<f16>,
    row: DeviceMatrix<f16>,
    matrix: DeviceMatrix<f32>,
}

#[test]
fn operands_that_do_not_fit() {
    let stream = Case::new(0, 0, 0).stream();
    macro_rules! refusal {
        ($field:ident = |$spare:ident| $operand:expr) => {
            refusal(&stream, |problem, operands, $spare| {
                operands.$field = $operand;
                problem
            })
        };
    }
    assert_eq!(
        refusal!(bias = |spare| (&spare.short).into()),
        "the length of the fusion's operand 1 is 5, but must be 6"
    );
    assert_eq!(
        refusal!(bias = |spare| Vector::batched(spare.row.view())),
        "the number of batches of the fusion's operand 1 is 1, but must be 2"
    );
    assert!(refusal!(bias = |spare| (&spare.foreign).into()).contains("another device"));
    assert_eq!(
        refusal!(other = |spare| spare.row.view().into()),
        "the fusion's operand 6 is 1×6, but the product needs 8×6"
    );
    let shared = refusal!(sums = |spare| spare.matrix.view_mut().into());
    assert!(shared.starts_with("the batches or lines of the fusion's operand 2 overlap"));
    assert_eq!(
        refusal!(sums = |spare| MatrixMut::batched(spare.matrix.view_mut(), usize::MAX)),
        "the number of batches of the fusion's operand 2 is 1, but must be 2"
    );
}

#[test]
fn options_that_the_fusion_would_ignore() {
    let stream = Case::new(0, 0, 0).stream();
    let scalars = "SINGLE_TURING takes no α or β: its fusion says how D is made";
    assert_eq!(refusal(&stream, |problem, _, _| problem.alpha(2)), scalars);
    assert_eq!(refusal(&stream, |problem, _, _| problem.beta(1)), scalars);
    assert_eq!(
        refusal(&stream, |problem, _, _| problem.activation(Activation::Relu)),
        "SINGLE_TURING takes no bias, scales, activation or clamp"
    );
}

#[test]
fn a_c_that_the_fusion_does_not_read() {
    let case = Case::new(8, 6, 4);
    let stream = case.stream();
    let Memory { a, b, c, mut d, mut extras } = case.memory(1, &stream);
    let Operands { bias, rows, columns, .. } = extras.operands();
    let problem = Problem::new(a.view(), b.view(), d.view_mut()).c(c.view());
    let refusal = LIGHT.run(problem, Light { bias, rows, columns }, &stream).unwrap_err();
    assert_eq!(refusal.to_string(), "LIGHT takes no C: its fusion does not read `c()`");
}

#[test]
fn the_host_takes_the_operands_from_the_fields() {
    let case = Case::new(8, 6, 4);
    let stream = case.stream();
    let Memory { a, b, mut d, .. } = case.memory(1, &stream);
    let [mut first, mut second] = [(); 2].map(|()| Buffer::zeros(&stream, 8).unwrap());
    let [first, second] = [&mut first, &mut second].map(VectorMut::from);
    let foreign = Buffer::zeros(&Device::emulator().new_stream().unwrap(), 1).unwrap();
    let mut refusal = |dropped| {
        let fusion = Crossed { dropped, doubled: second, unnamed: (&foreign).into() };
        let problem = Problem::new(a.view(), b.view(), d.view_mut());
        CROSSED.run(problem, fusion, &stream).unwrap_err().to_string()
    };
    assert_eq!(refusal(first), "the fusion never writes one of its outputs");
    // Only ordering the stream with a buffer finds out that it is another device's.
    assert!(refusal(second).contains("another device"));
}

#[test]
fn a_d_of_the_wrong_shape_or_order() {
    let case = Case::new(8, 6, 4);
    let stream = case.stream();
    let Memory { a, b, mut extras, .. } = case.memory(2, &stream);
    let mut refusal = |columns, [rows, ld]: [usize; 2], is_turned| {
        let mut d = DeviceMatrix::<f16>::zeros(&stream, rows, ld).unwrap();
        let d = if is_turned { d.view_mut().t() } else { d.view_mut() };
        let problem = Problem::new(a.view(), b.view().window(0..4, 0..columns).unwrap(), d);
        PAIRED_AMPERE
            .run(problem, Paired { operands: extras.operands() }, &stream)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(refusal(12, [8, 12], false), "D is 8×12, but the product needs 8×6");
    assert_eq!(refusal(11, [8, 5], false), "to pair its columns, B needs an even number of them");
    assert_eq!(refusal(12, [6, 8], true), "PAIRED_AMPERE needs a row-major D");
}
