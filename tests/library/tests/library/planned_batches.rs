//! Plans for batches and for groups.

use falchion::layout::Matrix::RowMajor;
use falchion::{
    Arch, BatchStrides, Buffer, MatrixView, MatrixViewMut, PlannedGemm, ShapePlan, Stream, bf16,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::compressed::options::{expected, quantized};
use crate::matrices::{handle_and_stream, integers, product};

type Plan = ShapePlan<bf16, bf16, f32>;

/// Packed, row-major matrices that follow each other. D starts as NaN.
struct Memory {
    values: [Vec<bf16>; 2],
    inputs: [Buffer<bf16>; 2],
    d: Buffer<f32>,
}

impl Memory {
    fn new(stream: &Stream, [a, b, d]: [usize; 3]) -> Self {
        let values = [integers(a, 1), integers(b, 2)];
        let inputs = values.each_ref().map(|it| Buffer::from_slice(stream, it).unwrap());
        Self { values, inputs, d: Buffer::from_slice(stream, &vec![f32::NAN; d]).unwrap() }
    }

    fn gemm<'a>(&'a mut self, plan: &'a Plan, [m, n, k]: [usize; 3]) -> PlannedGemm<'a, f32> {
        let a = MatrixView::row_major(self.inputs[0].as_slice(), m, k, k).unwrap();
        let b = MatrixView::row_major(self.inputs[1].as_slice(), k, n, n).unwrap();
        plan.gemm(a, b, MatrixViewMut::row_major(self.d.as_mut_slice(), m, n, n).unwrap())
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_plan_for_batches_is_right_for_every_m(
        max_m in 1..100usize,
        n in prop::sample::select(vec![1, 5, 40]),
        k in prop::sample::select(vec![0, 35, 264]),
        count in 1..4usize,
        arch in prop::sample::select(vec![Arch::Sm80, Arch::Sm90a]),
        shares_b: bool,
        is_invariant: bool,
    ) {
        let (handle, stream) = handle_and_stream();
        let (handle, b) = (handle.up_to(arch), if shares_b { 0 } else { k * n });
        let builder = handle.plan(max_m, n, k).orders(RowMajor, RowMajor, RowMajor).batched(count);
        let builder = if shares_b { builder.stride_b(0) } else { builder };
        let plan = if is_invariant { builder.batch_invariant() } else { builder.timed(2) }.build().unwrap();
        for m in [0, 1, max_m / 3, max_m] {
            let mut memory = Memory::new(&stream, [m * k, k * n, m * n].map(|it| count * it));
            let strides = BatchStrides { a: m * k, b, c: 0, d: m * n };
            memory.gemm(&plan, [m, n, k]).batched(count, strides).run(&stream).unwrap();
            let [of_a, of_b] = &memory.values;
            let each = (0..count).map(|it| product(&of_a[it * m * k..], &of_b[it * b..], [m, n, k]));
            prop_assert!(memory.d.to_vec(&stream).unwrap() == Vec::from_iter(each).concat());
        }
    }

    #[test]
    fn a_plan_for_groups_is_right_for_any_sizes(
        runs in prop::array::uniform2(prop::array::uniform3(prop::sample::select(vec![0u32, 1, 17, 70]))),
        n in prop::sample::select(vec![5, 40]),
        k in prop::sample::select(vec![35, 136]),
        arch in prop::sample::select(vec![Arch::Sm80, Arch::Sm90a]),
    ) {
        let (handle, stream) = handle_and_stream();
        let plan = handle.up_to(arch).plan(210, n, k).orders(RowMajor, RowMajor, RowMajor).grouped(3).build().unwrap();
        for sizes in runs {
            let (m, on_device) = (sizes.iter().sum::<u32>() as usize, Buffer::from_slice(&stream, &sizes).unwrap());
            let mut memory = Memory::new(&stream, [m * k, 3 * k * n, m * n]);
            memory.gemm(&plan, [m, n, k]).grouped(on_device.as_slice(), k * n).run(&stream).unwrap();
            let mut rest = &memory.values[0][..];
            let each = memory.values[1].chunks(k * n).zip(sizes).map(|(b, rows)| {
                product(rest.split_off(..rows as usize * k).unwrap(), b, [rows as usize, n, k])
            });
            prop_assert!(memory.d.to_vec(&stream).unwrap() == Vec::from_iter(each).concat());
        }
    }
}

#[test]
fn each_planned_group_has_its_own_packed_weight() {
    let ((handle, stream), [m, n, k]) = (handle_and_stream(), [12, 40, 160]);
    let weights = [1, 2].map(|seed| quantized([n, k], seed, false));
    let (layout, x) = (weights[0].layout(), integers::<bf16>(m * k, 5));
    let plan = handle.plan_linear::<bf16, bf16>(100, layout).grouped(2).build().unwrap();

    let bytes = weights.each_ref().map(|it| it.as_bytes()).concat();
    let bytes = Buffer::from_slice(&stream, &bytes).unwrap();
    let (a, sizes) =
        (Buffer::from_slice(&stream, &x).unwrap(), Buffer::from_slice(&stream, &[5, 7]).unwrap());
    let mut d = Buffer::<bf16>::zeros(&stream, m * n).unwrap();
    let gemm = plan.linear(
        MatrixView::row_major(a.as_slice(), m, k, k).unwrap(),
        falchion::packed::WeightView::new(layout, bytes.as_slice()).unwrap(),
        MatrixViewMut::row_major(d.as_mut_slice(), m, n, n).unwrap(),
    );
    gemm.grouped(sizes.as_slice(), layout.bytes()).run(&stream).unwrap();
    let each = [expected(&x[..5 * k], &weights[0]), expected(&x[5 * k..], &weights[1])];
    assert!(d.to_vec(&stream).unwrap() == each.concat());
}

#[test]
fn other_batches_or_groups_than_planned_are_refused_and_write_nothing() {
    let ((handle, stream), size @ [m, n, k]) = (handle_and_stream(), [4, 8, 16]);
    let builder = handle.plan(m, n, k).orders(RowMajor, RowMajor, RowMajor);
    let [single, batched, grouped] =
        [builder, builder.batched(2), builder.grouped(2)].map(|it| it.build().unwrap());
    let (mut memory, sizes) =
        (Memory::new(&stream, [999; 3]), Buffer::from_slice(&stream, &[1, 2, 1]).unwrap());
    let strides = BatchStrides { a: m * k, b: k * n, c: 0, d: m * n };
    let cases = [
        (&single, Some((2, strides)), None, "neither batches nor groups"),
        (&batched, None, None, "runs that are `batched`"),
        (&grouped, Some((2, strides)), None, "runs that are `grouped`"),
        (&batched, Some((3, strides)), None, "number of batches of D is 3, but must be 2"),
        (
            &batched,
            Some((2, BatchStrides { a: 65, ..strides })),
            None,
            "batch stride of A is 65, but must be 64",
        ),
        (&grouped, None, Some((3, k * n)), "number of groups of B is 3, but must be 2"),
        (&grouped, None, Some((2, 0)), "batch stride of B is 0, but must be 128"),
    ];
    for (plan, batches, groups, reason) in cases {
        let mut gemm = memory.gemm(plan, size);
        if let Some((count, strides)) = batches {
            gemm = gemm.batched(count, strides);
        }
        if let Some((count, stride)) = groups {
            gemm = gemm.grouped(sizes.as_slice().range(0..count).unwrap(), stride);
        }
        let error = gemm.run(&stream).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert!(memory.d.to_vec(&stream).unwrap().iter().all(|it| it.is_nan()));

    for (builder, reason) in [
        (builder.stride_b(0), "a stride needs batches"),
        (builder.grouped(2).stride_a(64), "a stride needs batches"),
        (builder.batched(2).stride_d(1), "overlap"),
        (builder.batched(usize::MAX), "batches"),
        (builder.grouped(2).timed(2), "cannot be timed"),
        (builder.grouped(2).batch_invariant(), "has no groups"),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
