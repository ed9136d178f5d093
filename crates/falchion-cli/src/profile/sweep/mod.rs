//! A sweep: each matching kernel on each combination of the flags, as `cutlass_profiler` runs them.

mod distribution;
mod fixed;
mod format;
mod junit;
mod method;
mod names;
mod operation;
mod part;
mod point;
pub mod range;
mod record;
mod report;
mod runner;
mod selection;
mod switch;
mod tensor;

use std::path::PathBuf;
use std::slice;

use anyhow::{Context, Result, bail, ensure};

use self::method::{Method, Mode};
use self::operation::Operation;
use self::part::Part;
use self::report::Report;
use self::runner::Runner;
use super::Arguments;
use super::console::{self, Console};

/// The limit on problems times operations.
const MOST_RESULTS: usize = 1_000_000;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    part: Part,

    /// A CSV that gives the kernels and problems: a kernel's name, then columns named after flags
    #[arg(long, value_name = "FILE.csv", help_heading = "Sweep: running")]
    testlist_file: Option<PathBuf>,

    #[command(flatten)]
    method: Method,

    #[command(flatten)]
    report: report::Flags,
}

impl Flags {
    pub(super) fn axes(&self) -> &point::Axes {
        &self.part.axes
    }
}

/// A part of the sweep, and its operations in groups that take turns on the same matrices.
type Planned<'a> = (&'a Part, Vec<Vec<Operation>>);

/// A result that is wrong or missing is reported as such, and fails the command once all are saved.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<()> {
    let Flags { part, testlist_file, method, report } = &arguments.sweep;
    let options = method.options()?.seed(arguments.seed);
    let list = testlist_file.as_ref().map(|path| {
        Part::read_list(path).with_context(|| format!("cannot read {}", path.display()))
    });
    let list = list.transpose()?;
    let parts = list.as_deref().unwrap_or(slice::from_ref(part));

    let (profiler, device) = &arguments.open_device()?;
    let (has_falchion, has_cublas) = (arguments.has_falchion(), arguments.names_cublas());
    ensure!(has_falchion || has_cublas, "--providers names nobody with a GEMM");
    if matches!(method.mode, Mode::Profile | Mode::Trace) {
        arguments.cublas(profiler, false)?;
    }
    let plan = parts.iter().map(|part| Ok((part, part.fields(profiler, method)?)));
    let plan: Vec<Planned> = plan.collect::<Result<_>>()?;
    if method.mode == Mode::Enumerate {
        ensure!(
            arguments.output.is_none() && report.junit_output.is_none(),
            "--mode=enumerate has no results for --output or --junit-output; dry_run has"
        );
        for Operation { kernel, tensors: [a, b, c] } in plan.iter().flat_map(|it| it.1.concat()) {
            console.line(format_args!("{} {a} {b} {c}", kernel.description().name));
        }
        return Ok(());
    }
    let trial = has_cublas.then_some(arguments.trial_seconds);
    let runner = Runner { profiler, method, options, has_falchion, trial };
    check_limits(&plan, &runner)?;
    let mut report = Report::new(report, arguments.output.as_deref())?;

    let of_parts = parts.iter().find_map(|part| part.fixed.note());
    for note in method.notes().into_iter().chain(of_parts).chain(report.note()) {
        console::note(format_args!("note: {note}"));
    }
    console.line(format_args!("device: {device}"));
    run_problems(&plan, &runner, &mut report, console)?;
    report.save(console)
}

/// Says which problems no kernel can run, and fails if that is all of them.
fn run_problems(
    plan: &[Planned],
    runner: &Runner,
    report: &mut Report,
    console: &mut Console,
) -> Result<()> {
    let count = plan.iter().map(|(part, _)| part.axes.count()).sum();
    let (mut before, mut refusals) = (0, Vec::new());
    for (part, fields) in plan {
        for point in part.axes.points(before) {
            console::progress(point.number, count, point);
            let (mut has_result, mut refusal) = (false, None);
            for record in fields.iter().flat_map(|field| runner.records(point, field)) {
                has_result |= !record.is_skipped();
                refusal = refusal.or_else(|| record.disposition.cause().map(str::to_owned));
                report.push(record, console);
            }
            if let (false, Some(refusal)) = (has_result, refusal) {
                console::note(format_args!(
                    "note: no kernel can run problem {}: {refusal}",
                    point.number
                ));
                refusals.push(refusal);
            }
        }
        before += part.axes.count();
    }
    match refusals.first() {
        Some(first) if refusals.len() == count => {
            bail!("no kernel that matches can run any of the problems: {first}")
        }
        _ => Ok(()),
    }
}

/// Refuses a sweep that is too long, or whose largest problem is too large, before any of it is run.
fn check_limits(plan: &[Planned], runner: &Runner) -> Result<()> {
    let mut results: usize = 0;
    for (part, fields) in plan {
        let operations = fields.concat();
        let (problems, kernels) = (part.axes.count(), operations.len());
        results = results.saturating_add(problems.saturating_mul(kernels));
        ensure!(
            results <= MOST_RESULTS,
            "the sweep is too long: the limit is {MOST_RESULTS} problems times kernels, \
             and with {kernels} of those it is {} problems",
            MOST_RESULTS / kernels
        );
        part.check_largest(&operations, runner)?;
    }
    Ok(())
}
