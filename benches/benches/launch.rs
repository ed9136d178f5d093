//! The host's time to queue one product: a plan's run beside `cublasLtMatmul`.

use std::time::Instant;

use anyhow::Result;
use falchion::numbers::ElementType;
use falchion::{Arch, Device, DeviceMatrix, Handle, bf16};
use falchion_benches::suite::{Epilogue, Row};
use falchion_benches::{Peer, Vectors, median};

/// Few enough that the driver's queue never fills.
const CALLS: u32 = 100;
const ROUNDS: usize = 100;

fn main() -> Result<()> {
    if !falchion_benches::is_selected("launch") {
        return Ok(());
    }
    let device = Device::cuda(0)?;
    let context = cudarc::driver::CudaContext::new(0)?;
    context.bind_to_thread()?;
    let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    println!(
        "{}\n\n| Problem | cuBLASLt µs | Plan µs | Launches |\n|---|--:|--:|--:|",
        device.name()
    );
    for size @ [m, n, k] in [[1, 4096, 4096], [16, 4096, 4096], [512, 512, 512], [2048, 2048, 512]]
    {
        let zeros = |rows, columns| DeviceMatrix::<bf16>::zeros(&stream, rows, columns);
        let (x, w, mut y) = (zeros(m, k)?, zeros(n, k)?, zeros(m, n)?);
        let (element, newest) = (ElementType::Bf16, Arch::Sm90a);
        let row = Row {
            group: "launch",
            element,
            layout: "TN",
            size,
            batches: 1,
            epilogue: Epilogue::None,
            newest,
        };
        let vectors = Vectors::<bf16>::new(&stream, &row)?;
        let (mut peer, plan) = (
            Peer::new(&stream, &row, &vectors)?,
            handle.plan::<bf16, bf16, bf16>(m, n, k).build()?,
        );
        let inputs = [x.view().device_ptr(&stream)?.cast(), w.view().device_ptr(&stream)?.cast()];
        let output = y.view_mut().device_ptr_mut(&stream)?.cast();
        let split = plan.gemm(x.view(), w.view().t(), y.view_mut()).run(&stream)?.split();

        let time = |call: &mut dyn FnMut() -> Result<()>| {
            stream.synchronize()?;
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call())?;
            anyhow::Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS))
        };
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            // SAFETY: these are the row's packed matrices.
            let theirs = time(&mut || unsafe { peer.run(0, inputs, output, &stream) })?;
            let ours = time(&mut || {
                Ok(plan.gemm(x.view(), w.view().t(), y.view_mut()).run(&stream).map(drop)?)
            })?;
            rounds.push([theirs, ours]);
        }
        let [theirs, ours] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        println!(
            "| {row} | {theirs:.2} | {ours:.2} | {} |",
            if split == falchion::Split::None { 1 } else { 2 }
        );
    }
    Ok(())
}
