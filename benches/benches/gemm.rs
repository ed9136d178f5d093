//! Falchion beside cuBLASLt on the suite. Criterion reports Falchion's time, and a closing table the
//! ratios, from the same samples.

use std::time::Duration;

use anyhow::Result;
use bytemuck::Pod;
use criterion::{Criterion, SamplingMode};
use falchion::numbers::{Element, ElementType, c32, c64, e4m3};
use falchion::{Buffer, Device, Handle, Stream, bf16, f16};
use falchion_benches::suite::{self, Epilogue, Row};
use falchion_benches::{Contest, median};

/// Enough to repack the inputs of the largest `ragged` row.
const WORKSPACE_BYTES: usize = 128 << 20;

/// The median seconds of a call.
struct Outcome {
    row: Row,
    peer: f64,
    ours: f64,
}

fn main() -> Result<()> {
    let device = Device::cuda(0)?;
    // cuBLASLt and the graphs use the thread's current context.
    let context = cudarc::driver::CudaContext::new(0)?;
    context.bind_to_thread()?;
    let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    let mut workspace = Buffer::zeros(&stream, WORKSPACE_BYTES)?;
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(4))
        .sample_size(30)
        .configure_from_args();
    let measure = |row: Row| {
        let measure = match row.element {
            ElementType::F16 => measure::<f16, f16>,
            ElementType::Bf16 => measure::<bf16, bf16>,
            ElementType::E4m3 => measure::<e4m3, bf16>,
            ElementType::S8 => measure::<i8, i32>,
            ElementType::Tf32 | ElementType::F32 => measure::<f32, f32>,
            ElementType::F64 => measure::<f64, f64>,
            ElementType::C32 => measure::<c32, c32>,
            ElementType::C64 => measure::<c64, c64>,
            other => unreachable!("the suite has no row of {other}"),
        };
        measure(&mut criterion, &handle.clone().up_to(row.newest), &mut workspace, &stream, row)
    };
    let outcomes: Vec<Outcome> = suite::rows().into_iter().filter_map(measure).collect();
    report(&device, &outcomes);
    Ok(())
}

/// Returns `None` if criterion's filter leaves the row out.
fn measure<T: Element + Pod, D: Element + Pod>(
    criterion: &mut Criterion,
    handle: &Handle,
    workspace: &mut Buffer<u8>,
    stream: &Stream,
    row: Row,
) -> Option<Outcome> {
    let mut prepare = || {
        let mut contest = Contest::<T, D>::new(stream, row)?;
        if row.epilogue == Epilogue::SwiGlu {
            let share = 100.0 * contest.gate_bandwidth()?;
            println!("\nThe peer's element-wise kernel has {share:.0}% of a copy's bandwidth.");
        }
        contest.enter(|(a, b, d), vectors| {
            Ok(vectors
                .fuse(handle.gemm(a, b, d))
                .math(row.math())
                .batched(row.batches, row.strides())
                .workspace(workspace.as_mut_slice())
                .run(stream)
                .map(drop)?)
        })?;
        anyhow::Ok(contest)
    };
    let (mut contest, mut rounds) = (None, Vec::new());
    let name = row.to_string();
    let mut group = criterion.benchmark_group(row.group);
    group.sampling_mode(SamplingMode::Flat).bench_function(
        &name[row.group.len() + 1..],
        |bencher| {
            let contest =
                contest.get_or_insert_with(|| prepare().expect("both sides give the right result"));
            bencher.iter_custom(|count| {
                let first = rounds.len();
                rounds.extend((0..count).map(|_| contest.round().expect("the graphs replay")));
                Duration::from_secs_f64(rounds[first..].iter().map(|round| round[1]).sum())
            });
        },
    );
    let side = |index: usize| median(rounds.iter().map(|round| round[index]));
    contest.map(|_| Outcome { row, peer: side(0), ours: side(1) })
}

fn report(device: &Device, outcomes: &[Outcome]) {
    println!("\n{}; the ratio is cuBLASLt's time over Falchion's.\n", device.name());
    println!("| Problem | cuBLASLt µs | Falchion µs | TFLOP/s | Ratio |\n|---|--:|--:|--:|--:|");
    for group in outcomes.chunk_by(|x, y| x.row.group == y.row.group) {
        for Outcome { row, peer, ours } in group {
            let (rate, ratio) = (row.operations() / ours / 1e12, peer / ours);
            println!("| {row} | {:.1} | {:.1} | {rate:.0} | {ratio:.3} |", peer * 1e6, ours * 1e6);
        }
        let logarithms: f64 = group.iter().map(|outcome| (outcome.peer / outcome.ours).ln()).sum();
        let mean = (logarithms / group.len() as f64).exp();
        println!("| **{}: geometric mean** | | | | **{mean:.3}** |", group[0].row.group);
    }
}
