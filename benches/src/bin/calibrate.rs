//! The program behind `cargo xtask calibrate`.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use falchion::gemm::internal::cost::Card;
use falchion_benches::calibration::{FOLDER, Model, fit, load};

/// The source file that holds the fitted constants.
const FITTED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/falchion-gemm/src/host/cost/fitted.rs");

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["fit"] => refit(),
        #[cfg(feature = "cuda")]
        ["measure", seed, seconds] => gpu::measure(seed, seconds.parse()?),
        #[cfg(feature = "cuda")]
        ["compile", seed, share, shares] => gpu::compile(seed, share.parse()?, shares.parse()?),
        _ => bail!("run this program through `cargo xtask calibrate`"),
    }
}

fn refit() -> Result<()> {
    let problems = load(Path::new(FOLDER))?;
    let (before, after) = (Model::built_in(&problems), fit(&problems));
    fs::write(FITTED, after.to_string())?;
    println!("The mean time of the choice over the fastest timing:\n");
    println!("| Card | Problems | Count | Before | After |\n|---|---|--:|--:|--:|");
    for (card, name) in Card::NAMES.into_iter().enumerate() {
        for (is_held_out, kind) in [(false, "Fitted"), (true, "Held out")] {
            let some =
                || problems.iter().filter(|it| (it.card, it.is_held_out) == (card, is_held_out));
            let [before, after] = [&before, &after].map(|model| 100.0 * model.loss(some()));
            println!("| {name} | {kind} | {} | +{before:.1}% | +{after:.1}% |", some().count());
        }
    }
    Ok(())
}

#[cfg(feature = "cuda")]
mod gpu {
    use std::process::Command;
    use std::time::Duration;
    use std::{env, thread};

    use anyhow::ensure;
    use falchion_benches::calibration::measure::Measurement;
    use falchion_profiler::Profiler;

    use super::*;

    /// Writes the card's file of timings to the current folder.
    pub fn measure(seed: &str, seconds: u64) -> Result<()> {
        let profiler = Profiler::cuda(0)?;
        let (device, file) = (profiler.device(), Card::NAMES[Card::index_for(profiler.device())]);
        ensure!(
            device.name().to_lowercase().contains(file) && device.multiprocessors() == 132,
            "the model is calibrated on an H100 or an H200 with 132 SMs, and this is {}",
            device.name()
        );
        // The driver compiles one kernel at a time in a process, so several processes fill its cache.
        let (program, shares) =
            (env::current_exe()?, thread::available_parallelism()?.get().min(16));
        let start = |share: usize| {
            Command::new(&program)
                .args(["compile", seed, &share.to_string(), &shares.to_string()])
                .spawn()
        };
        let children = Vec::from_iter((0..shares).map(start));
        let measurement = Measurement::new(&profiler, seed.parse()?);
        for child in children {
            ensure!(child?.wait()?.success(), "a process that compiles kernels has failed");
        }
        let timings = measurement?.run(Duration::from_secs(seconds))?;
        fs::write(format!("{file}.csv"), &timings)?;
        println!(
            "Timed {} problems on {}, in {file}.csv",
            timings.lines().count() - 1,
            device.name()
        );
        Ok(())
    }

    /// Loads one of so many `shares` of the kernels that are timed.
    pub fn compile(seed: &str, share: usize, shares: usize) -> Result<()> {
        let profiler = Profiler::cuda(0)?;
        let measurement = Measurement::new(&profiler, seed.parse()?)?;
        let mut kernels = measurement.kernels().skip(share).step_by(shares);
        Ok(kernels.try_for_each(|kernel| kernel.load(profiler.device()))?)
    }
}
