//! Plans give the right product for every m.

use std::collections::HashSet;
use std::thread;

use falchion::gemm::Operand;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::Stored;
use falchion::{Arch, Buffer, DeviceMatrix, ShapePlan, Split, Stream, bf16};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::matrices::{Number, Operands, handle_and_stream, integers, product};

#[test]
fn one_plan_runs_every_m_with_the_kernel_that_suits_it() {
    let (handle, stream) = handle_and_stream();
    let plan = handle.plan(200, 24, 512).build().unwrap();
    let kernels = [0, 1, 2, 17, 64, 65, 200].map(|m| {
        let mut operands = Operands::new(&stream, [m, 24, 512]);
        let launched = operands.gemm(&plan).run(&stream).unwrap();
        operands.assert_is_right(&stream);
        launched.kernel()
    });
    assert_eq!(kernels[..2], [None, Some("sm90_bf16_f32_tn_16x64x128_swapped")]);
    assert!(kernels[2..].iter().all(|name| name.unwrap().contains("_tn_")), "{kernels:?}");
}

#[test]
fn a_timed_plan_is_right_whichever_kernels_win() {
    let (handle, stream) = handle_and_stream();
    let plan = handle.plan(130, 72, 1024).timed(3).build().unwrap();
    for m in [0, 1, 17, 130] {
        let mut operands = Operands::new(&stream, [m, 72, 1024]);
        operands.gemm(&plan).run(&stream).unwrap();
        operands.assert_is_right(&stream);
    }
    let builder = handle.plan::<bf16, bf16, f32>(8, 8, 8);
    let refusals = [
        (builder.timed(0), "at least one candidate must be timed"),
        (builder.timed(2).batch_invariant(), "a batch-invariant plan cannot be timed"),
        (builder.kernel("sm90_nonsense"), "named \"sm90_nonsense\""),
        (builder.kernel("sm75_bf16_f32_gemv"), "needs m or n to be 1"),
    ];
    for (builder, reason) in refusals {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_named_kernel_runs_every_m() {
    let ((handle, stream), name) = (handle_and_stream(), "sm80_bf16_f32_tn_128x128");
    let plan = handle.plan(70, 24, 64).kernel(name).build().unwrap();
    for m in [1, 2, 70] {
        let mut operands = Operands::new(&stream, [m, 24, 64]);
        assert_eq!(operands.gemm(&plan).run(&stream).unwrap().kernel(), Some(name));
        operands.assert_is_right(&stream);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_plan_is_right(
        max_m in 0..150usize,
        n in prop::sample::select(vec![0, 1, 5, 16, 40]),
        k in prop::sample::select(vec![0, 1, 35, 64, 264]),
        orders in prop::array::uniform3(prop::sample::select(vec![RowMajor, ColumnMajor])),
        arch in prop::sample::select(vec![Arch::Sm80, Arch::Sm90a]),
        offset in 0..2usize,
        is_invariant: bool,
    ) {
        let (handle, stream) = handle_and_stream();
        let handle = handle.up_to(arch);
        let builder = handle.plan(max_m, n, k).orders(orders[0], orders[1], orders[2]);
        let builder = builder.misaligned(offset > 0, offset > 0);
        let plan = if is_invariant { builder.batch_invariant() } else { builder }.build().unwrap();
        for m in [0, max_m.min(1), max_m / 3, max_m] {
            let mut operands = Operands::laid_out(&stream, [m, n, k], orders, offset);
            operands.gemm(&plan).run(&stream).unwrap();
            operands.assert_is_right(&stream);
        }
    }
}

#[test]
fn a_run_takes_padded_rows_and_its_own_scalars() {
    let (handle, stream) = handle_and_stream();
    let plan = handle.plan::<f32, f32, f32>(50, 7, 5).orders(RowMajor, RowMajor, RowMajor);
    let plan = plan.lda(8).ldb(8).ldd(8).build().unwrap();
    let (a, b, c) = (integers(45 * 5, 1), integers(5 * 7, 2), integers(45 * 7, 3));
    let matrix = |rows, columns, data| DeviceMatrix::from_slice(&stream, rows, columns, data);
    let [x, w, bias, mut y] =
        [matrix(45, 5, &a), matrix(5, 7, &b), matrix(45, 7, &c), matrix(45, 7, &c)]
            .map(Result::unwrap);
    let alpha = Buffer::from_slice(&stream, &[2.0f32]).unwrap();

    let gemm = plan.gemm(x.view(), w.view(), y.view_mut());
    gemm.alpha(alpha.as_slice()).c(bias.view()).beta(-3).run(&stream).unwrap();
    let terms = product(&a, &b, [45, 7, 5]).into_iter().zip(c);
    assert_eq!(y.to_vec(&stream).unwrap(), Vec::from_iter(terms.map(|(ab, c)| 2.0 * ab - 3.0 * c)));
}

#[test]
fn plans_can_share_a_workspace_that_holds_anything() {
    let (handle, stream) = handle_and_stream();
    let sizes = [[20, 16, 515], [9, 40, 300]];
    let plans = sizes.map(|[m, n, k]| {
        handle.plan(m, n, k).split(Split::Serial(3)).without_workspace().build().unwrap()
    });
    let bytes = plans.iter().map(ShapePlan::workspace_bytes).max().unwrap();
    let mut workspace = Buffer::from_slice(&stream, &vec![0xFF; bytes]).unwrap();
    for (plan, size) in plans.iter().zip(sizes) {
        let mut operands = Operands::new(&stream, size);
        let launched =
            operands.gemm(plan).workspace(workspace.as_mut_slice()).run(&stream).unwrap();
        assert!(launched.repacked(Operand::A) && launched.split() == Split::Serial(3));
        operands.assert_is_right(&stream);
    }
}

#[test]
fn a_plan_from_one_thread_splits_k_on_the_streams_of_two_others() {
    let (handle, _) = handle_and_stream();
    for split in [Split::Serial(4), Split::Parallel(4)] {
        let build = || handle.plan(40, 16, 1024).split(split).build().unwrap();
        let plan = thread::scope(|scope| scope.spawn(build).join().unwrap());
        let work = |m| {
            let stream = handle.device().new_stream().unwrap();
            let mut problems = [m, m + 1, m + 2].map(|m| Operands::new(&stream, [m, 16, 1024]));
            for operands in &mut problems {
                assert_eq!(operands.gemm(&plan).run(&stream).unwrap().split(), split);
            }
            problems.iter().for_each(|it| it.assert_is_right(&stream));
        };
        thread::scope(|scope| {
            scope.spawn(|| work(7));
            scope.spawn(|| work(30));
        });
    }
}

#[test]
fn a_few_sms_do_all_the_work() {
    let (handle, stream) = handle_and_stream();
    for limit in [1, 3] {
        let plan = handle.plan(270, 264, 136).multiprocessors(limit).build().unwrap();
        for m in [1, 3, 270] {
            let mut operands = Operands::new(&stream, [m, 264, 136]);
            operands.gemm(&plan).run(&stream).unwrap();
            operands.assert_is_right(&stream);
        }
    }
}

/// The bits of one row of D, and the way that they were computed, for each (m, place) of that row.
fn outcomes<T: Number, D: Stored + Into<f32>>(
    plan: &ShapePlan<T, T, D>,
    [n, k]: [usize; 2],
    stream: &Stream,
) -> HashSet<(Vec<u32>, &'static str, Split)> {
    // Terms of many sizes, so that the order of the sum shows.
    let fractions = |len, seed| -> Vec<T> {
        let scaled =
            |(index, value): (usize, f32)| T::of(value / (1.0 + (index % 89).pow(2) as f32));
        integers(len, seed).into_iter().enumerate().map(scaled).collect()
    };
    let w = DeviceMatrix::from_slice(stream, n, k, &fractions(n * k, 1)).unwrap();
    let outcome = |(m, place): (usize, usize)| {
        let mut rows = fractions(m * k, m as u32);
        rows[place * k..][..k].copy_from_slice(&fractions(k, 2));
        let x = DeviceMatrix::from_slice(stream, m, k, &rows).unwrap();
        let mut y = DeviceMatrix::zeros(stream, m, n).unwrap();
        let launched = plan.gemm(x.view(), w.view().t(), y.view_mut()).run(stream).unwrap();
        let row = y.to_vec(stream).unwrap().into_iter().skip(place * n).take(n);
        let bits = row.map(|value| value.into().to_bits()).collect();
        (bits, launched.kernel().unwrap(), launched.split())
    };
    [(1, 0), (17, 9), (257, 0), (257, 130), (257, 256)].into_iter().map(outcome).collect()
}

#[test]
fn a_batch_invariant_row_has_the_same_bits_in_any_batch() {
    let (handle, stream) = handle_and_stream();
    let size @ [n, k] = [24, 512];
    let builder = handle.plan::<bf16, bf16, f32>(257, n, k);
    for builder in [builder, builder.split(Split::None), builder.split(Split::Serial(3))] {
        assert_eq!(outcomes(&builder.batch_invariant().build().unwrap(), size, &stream).len(), 1);
    }
    let size @ [n, k] = [8, 128];
    let builder = handle.plan::<f32, f32, f32>(257, n, k);
    assert_eq!(outcomes(&builder.batch_invariant().build().unwrap(), size, &stream).len(), 1);

    let otherwise = outcomes(&builder.build().unwrap(), size, &stream);
    assert!(otherwise.into_iter().map(|(bits, ..)| bits).collect::<HashSet<_>>().len() > 1);
}
