//! Runs random problems, and checks each against the reference. `cargo xtask fuzz` starts it.

mod jobs;
mod options;
mod tally;
mod tour;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use falchion::{Buffer, Device};
use falchion_profiler::Profiler;
use falchion_test_faults::Watchdog;

use crate::jobs::{Job, jobs};
use crate::options::{DeviceKind, Options};
use crate::tally::Tally;

/// A GPU that has faulted fails all that follows, so a run stops after this many failures.
const MOST_FAILURES: usize = 32;
/// A line of progress is printed for this many problems.
const PROGRESS: usize = 1000;

/// Runs random problems, and checks each against the reference.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { options }: Arguments) -> Result<()> {
    let (Options { shard, shards, .. }, start) = (options, Instant::now());
    ensure!(shard < shards.get(), "--shard counts from 0, so it must be below {shards}");
    let device = match options.device {
        DeviceKind::Emulator => Device::emulator(),
        DeviceKind::Cuda => Device::cuda(0)?,
    };
    let (kernels, jobs) = jobs(&options, &device)?;
    let threads = options.jobs.map_or_else(thread::available_parallelism, Ok)?;

    let (draws, tally) = (Mutex::new(jobs.into_iter()), Mutex::default());
    thread::scope(|scope| {
        let work = || work(&options, &device, || draws.lock().unwrap().next(), &tally);
        let workers = Vec::from_iter((0..threads.get()).map(|_| scope.spawn(work)));
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker catches panics"))
    })?;
    let tally = tally.into_inner()?;
    println!("{}\non {}, in {:.0?}", tally.summary(&kernels), device.name(), start.elapsed());
    ensure!(tally.failed == 0, "{} problems failed", tally.failed);
    Ok(())
}

fn work(
    options: &Options,
    device: &Device,
    next: impl Fn() -> Option<(u64, Job)>,
    tally: &Mutex<Tally>,
) -> Result<()> {
    let gpu = (!device.is_emulator()).then(|| Profiler::cuda(0)).transpose()?;
    // The driver unmaps a pool that is empty, and the reference allocates for each check.
    let _tenant = gpu.as_ref().map(|it| Buffer::<u8>::zeros(it.stream(), 1)).transpose()?;
    while let Some((number, draw)) = next() {
        let replay = Options { only: Some(number), jobs: None, ..*options }.arguments().join(" ");
        let problem = format!("problem {number}: {draw:?}\n  replay: cargo xtask fuzz {replay}");
        if options.only.is_some() {
            println!("{problem}");
        }
        let watchdog = Watchdog::new(Duration::from_secs(options.timeout), problem.clone());
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| draw.check(gpu.as_ref())));
        drop(watchdog);

        let mut tally = tally.lock().unwrap();
        match outcome.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(outcome) => {
                tally.add(outcome);
                if draw.is_valid() && tally.passed().is_multiple_of(PROGRESS) {
                    println!("{} problems have passed", tally.passed());
                }
            }
            Err(error) => {
                tally.failed += 1;
                println!("FAILED: {error:#}\n  {problem}");
            }
        }
        if tally.failed >= MOST_FAILURES {
            break;
        }
    }
    Ok(())
}
