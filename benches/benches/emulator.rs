//! How long the emulator takes for a GEMM of 1024³, with every check on.

use criterion::{Criterion, SamplingMode};
use falchion::{Device, DeviceMatrix, Handle, bf16};
use falchion_reference::fill;

const SIDE: usize = 1024;

fn main() -> anyhow::Result<()> {
    let device = Device::emulator();
    let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    let random = |seed| {
        DeviceMatrix::from_slice(&stream, SIDE, SIDE, &fill::normal::<bf16>(SIDE * SIDE, seed))
    };
    let (a, b, mut d) = (random(1)?, random(2)?, DeviceMatrix::<bf16>::zeros(&stream, SIDE, SIDE)?);

    handle.gemm(a.view(), b.view().t(), d.view_mut()).run(&stream)?;
    let verdict = falchion_reference::Gemm::new(a.view(), b.view().t()).check(&stream, d.view())?;
    anyhow::ensure!(verdict.passed(), "{verdict}");

    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("emulator");
    group.sampling_mode(SamplingMode::Flat).bench_function("bf16-TN-1024x1024x1024", |bencher| {
        bencher.iter(|| {
            handle.gemm(a.view(), b.view().t(), d.view_mut()).run(&stream).expect("it ran before")
        });
    });
    Ok(())
}
