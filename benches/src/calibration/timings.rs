//! The files of timings, one for each card.
//!
//! Each is a suite with one more column, `timings`, which holds `KERNEL/SPLIT/MICROSECONDS` for each way to run the
//! row that was timed, with spaces between. The files for compressed weights and for groups have the cells of a [`Row`] before it,
//! and that for convolutions has those of the profiler's problem.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use falchion::gemm::internal::cost::{Card, Demand};
use falchion::gemm::{GemmKernel, Plan};
use falchion::runtime::EmulatorOptions;
use falchion_profiler::{Profiler, Suite};

use super::compressed::Row;
use super::conv;
use super::model::{Problem, Sample, Scope};

/// Where the files are kept.
pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/calibration");

/// The SMs of both cards.
const SMS: u32 = 132;

/// One row in so many is held out of fits. It shares no factor with the number of groups.
const HELD_OUT: usize = 5;

/// What a timing says before its microseconds.
pub(super) fn label(kernel: &GemmKernel, plan: &Plan) -> String {
    format!("{}/{:?}", kernel.description().name, plan.split())
}

/// The name of the file for the card with this place among [`Card::NAMES`].
pub fn file_name(scope: Scope, card: usize) -> String {
    let suffix = scope.suffix().map(|it| format!("-{it}")).unwrap_or_default();
    format!("{}{suffix}.csv", Card::NAMES[card])
}

/// The problems of every card. Timings of kernels and splits that the library no longer weighs are left out.
pub fn load(folder: &Path, scope: Scope) -> Result<Vec<Problem>> {
    let profiler = Profiler::emulated(EmulatorOptions::default().multiprocessors(SMS))?;
    let mut problems = Vec::new();
    for card in 0..Card::NAMES.len() {
        let path = folder.join(file_name(scope, card));
        // The other scopes' constants are the same for both cards, so one card's timings will do.
        if scope != Scope::Plain && !path.exists() {
            continue;
        }
        let read = read(&path, scope, card, &profiler);
        problems.extend(read.with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(problems)
}

fn read(path: &Path, scope: Scope, card: usize, profiler: &Profiler) -> Result<Vec<Problem>> {
    let (text, mut problems) = (fs::read_to_string(path)?, Vec::new());
    let mut add = |number: usize, name: String, demands: HashMap<String, Demand>, timings: &str| {
        let samples =
            samples(&demands, timings).with_context(|| format!("{name} has a wrong timing"))?;
        if !samples.is_empty() {
            problems.push(Problem {
                name,
                card,
                is_held_out: number.is_multiple_of(HELD_OUT),
                samples,
            });
        }
        anyhow::Ok(())
    };
    if scope == Scope::Plain {
        let suite: Suite = text.parse()?;
        let column = suite.columns.iter().position(|name| name == "timings");
        let column = column.context("it has no column `timings`")?;
        for (number, row) in suite.rows.iter().enumerate() {
            add(
                number,
                row.to_string(),
                demands(profiler.candidates(&row.problem)?),
                &row.cells[column],
            )?;
        }
    } else {
        for (number, line) in text.lines().skip(1).enumerate() {
            let (cells, timings) = line.rsplit_once(',').context("a row has no timings")?;
            let demands = if scope == Scope::Conv {
                let plans = conv::candidates(&cells.parse()?, profiler)?;
                plans.iter().filter_map(|plan| Some((conv::label(plan), plan.cost().1?))).collect()
            } else {
                demands(cells.parse::<Row>()?.candidates(profiler)?)
            };
            add(number, cells.to_owned(), demands, timings)?;
        }
    }
    Ok(problems)
}

fn demands(candidates: Vec<(&GemmKernel, Plan)>) -> HashMap<String, Demand> {
    candidates.iter().map(|(kernel, plan)| (label(kernel, plan), plan.demand())).collect()
}

fn samples(demands: &HashMap<String, Demand>, timings: &str) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for timing in timings.split(' ') {
        let parts = timing
            .rsplit_once('/')
            .and_then(|(label, time)| Some((label, time.parse::<f64>().ok()?)));
        let (label, microseconds) = parts.with_context(|| format!("it is {timing:?}"))?;
        samples.extend(
            demands.get(label).map(|&demand| Sample { demand, nanoseconds: 1e3 * microseconds }),
        );
    }
    Ok(samples)
}
