//! A sweep: each matching kernel on each combination of the flags, as `cutlass_profiler` runs them.

mod columns;
mod distribution;
mod flags;
mod operation;
mod point;
mod range;
mod runner;
mod selection;

use anyhow::{Context, Result, bail, ensure};
use falchion_profiler::{Error, Profiler};

pub use self::flags::Flags;
use self::flags::Mode;
use self::operation::Operation;
use self::point::Axes;
use self::runner::Runner;
use super::Arguments;
use super::console::{self, Console};
use super::table::Table;

/// The limit on problems times operations.
const MOST_RESULTS: usize = 1_000_000;

/// A result that is wrong or missing is reported as such, and fails the command once all are saved.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<()> {
    let Flags { axes, selection, run } = &arguments.sweep;
    let options = run.options()?.seed(arguments.seed);
    let (profiler, device) = &arguments.open_device()?;
    let trial = arguments.cublas(profiler, false)?.map(|_| arguments.trial_seconds);
    let fields = selection.fields(profiler.handle())?;
    if run.mode == Mode::Enumerate {
        ensure!(
            arguments.output.is_none(),
            "--mode=enumerate has no CSV for --output; dry_run has"
        );
        for Operation { kernel, tensors: [a, b, c] } in fields.concat() {
            console.line(format_args!("{} {a} {b} {c}", kernel.description().name));
        }
        return Ok(());
    }
    check_limits(axes, &fields.concat(), profiler)?;
    let mut table =
        Table::new(arguments.output.as_deref(), run.append, columns::header(&run.tags)?)?;

    console.line(format_args!("device: {device}"));
    let runner = Runner { profiler, run, options, has_falchion: arguments.has_falchion(), trial };
    let (mut results, mut failures, mut first_failure, mut first_refusal) = (0, 0, None, None);
    for point in axes.points() {
        console::progress(point.number, axes.count(), point);
        for field in &fields {
            let records = runner.records(point, field).unwrap_or_else(|refusal| {
                first_refusal.get_or_insert(refusal);
                Vec::new()
            });
            for record in records {
                if run.verbose || record.is_failure() {
                    console.line(&record);
                }
                table.push(run.tags.iter().map(|tag| tag.value.clone()).chain(record.cells()))?;
                results += 1;
                if record.is_failure() {
                    failures += 1;
                    first_failure.get_or_insert(record);
                }
            }
        }
    }
    if let (0, Some(refusal)) = (results, first_refusal) {
        return Err(refusal.context("no kernel that matches can run any of the problems"));
    }
    table.save(console)?;
    let Some(first) = first_failure else { return Ok(()) };
    bail!("{failures} of {results} results are wrong or missing; first, problem {first}")
}

/// Refuses a sweep that is too long, or whose largest problem is too large, before any of it is run.
fn check_limits(axes: &Axes, operations: &[Operation], profiler: &Profiler) -> Result<()> {
    let kernels = operations.len();
    ensure!(
        axes.count().saturating_mul(kernels) <= MOST_RESULTS,
        "the sweep is too long: the limit is {MOST_RESULTS} problems times kernels, \
         and with {kernels} of those it is {} problems",
        MOST_RESULTS / kernels
    );
    let largest = axes.largest();
    for operation in operations {
        let problem = operation.problem(&largest)?;
        if let Err(error @ Error::InvalidProblem(_)) =
            profiler.check(&problem, operation.contestant(&largest))
        {
            return Err(error).with_context(|| format!("cannot run {problem}"));
        }
    }
    Ok(())
}
