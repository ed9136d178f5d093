//! Verifying and timing the library's choice for quantised, sparse or block-scaled weights.

use anyhow::{Context, Result, ensure};
use falchion_profiler::compressed::{Problem, Trial, Weights};

use super::console::{self, Console};
use super::table::Table;
use super::{Arguments, experts};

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

    /// Run layers of so many experts, with --m tokens, a width of --n and a hidden size of --k. The weights may be bf16 too
    #[arg(long, value_name = "COUNT", requires_all = ["weights", "top_k"])]
    pub experts: Option<usize>,

    /// The experts that each token chooses
    #[arg(long, value_name = "COUNT", requires = "experts")]
    pub top_k: Option<usize>,
}

/// Stops at the first problem that is refused or wrong, and then saves nothing.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<()> {
    if let Some((experts, top_k)) = arguments.weights.experts.zip(arguments.weights.top_k) {
        return experts::run(arguments, [experts, top_k], console);
    }
    let problems = problems(arguments, Problem::new)?;
    let (count, (profiler, device)) = (problems.len(), arguments.open_device()?);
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
        let (name, (figures, time)) =
            (kernel.description().name, figures(seconds, problem.operations()));
        console.line(format_args!("{problem}: {name} is right{time}"));
        let sides = [problem.weights.to_string()]
            .into_iter()
            .chain(problem.size.map(|side| side.to_string()));
        let choice = [name.to_owned(), format!("{split:?}")];
        table.push(sides.chain(choice).chain(figures).chain([VERSION.to_string()]))?;
    }
    table.save(console)
}

/// A `problem` for each format and each m, n and k.
pub fn problems<P>(
    arguments: &Arguments,
    problem: impl Fn(Weights, [usize; 3]) -> P,
) -> Result<Vec<P>> {
    let (formats, axes) = (&arguments.weights.weights, arguments.sweep.axes());
    let count = axes.count().saturating_mul(formats.len());
    ensure!(count <= MOST_PROBLEMS, "the sweep is too long: the limit is {MOST_PROBLEMS} problems");
    let pairs =
        formats.iter().flat_map(|&weights| axes.points(0).map(move |it| (weights, it.size)));
    Ok(pairs.map(|(weights, size)| problem(weights, size)).collect())
}

/// The cells for the microseconds and the TFLOP/s, and the end of the console's line. All are empty without a time.
pub fn figures(seconds: Option<f64>, operations: f64) -> ([String; 2], String) {
    let Some(seconds) = seconds else { return Default::default() };
    let microseconds = format!("{:.2}", 1e6 * seconds);
    let time = format!(", {microseconds} µs");
    ([microseconds, format!("{:.1}", operations / seconds / 1e12)], time)
}
