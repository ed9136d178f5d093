//! Verifying and timing mixture-of-experts layers.

use anyhow::{Context, Result};
use falchion_profiler::compressed::{MoeProblem, MoeTrial};

use super::Arguments;
use super::console::{self, Console};
use super::table::Table;
use super::weights::{figures, problems};

const COLUMNS: [&str; 11] = [
    "weights",
    "tokens",
    "width",
    "hidden",
    "experts",
    "top_k",
    "gate_up_kernel",
    "down_kernel",
    "microseconds",
    "tflops",
    "version",
];
/// The version of that format.
const VERSION: u32 = 1;

/// Stops at the first layer that is refused or wrong, and then saves nothing.
pub fn run(
    arguments: &Arguments,
    [experts, top_k]: [usize; 2],
    console: &mut Console,
) -> Result<()> {
    let layers =
        problems(arguments, |weights, size| MoeProblem::new(weights, size, experts, top_k))?;
    let (profiler, device) = arguments.open_device()?;
    for layer in &layers {
        layer.check(&profiler).with_context(|| format!("cannot run {layer}"))?;
    }
    let mut table =
        Table::new(arguments.output.as_deref(), false, COLUMNS.map(str::to_owned).to_vec())?;
    console.line(format_args!("device: {device}"));
    for (number, layer) in (1..).zip(&layers) {
        console::progress(number, layers.len(), layer);
        let mut trial = MoeTrial::new(&profiler, *layer, arguments.seed)?;
        let launched = trial.verify().with_context(|| format!("with {layer}"))?;
        let seconds = (!profiler.device().is_emulator()).then(|| trial.time()).transpose()?;
        let (figures, time) = figures(seconds, layer.operations());
        console.line(format_args!("{layer}: right{time}"));
        let numbers = layer.size.into_iter().chain([experts, top_k]).map(|it| it.to_string());
        let kernels = launched.map(|it| it.kernel().unwrap_or_default().to_owned());
        let cells = [layer.weights.to_string()].into_iter().chain(numbers).chain(kernels);
        table.push(cells.chain(figures).chain([VERSION.to_string()]))?;
    }
    table.save(console)
}
