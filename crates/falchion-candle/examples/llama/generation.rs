//! Greedy decoding whose state stays on the device, so that one CUDA graph can be every step.

use std::time::{Duration, Instant};

use anyhow::Result;
use candle_core::{DType, Device, Tensor};

use crate::model::Llama;

/// The `count` likeliest tokens after the `prompt`, and the time of each one after the second.
pub fn generate(model: &Llama, prompt: &[u32], count: usize) -> Result<(Vec<u32>, Duration)> {
    let (device, capacity) = (model.device(), prompt.len() + count);
    let context = model.context(capacity)?;
    let positions = Tensor::arange(0, prompt.len() as u32, device)?;
    let token = model.step(&Tensor::new(prompt, device)?, &positions, &context)?;
    let (position, one) =
        (Tensor::new(&[prompt.len() as u32], device)?, Tensor::new(&[1u32], device)?);
    let history = Tensor::zeros(capacity, DType::U32, device)?;
    history.scatter_set(&position, &token, 0)?;

    let step = || {
        token.slice_set(&model.step(&token, &position, &context)?, 0, 0)?;
        position.slice_set(&(&position + &one)?, 0, 0)?;
        Ok(history.scatter_set(&position, &token, 0)?)
    };
    let time = repeat(device, count - 1, step)?;
    Ok((history.narrow(0, prompt.len(), count)?.to_vec1()?, time))
}

/// Runs `step` so many `times`, on a GPU as a graph after the first. Returns the mean time of those others.
fn repeat(device: &Device, times: usize, step: impl Fn() -> Result<()>) -> Result<Duration> {
    let Some(others) = times.checked_sub(1) else { return Ok(Duration::ZERO) };
    let timed = |step: &dyn Fn() -> Result<()>| {
        device.synchronize()?;
        let start = Instant::now();
        (0..others).try_for_each(|_| step())?;
        device.synchronize()?;
        Ok(start.elapsed() / others.max(1) as u32)
    };
    #[cfg(feature = "cuda")]
    if let Device::Cuda(gpu) = device {
        use anyhow::Context;
        use candle_core::cuda::cudarc::driver::sys::{
            CUgraphInstantiate_flags, CUstreamCaptureMode,
        };

        // candle's kernels take their strides from device memory, which the first step leaves in this cache.
        let (_strides, stream) = (gpu.enable_cuda_graph_htod_cache(), gpu.cuda_stream());
        step()?;
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let captured = step();
        let graph = stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        let graph = captured.and(graph.map_err(Into::into))?.context("the graph is empty")?;
        graph.upload()?;
        return timed(&|| Ok(graph.launch()?));
    }
    step()?;
    timed(&step)
}
