//! A verified GEMM, on the GPU if there is one and otherwise on the emulator.

use falchion::{Device, DeviceMatrix, Error, Handle, bf16};
use falchion_reference::fill;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let on_gpu = || -> Result<Handle, Error> { Handle::new(&Device::cuda(0)?) };
    let handle = on_gpu().or_else(|reason| {
        println!("Using the emulator, on the CPU ({reason}).");
        Handle::new(&Device::emulator())
    })?;
    let stream = handle.device().new_stream()?;

    // y = x·wᵀ, as a linear layer computes it.
    let (m, n, k) = (500, 768, 512);
    let x = DeviceMatrix::from_slice(&stream, m, k, &fill::normal::<bf16>(m * k, 1))?;
    let w = DeviceMatrix::from_slice(&stream, n, k, &fill::normal::<bf16>(n * k, 2))?;
    let mut y = DeviceMatrix::<bf16>::zeros(&stream, m, n)?;
    let launched = handle.gemm(x.view(), w.view().t(), y.view_mut()).run(&stream)?;

    let verdict = falchion_reference::Gemm::new(x.view(), w.view().t()).check(&stream, y.view())?;
    println!("device:  {}", handle.device().name());
    println!("kernel:  {}", launched.kernel().unwrap_or("none"));
    println!("problem: {m}×{n}×{k} in bf16");
    println!("verify:  {verdict}");
    if verdict.passed() { Ok(()) } else { Err("the result is wrong".into()) }
}
