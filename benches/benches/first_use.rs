//! How long calls wait for the driver to compile their kernels, with and without a warm-up.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use falchion::numbers::Stored;
use falchion::{Device, DeviceMatrix, Handle, bf16, f16};

/// The side of the weight, and the most rows.
const SIDE: usize = 4096;
/// A call that takes longer than this has stalled.
const STALL: Duration = Duration::from_millis(20);

fn main() -> Result<()> {
    if !falchion_benches::is_selected("first_use") {
        return Ok(());
    }
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("CUDA_CACHE_DISABLE", "1") };
    let handle = Handle::new(&Device::cuda(0)?)?;
    println!("{}\n", handle.device().name());
    println!(
        "| Walk | Kernels | Stalls | Seconds in them | Longest call, ms |\n|---|--:|--:|--:|--:|"
    );
    walk::<bf16>("cold", &handle)?;

    // The other type's kernels are still cold.
    let start = Instant::now();
    handle.plan::<f16, f16, f16>(SIDE, SIDE, SIDE).warm_up()?;
    walk::<f16>(&format!("after a warm-up of {:.1?}", start.elapsed()), &handle)
}

/// Multiplies one weight by each number of rows in turn, and prints a row of the table.
fn walk<T: Stored>(name: &str, handle: &Handle) -> Result<()> {
    let stream = handle.device().new_stream()?;
    let square = || DeviceMatrix::<T>::zeros(&stream, SIDE, SIDE);
    let (x, w, mut y) = (square()?, square()?, square()?);
    let (mut kernels, mut times) = (BTreeSet::new(), Vec::new());
    for m in 1..=SIDE {
        let (x, y) = (x.view().window(0..m, 0..SIDE)?, y.view_mut().window(0..m, 0..SIDE)?);
        stream.synchronize()?;
        let start = Instant::now();
        kernels.insert(handle.gemm(x, w.view().t(), y).run(&stream)?.kernel());
        times.push(start.elapsed());
    }
    let stalls = || times.iter().filter(|&&time| time > STALL);
    let (stalled, longest) =
        (stalls().sum::<Duration>(), times.iter().max().expect("there are calls"));
    println!(
        "| first_use/{name} | {} | {} | {:.1} | {:.1} |",
        kernels.len(),
        stalls().count(),
        stalled.as_secs_f64(),
        1e3 * longest.as_secs_f64()
    );
    Ok(())
}
