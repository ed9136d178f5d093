//! Verifying and timing the library's choice for quantised, sparse or block-scaled weights.

use anyhow::{Context, Result, ensure};
use falchion_profiler::compressed::{Problem, Trial, Weights};

use super::Arguments;
use super::console::{self, Console};
use super::table::Table;

const COLUMNS: [&str; 9] =
    ["weights", "m", "n", "k", "kernel", "split", "microseconds", "tflops", "version"];
/// The version of that format.
const VERSION: u32 = 1;
const MOST_PROBLEMS: usize = 10_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Compressed weights")]
#[group(skip)]
pub struct Flags {
    /// Run each --m, --n and --k with these formats, such as int4_g128, q4_k, nvfp4, e4m3_block or sparse_bf16
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with_all = ["problems", "providers", "trial_seconds"])]
    pub weights: Vec<Weights>,
}

/// Stops at the first problem that is refused or wrong, and then saves nothing.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<()> {
    let (formats, axes) = (&arguments.weights.weights, arguments.sweep.axes());
    let count = axes.count().saturating_mul(formats.len());
    ensure!(count <= MOST_PROBLEMS, "the sweep is too long: the limit is {MOST_PROBLEMS} problems");
    let problems = formats
        .iter()
        .flat_map(|&weights| axes.points(0).map(move |it| Problem::new(weights, it.size)));
    let (problems, (profiler, device)) = (Vec::from_iter(problems), arguments.open_device()?);
    for problem in &problems {
        problem.check(&profiler).with_context(|| format!("cannot run {problem}"))?;
    }
    let mut table =
        Table::new(arguments.output.as_deref(), false, COLUMNS.map(str::to_owned).to_vec())?;
    console.line(format_args!("device: {device}"));
    for (number, problem) in (1..).zip(problems) {
        console::progress(number, count, problem);
        let mut trial = Trial::new(&profiler, problem, arguments.seed)?;
        let choice @ (kernel, split) =
            trial.choice().with_context(|| format!("cannot run {problem}"))?;
        trial.verify(choice)?;
        let seconds = (!profiler.device().is_emulator()).then(|| trial.time(choice)).transpose()?;
        let figures = seconds.map(|it| {
            [format!("{:.2}", 1e6 * it), format!("{:.1}", problem.operations() / it / 1e12)]
        });
        let (name, time) =
            (kernel.description().name, figures.as_ref().map(|it| format!(", {} µs", it[0])));
        console.line(format_args!("{problem}: {name} is right{}", time.unwrap_or_default()));
        let sides = [problem.weights.to_string()]
            .into_iter()
            .chain(problem.size.map(|side| side.to_string()));
        let choice = [name.to_owned(), format!("{split:?}")];
        table.push(
            sides.chain(choice).chain(figures.unwrap_or_default()).chain([VERSION.to_string()]),
        )?;
    }
    table.save(console)
}
