//! The host's time to queue one product: a plan's run beside `cublasLtMatmul`.

use std::time::Instant;

use anyhow::Result;
use falchion::numbers::ElementType;
use falchion::{DeviceMatrix, bf16};
use falchion_profiler::internal::{Peer, VectorAddresses, median};
use falchion_profiler::{Problem, Profiler};

/// Few enough that the driver's queue never fills.
const CALLS: u32 = 100;
const ROUNDS: usize = 100;

fn main() -> Result<()> {
    if !falchion_benches::is_selected("launch") {
        return Ok(());
    }
    let profiler = Profiler::cuda(0)?;
    let (device, handle, stream) = (profiler.device(), profiler.handle(), profiler.stream());
    println!(
        "{}\n\n| Problem | cuBLASLt µs | Plan µs | Launches |\n|---|--:|--:|--:|",
        device.name()
    );
    for size @ [m, n, k] in [[1, 4096, 4096], [16, 4096, 4096], [512, 512, 512], [2048, 2048, 512]]
    {
        let zeros = |rows, columns| DeviceMatrix::<bf16>::zeros(stream, rows, columns);
        let (x, w, mut y) = (zeros(m, k)?, zeros(n, k)?, zeros(m, n)?);
        let problem = Problem::new(ElementType::Bf16, size);
        let mut peer = Peer::new(stream, &problem, VectorAddresses::default())?;
        let plan = handle.plan::<bf16, bf16, bf16>(m, n, k).build()?;
        let inputs = [x.view().device_ptr(stream)?.cast(), w.view().device_ptr(stream)?.cast()];
        let output = y.view_mut().device_ptr_mut(stream)?.cast();
        let split = plan.gemm(x.view(), w.view().t(), y.view_mut()).run(stream)?.split();

        let time = |call: &mut dyn FnMut() -> Result<()>| {
            stream.synchronize()?;
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call())?;
            anyhow::Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS))
        };
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            // SAFETY: these are the problem's packed matrices.
            let theirs = time(&mut || Ok(unsafe { peer.run(0, inputs, output, stream) }?))?;
            let ours = time(&mut || {
                Ok(plan.gemm(x.view(), w.view().t(), y.view_mut()).run(stream).map(drop)?)
            })?;
            rounds.push([theirs, ours]);
        }
        let [theirs, ours] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        println!(
            "| launch/{problem} | {theirs:.2} | {ours:.2} | {} |",
            if split == falchion::Split::None { 1 } else { 2 }
        );
    }
    Ok(())
}
