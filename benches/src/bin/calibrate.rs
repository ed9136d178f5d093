//! The program behind `cargo xtask calibrate`.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use falchion::gemm::internal::cost::Card;
use falchion_benches::calibration::{FOLDER, Model, Scope, fit, load};

/// The folder of the crates, whose source holds the fitted constants.
const CRATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates");

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let scope = |name| match name {
        "compressed" => Scope::Compressed,
        "grouped" => Scope::Grouped,
        "conv" => Scope::Conv,
        _ => Scope::Plain,
    };
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["fit", kernels] => refit(scope(kernels)),
        #[cfg(feature = "cuda")]
        ["measure", kernels, seed, seconds] => {
            gpu::measure(scope(kernels), seed.parse()?, seconds.parse()?)
        }
        _ => bail!("run this program through `cargo xtask calibrate`"),
    }
}

fn refit(scope: Scope) -> Result<()> {
    let problems = load(Path::new(FOLDER), scope)?;
    let (before, after) = (Model::built_in(scope, &problems), fit(scope, &problems));
    let file = match scope.suffix() {
        None => "falchion-gemm/src/host/cost/fitted.rs".to_owned(),
        Some("conv") => "falchion-conv/src/host/fitted.rs".to_owned(),
        Some(suffix) => format!("falchion-gemm/src/host/cost/fitted_{suffix}.rs"),
    };
    fs::write(Path::new(CRATES).join(file), after.to_string())?;
    println!("The mean time of the choice over the fastest timing:\n");
    println!("| Card | Problems | Count | Before | After |\n|---|---|--:|--:|--:|");
    let is_timed = |&(card, _): &(usize, _)| problems.iter().any(|it| it.card == card);
    for (card, name) in Card::NAMES.into_iter().enumerate().filter(is_timed) {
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
    use std::time::Duration;

    use anyhow::ensure;
    use falchion_benches::calibration::measure::Measurement;
    use falchion_benches::calibration::{compressed, conv, file_name};
    use falchion_profiler::Profiler;

    use super::*;

    /// Writes the card's file of timings to the current folder.
    pub fn measure(scope: Scope, seed: u64, seconds: u64) -> Result<()> {
        let (profiler, duration) = (Profiler::cuda(0)?, Duration::from_secs(seconds));
        let (device, card) = (profiler.device(), Card::index_for(profiler.device()));
        ensure!(
            device.name().to_lowercase().contains(Card::NAMES[card])
                && device.multiprocessors() == 132,
            "the model is calibrated on an H100 or an H200 with 132 SMs, and this is {}",
            device.name()
        );
        let timings = if scope == Scope::Plain {
            let measurement = Measurement::new(&profiler, seed)?;
            measurement.compile()?;
            measurement.run(duration)?
        } else if scope == Scope::Conv {
            conv::measure(&profiler, seed, duration)?
        } else {
            compressed::measure(&profiler, scope, seed, duration)?
        };
        let file = file_name(scope, card);
        fs::write(&file, &timings)?;
        println!("Timed {} problems on {}, in {file}", timings.lines().count() - 1, device.name());
        Ok(())
    }
}
