//! A CUDA graph captures the runs of plans.

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use falchion::gemm::Operand;
use falchion::layout::Matrix::RowMajor;
use falchion::{Handle, Split, Stream, bf16};

use crate::compressed::options::{expected, quantized};
use crate::matrices::{Operands, Packed, integers};

#[test]
fn a_graph_replays_split_and_repacked_runs_on_new_data() {
    let device = falchion_test_support::device();
    let handle = Handle::new(&device).unwrap();
    let foreign = CudaContext::new(0).unwrap().new_stream().unwrap();
    // SAFETY: `foreign` is dropped later.
    let stream = unsafe { Stream::from_raw(&device, foreign.cu_stream().cast()) }.unwrap();

    // Rows of an odd length are repacked.
    let cases = [(1024, Split::Serial(4)), (1024, Split::Parallel(4)), (1027, Split::Serial(2))];
    let plans = cases.map(|(k, split)| handle.plan(300, 72, k).split(split).build().unwrap());
    let mut problems = cases.map(|(k, _)| Operands::new(&stream, [33, 72, k]));
    let mut larger = cases.map(|(k, _)| Operands::new(&stream, [300, 72, k]));
    let mut unplanned = Operands::new(&stream, [320, 200, 1027]);

    // The global mode would forbid the calls that other tests make meanwhile.
    foreign.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    let captured: Vec<_> = problems
        .iter_mut()
        .zip(&plans)
        .map(|(operands, plan)| operands.gemm(plan).run(&stream))
        .collect();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = foreign.end_capture(flags);
    for (launched, (k, split)) in captured.into_iter().zip(cases) {
        let launched = launched.unwrap();
        assert_eq!((launched.split(), launched.repacked(Operand::A)), (split, k % 2 == 1));
    }
    let graph = graph.unwrap().unwrap();

    for round in 0..3 {
        for (operands, plan) in larger.iter_mut().zip(&plans) {
            operands.gemm(plan).run(&stream).unwrap();
        }
        let Operands { a, b, d, .. } = &mut unplanned;
        handle.gemm(a.view(), b.view(), d.view_mut()).run(&stream).unwrap();
        for Operands { a, .. } in &mut problems {
            let data = integers(a.buffer.len(), round);
            a.buffer.as_mut_slice().copy_from(&stream, &data).unwrap();
        }
        graph.launch().unwrap();
        problems.iter().for_each(|it| it.assert_is_right(&stream));
    }
    larger.iter().chain([&unplanned]).for_each(|it| it.assert_is_right(&stream));
}

#[test]
fn a_graph_replays_a_product_with_a_reordered_weight() {
    let (device, foreign) =
        (falchion_test_support::device(), CudaContext::new(0).unwrap().new_stream().unwrap());
    // SAFETY: `foreign` is dropped later.
    let stream = unsafe { Stream::from_raw(&device, foreign.cu_stream().cast()) }.unwrap();
    let weight = quantized([72, 1024], 1, true);
    let plan = Handle::new(&device)
        .unwrap()
        .plan_linear::<bf16, bf16>(64, weight.layout())
        .build()
        .unwrap();
    let (on_device, [mut x, mut d]) = (
        weight.upload(&stream).unwrap(),
        [1024, 72].map(|it| Packed::new(&stream, [9, it], RowMajor, 0)),
    );

    foreign.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    let launched = plan.linear(x.view(), &on_device, d.view_mut()).run(&stream);
    let graph = foreign
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    let (_, graph) = (launched.unwrap(), graph.unwrap().unwrap());
    for round in 0..3 {
        let values = integers(x.buffer.len(), round);
        x.buffer.as_mut_slice().copy_from(&stream, &values).unwrap();
        graph.launch().unwrap();
        assert!(d.to_vec(&stream) == expected(&values, &weight));
    }
}
