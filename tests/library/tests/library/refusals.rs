//! What a plan refuses, and in which words.

use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::{Buffer, Device, Split, bf16};

use crate::matrices::{Operands, Packed, handle_and_stream};

#[test]
fn a_problem_must_be_as_planned() {
    let (handle, stream) = handle_and_stream();
    let plan = handle.plan(30, 16, 64).build().unwrap();
    let planned = || Operands::new(&stream, [9, 16, 64]);
    let cases = [
        (Operands::new(&stream, [31, 16, 64]), "A has 31 rows, but the plan is for at most 30"),
        (Operands::new(&stream, [9, 16, 72]), "the number of columns of A is 72, but must be 64"),
        (Operands::new(&stream, [9, 24, 64]), "the number of columns of B is 24, but must be 16"),
        (
            replaced(planned(), |it| it.d = Packed::new(&stream, [8, 16], RowMajor, 0)),
            "the number of rows of D is 8, but must be 9",
        ),
        (
            replaced(planned(), |it| it.b = Packed::new(&stream, [64, 16], RowMajor, 0)),
            "the row stride of B is 16, but must be 1",
        ),
        (
            replaced(planned(), |it| it.d = Packed::new(&stream, [9, 16], ColumnMajor, 0)),
            "the row stride of D is 1, but must be 16",
        ),
        (
            replaced(planned(), |it| it.a = Packed::new(&stream, [9, 64], RowMajor, 2)),
            "the alignment in bytes of A is 4, but must be 16",
        ),
    ];
    for (mut operands, message) in cases {
        let before = operands.d.to_vec(&stream);
        assert_eq!(operands.gemm(&plan).run(&stream).unwrap_err().to_string(), message);
        assert_eq!(operands.d.to_vec(&stream), before);
    }
    let elsewhere = Device::emulator().new_stream().unwrap();
    let error = planned().gemm(&plan).run(&elsewhere).unwrap_err();
    assert_eq!(error.to_string(), "the stream belongs to another device or context");
}

fn replaced(mut operands: Operands, change: impl FnOnce(&mut Operands)) -> Operands {
    change(&mut operands);
    operands
}

#[test]
fn a_workspace_must_do_for_every_m() {
    let (handle, stream) = handle_and_stream();
    let plan = handle.plan(30, 16, 35).without_workspace().build().unwrap();
    let (mut operands, needs) = (Operands::new(&stream, [1, 16, 35]), plan.workspace_bytes());
    let error = operands.gemm(&plan).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), format!("the workspace needs {needs} bytes, but has 0"));
    let mut short = Buffer::zeros(&stream, 100).unwrap();
    let error = operands.gemm(&plan).workspace(short.as_mut_slice()).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), format!("the workspace needs {needs} bytes, but has 100"));
}

#[test]
fn a_plan_must_make_sense() {
    let (handle, _) = handle_and_stream();
    let builder = handle.plan::<bf16, bf16, f32>(30, 16, 64);
    let cases = [
        (builder.lda(63), "the leading dimension of A is 63, but must be 64"),
        (builder.multiprocessors(0), "the limit on multiprocessors must be at least 1"),
        (builder.split(Split::Stream).batch_invariant(), "stream-K is not batch-invariant"),
        (builder.split(Split::Serial(0)), "K needs at least 1 slice"),
        (handle.plan(usize::MAX, 1, 1), "is too large"),
    ];
    for (builder, message) in cases {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let error = handle.plan::<f32, bf16, u8>(1, 1, 1).build().unwrap_err().to_string();
    assert!(error.starts_with("there is no kernel for f32 × bf16 → u8"), "{error}");
}

#[test]
fn a_warm_up_refuses_what_a_plan_would_and_too_many_rows() {
    let (handle, _) = handle_and_stream();
    let shape = |max_m| handle.plan::<bf16, bf16, bf16>(max_m, 16, 60);
    shape(20).warm_up().unwrap();
    for wrong in [shape(20).kernel("none"), shape(20).lda(59), shape(20).split(Split::Parallel(0))]
    {
        assert_eq!(
            wrong.warm_up().unwrap_err().to_string(),
            wrong.build().unwrap_err().to_string()
        );
    }
    let error = shape(falchion::MAX_WARM_ROWS + 1).warm_up().unwrap_err().to_string();
    assert!(error.contains("at most 65,536 rows"), "{error}");
}
