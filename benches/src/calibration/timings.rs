//! The files of timings, one for each card.
//!
//! Each is a suite with one more column, `timings`, which holds `KERNEL/SPLIT/MICROSECONDS` for each way to run the
//! row that was timed, with spaces between.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use falchion::gemm::internal::cost::Card;
use falchion::gemm::{GemmKernel, Plan};
use falchion::runtime::EmulatorOptions;
use falchion_profiler::{Profiler, Suite};

use super::model::{Problem, Sample};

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

/// The problems of every card. Timings of kernels and splits that the library no longer weighs are left out.
pub fn load(folder: &Path) -> Result<Vec<Problem>> {
    let profiler = Profiler::emulated(EmulatorOptions::default().multiprocessors(SMS))?;
    let mut problems = Vec::new();
    for (card, name) in Card::NAMES.into_iter().enumerate() {
        let path = folder.join(name).with_extension("csv");
        let read = read(&path, card, &profiler);
        problems.extend(read.with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(problems)
}

fn read(path: &Path, card: usize, profiler: &Profiler) -> Result<Vec<Problem>> {
    let suite: Suite = fs::read_to_string(path)?.parse()?;
    let column = suite.columns.iter().position(|name| name == "timings");
    let (column, mut problems) = (column.context("it has no column `timings`")?, Vec::new());
    for (number, row) in suite.rows.iter().enumerate() {
        let candidates = profiler.candidates(&row.problem)?.into_iter();
        let demands: HashMap<_, _> =
            candidates.map(|(kernel, plan)| (label(kernel, &plan), plan.demand())).collect();
        let mut samples = Vec::new();
        for timing in row.cells[column].split(' ') {
            let parts = timing
                .rsplit_once('/')
                .and_then(|(label, time)| Some((label, time.parse::<f64>().ok()?)));
            let (label, microseconds) =
                parts.with_context(|| format!("{row} has the timing {timing:?}"))?;
            samples.extend(
                demands
                    .get(label)
                    .map(|&demand| Sample { demand, nanoseconds: 1e3 * microseconds }),
            );
        }
        if !samples.is_empty() {
            problems.push(Problem {
                name: row.to_string(),
                card,
                is_held_out: number % HELD_OUT == 0,
                samples,
            });
        }
    }
    Ok(problems)
}
