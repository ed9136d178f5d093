//! Capturing launches in a CUDA graph, and replaying them.

use std::sync::Arc;

use anyhow::{Context, Result};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaGraph, CudaStream};
use falchion::numbers::ElementType::F16;
use falchion::{Handle, Split, Stream, f16};
use falchion_test_faults::families::splits;
use falchion_test_faults::{Case, Fill, Operands};

use crate::common::{device, families, kernel_of, with_operands, with_operands_on};
use crate::take_the_gpu;

/// Does `work` on a stream of `cudarc`'s, which must then have no error parked in its context.
pub fn on_foreign_stream(work: impl FnOnce(&Arc<CudaStream>, &Stream) -> Result<()>) -> Result<()> {
    let (_turn, device) = (take_the_gpu(), device());
    let context = CudaContext::new(0)?;
    let foreign = context.new_stream()?;
    // SAFETY: `foreign` is dropped later.
    let stream = unsafe { Stream::from_raw(&device, foreign.cu_stream().cast()) }?;
    work(&foreign, &stream)?;
    stream.synchronize()?;
    Ok(context.check_err()?)
}

/// Captures in the strictest mode, which forbids other threads to allocate, free and wait too.
pub fn capture<T>(
    stream: &Arc<CudaStream>,
    queue: impl FnOnce() -> Result<T>,
) -> Result<(CudaGraph, T)> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let queued = queue();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let (graph, queued) = (stream.end_capture(flags), queued?);
    Ok((graph?.context("nothing was captured")?, queued))
}

/// Between replays a larger problem takes a larger workspace, and A changes.
#[test]
fn graphs() -> Result<()> {
    on_foreign_stream(|foreign, stream| {
        for kernel in families(|_| true) {
            for split in splits(kernel.description(), 3).into_iter().chain([Split::None]) {
                // An A of odd rows is repacked.
                let case = |m| Case::on(kernel, [m, 72, 1027]).packed().split(split);
                with_operands_on(stream, case(33).scaled(2.0, -1.0), |operands| {
                    let launch = operands.run()?;
                    let (graph, ()) = capture(foreign, || launch.queue(operands))?;
                    (1..=2).try_for_each(|seed| {
                        Operands::new(Case { lends_workspace: false, ..case(300) }, stream)?
                            .run()?;
                        operands.a.fill(Fill::Integers, seed)?;
                        graph.launch()?;
                        launch.verify(operands)
                    })
                });
            }
        }
        Ok(())
    })
}

/// The plan's workspace remembers the stream of the warm-up, which a capture cannot wait for.
#[test]
fn graphs_captured_on_another_stream_than_the_warm_up() -> Result<()> {
    on_foreign_stream(|foreign, stream| {
        let (handle, [n, k]) = (Handle::new(stream.device())?, [72, 1024]);
        let plan = handle.plan::<f16, f16, f16>(300, n, k).split(Split::Serial(4)).build()?;
        let run = |Operands { a, b, d, stream, .. }: &Operands| {
            anyhow::Ok(kernel_of(plan.gemm(a.view(), b.view(), d.view_mut()).run(stream)?))
        };
        let case = |m| Case::new([F16; 3], [m, n, k]).packed();
        let run_elsewhere = || with_operands(case(300), |operands| operands.verify(run(operands)?));

        run_elsewhere();
        with_operands_on(stream, case(33), |operands| {
            let (graph, kernel) = capture(foreign, || run(operands))?;
            (1..=2).try_for_each(|seed| {
                run_elsewhere();
                operands.a.fill(Fill::Integers, seed)?;
                graph.launch()?;
                operands.verify(kernel)
            })
        });
        Ok(())
    })
}
