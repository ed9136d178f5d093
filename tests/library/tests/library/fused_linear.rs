//! Plans for fused linear operations.

use falchion::Activation::{Identity, Relu};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::{Buffer, DeviceMatrix, Split, bf16};

use crate::matrices::{Operands, Packed, handle_and_stream, integers, product};

#[test]
fn a_fused_linear_operation_takes_other_vectors_in_each_run() {
    let ((handle, stream), [n, k]) = (handle_and_stream(), [24, 136]);
    for order in [RowMajor, ColumnMajor] {
        let orders = [RowMajor, ColumnMajor, order];
        let builder = handle.plan(140, n, k).orders(orders[0], orders[1], orders[2]).layer(Relu);
        for builder in [builder, builder.split(Split::Parallel(2)), builder.batch_invariant()] {
            let plan = builder.build().unwrap();
            for m in [0, 1, 17, 140] {
                let mut operands = Operands::laid_out(&stream, [m, n, k], orders, 0);
                let vectors =
                    [(m, 1), (n, 2), (n, m as u32)].map(|(len, seed)| integers::<f32>(len, seed));
                let [rows, columns, bias] =
                    vectors.each_ref().map(|values| Buffer::from_slice(&stream, values).unwrap());
                let gemm =
                    operands.gemm(&plan).row_scales(&rows).column_scales(&columns).bias(&bias);
                gemm.clamp(-1.0, 100.0).run(&stream).unwrap();

                let [rows, columns, bias] = vectors;
                let expected =
                    operands.product(&stream).into_iter().enumerate().map(|(at, sum)| {
                        (sum * rows[at / n] * columns[at % n] + bias[at % n]).clamp(0.0, 100.0)
                    });
                assert!(expected.eq(operands.d.to_vec(&stream)), "m = {m} with {plan:?}");
            }
        }
    }
}

#[test]
fn a_gated_plan_halves_the_columns() {
    let ((handle, stream), [n, k]) = (handle_and_stream(), [44, 136]);
    let builder = handle.plan::<bf16, bf16, bf16>(140, n, k).gated(Relu);
    let values = integers::<bf16>(n, 1);
    let (b, bias) = (
        Packed::new(&stream, [k, n], ColumnMajor, 0),
        Buffer::from_slice(&stream, &values).unwrap(),
    );
    for builder in [builder, builder.split(Split::Serial(2)), builder.batch_invariant()] {
        let plan = builder.build().unwrap();
        for m in [0, 1, 140] {
            let [a, mut d] =
                [k, n / 2].map(|columns| Packed::new(&stream, [m, columns], RowMajor, 0));
            plan.gemm(a.view(), b.view(), d.view_mut()).bias(&bias).run(&stream).unwrap();

            let sums = product(&a.to_vec(&stream), &b.to_vec(&stream), [m, n, k]);
            let x = |at: usize| sums[at] + values[at % n].to_f32();
            let expected =
                (0..m * n / 2).map(|at| bf16::from_f32(x(2 * at).max(0.0) * x(2 * at + 1)));
            assert!(expected.eq(d.to_vec(&stream)), "m = {m} with {plan:?}");
        }
    }
}

#[test]
fn what_no_run_could_do_is_refused_when_building() {
    let (handle, _) = handle_and_stream();
    let odd = handle.plan::<bf16, bf16, bf16>(8, 7, 8).gated(Relu).build();
    assert_eq!(odd.unwrap_err().to_string(), "to pair its columns, B needs an even number of them");
    let turned = handle.plan::<bf16, bf16, bf16>(8, 8, 8).orders(RowMajor, RowMajor, ColumnMajor);
    let error = turned.gated(Relu).build().unwrap_err();
    assert_eq!(error.to_string(), "a gated product needs a row-major D");
    let error = handle.plan::<f64, f64, f64>(8, 8, 8).layer(Identity).build().unwrap_err();
    assert!(error.to_string().starts_with("there is no kernel for f64 × f64 → f64 (with a bias"));
}

#[test]
fn a_run_must_be_the_operation_that_was_planned() {
    let (handle, stream) = handle_and_stream();
    let (builder, mut operands) = (handle.plan(8, 8, 8), Operands::new(&stream, [4, 8, 8]));
    let [plain, fused] = [builder, builder.layer(Identity)].map(|it| it.build().unwrap());
    let [short, bias] = [7, 8].map(|len| Buffer::<f32>::zeros(&stream, len).unwrap());
    let before = operands.d.to_vec(&stream);
    let error = operands.gemm(&plain).bias(&bias).run(&stream).unwrap_err().to_string();
    assert!(error.ends_with("takes no bias, scales, activation or clamp"), "{error}");
    let error = operands.gemm(&fused).bias(&short).run(&stream).unwrap_err().to_string();
    assert_eq!(error, "the length of the bias is 7, but must be 8");
    assert_eq!(operands.d.to_vec(&stream), before);

    let gated = handle.plan::<f32, f32, f32>(8, 8, 8).gated(Relu).build().unwrap();
    let [a, mut d] = [(); 2].map(|()| DeviceMatrix::zeros(&stream, 8, 8).unwrap());
    let error = gated.gemm(a.view(), a.view().t(), d.view_mut()).run(&stream).unwrap_err();
    assert_eq!(error.to_string(), "the number of columns of D is 8, but must be 4");
}
