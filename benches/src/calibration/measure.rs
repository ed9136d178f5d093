//! Timing the kernels that could be chosen for drawn problems.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use falchion::Arch;
use falchion::gemm::{GemmKernel, Plan};
use falchion::numbers::ElementType::{Bf16, F16};
use falchion_profiler::internal::{GROUPS, Group, Sizes, Survey, draw};
use falchion_profiler::{Contestant, Profiler, Row};

use super::timings::label;

/// The groups beside those of a drawn suite. `sm_80` has only the kernels that Ampere runs.
const MORE_GROUPS: [Group; 6] = [
    Group::new("wide", &["bf16"], &["TN", "TN", "TT", "NT", "NN"], Sizes::Wide),
    Group::new("bias", &["bf16"], &["TN"], Sizes::Layer).with(&["bias", "bias_relu"]),
    Group::new("sm_80", &["bf16"], &["TN"], Sizes::Layer),
    Group::new("unaligned", &["bf16", "f32"], &["TN", "TT", "NT", "NN"], Sizes::Ragged),
    Group::new("deep", &["bf16"], &["TN", "NT"], Sizes::Deep),
    Group::new("fma", &["f32", "c32"], &["NT", "NT", "TN", "TT", "NN"], Sizes::Large),
];

/// The problems that are drawn, and the most operations of one that is timed.
const ROWS: usize = 2700;
const MOST_OPERATIONS: f64 = 1.5e12;

/// A problem's candidates are those that the model expects to take at most so many times as long as the best, up to
/// this number.
const HOPELESS: f64 = 1.6;
const MOST_CANDIDATES: usize = 32;

/// Each problem of this `seed`, with the ways to run it that are worth timing.
pub struct Measurement<'a> {
    profiler: &'a Profiler,
    rows: Vec<(Row, Vec<(&'static GemmKernel, Plan)>)>,
}

impl<'a> Measurement<'a> {
    /// Draws the problems, and plans them.
    pub fn new(profiler: &'a Profiler, seed: u64) -> Result<Self> {
        let (for_ampere, mut rows) = (profiler.clone().up_to(Arch::Sm80), Vec::new());
        for mut row in draw(GROUPS.into_iter().chain(MORE_GROUPS).cycle().take(ROWS), seed).rows {
            // The two have the same entries, so one of them spares half of the compiling.
            if row.problem.output == F16 {
                (row.problem.inputs, row.problem.output, row.cells[1]) =
                    ([Bf16; 2], Bf16, Bf16.to_string());
            }
            if Survey::fits(&row.problem) && row.problem.operations() <= MOST_OPERATIONS {
                let candidates =
                    candidates(if row.group == "sm_80" { &for_ampere } else { profiler }, &row)?;
                rows.push((row, candidates));
            }
        }
        Ok(Self { profiler, rows })
    }

    /// Has the driver compile the kernels that are timed.
    pub fn compile(&self) -> Result<()> {
        let mut modules = Vec::new();
        for (row, candidates) in &self.rows {
            modules.extend(self.profiler.modules(&row.problem, candidates)?);
        }
        Ok(self.profiler.device().load(modules)?)
    }

    /// Times the problems that start within `duration`, and returns the file of their timings.
    pub fn run(&self, duration: Duration) -> Result<String> {
        let (mut survey, start) = (Survey::new(self.profiler)?, Instant::now());
        let mut file = "group,type,layout,m,n,k,batch,epilogue,timings\n".to_owned();
        for (row, candidates) in self.rows.iter().take_while(|_| start.elapsed() < duration) {
            let contestant = |&(kernel, plan): &(_, Plan)| {
                Contestant::default().kernel(kernel).split(plan.split())
            };
            let contestants = Vec::from_iter(candidates.iter().map(contestant));
            let seconds = survey.time(&row.problem, &contestants, candidates[0].1.cost() / 1e9)?;
            let timing = |((kernel, plan), seconds): (&(&GemmKernel, Plan), f64)| {
                format!("{}/{:.2}", label(kernel, plan), 1e6 * seconds)
            };
            let timings = Vec::from_iter(candidates.iter().zip(seconds).map(timing));
            writeln!(file, "{},{}", row.cells.join(","), timings.join(" "))?;
        }
        Ok(file)
    }
}

/// The ways to run `row` that are worth timing, from the one that is expected to be fastest on.
fn candidates(profiler: &Profiler, row: &Row) -> Result<Vec<(&'static GemmKernel, Plan)>> {
    let (chosen, best) = profiler.rank(&row.problem)?[0];
    let mut all = profiler.candidates(&row.problem)?;
    all.retain(|(kernel, plan)| {
        let (kernel, chosen) = (kernel.description(), chosen.description());
        let is_rival =
            !plan.is_widened() && (kernel.resources.arch > Arch::Sm75 || kernel.layouts.is_none());
        // A copy into an order that is not the chosen kernel's or the problem's only adds to the time.
        let has_order = kernel
            .layouts
            .is_none_or(|it| it == row.problem.orders[..2] || Some(it) == chosen.layouts)
            || kernel.kind.has_wgmma() && kernel.inputs[0].bits() != 16;
        is_rival
            && has_order
            && kernel.output_kind == chosen.output_kind
            && plan.cost() <= HOPELESS * best.cost()
    });
    all.sort_by(|first, second| first.1.cost().total_cmp(&second.1.cost()));
    all.truncate(MOST_CANDIDATES);
    Ok(all)
}
