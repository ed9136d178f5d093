//! Running the operations that rival each other on one problem.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use falchion_profiler::{Contestant, Error, Options, Problem, Profiler};

use super::method::{Method, Mode};
use super::operation::Operation;
use super::point::Point;
use super::record::{Disposition, Record};
use crate::profile::console;

/// What is the same for every problem.
pub struct Runner<'a> {
    pub profiler: &'a Profiler,
    pub method: &'a Method,
    pub options: Options,
    pub has_falchion: bool,
    /// `None` leaves cuBLASLt out.
    pub trial: Option<Duration>,
}

impl Runner<'_> {
    /// Says why `contestant` cannot run `problem`, if so. A dry run has none of the emulator's limits.
    pub fn check(&self, problem: &Problem, contestant: Contestant) -> Result<(), Error> {
        match self.method.mode {
            Mode::DryRun => self.profiler.check_plan(problem, contestant),
            _ => self.profiler.check(problem, contestant),
        }
    }

    /// The results at `point` of the kernels in a `field`, and then cuBLASLt's.
    pub fn records(&self, point: Point, field: &[Operation]) -> Vec<Record> {
        let problem = field[0].problem(&point);
        let record = |operation: &Operation, is_cublas| {
            let refusal = match &problem {
                Ok(_) if is_cublas => None,
                Ok(problem) => {
                    self.check(problem, operation.contestant(&point)).err().map(|it| it.to_string())
                }
                Err(error) => Some(error.to_string()),
            };
            let disposition = refusal.map_or(Disposition::NotRun, Disposition::Skipped);
            Record { point, operation: *operation, is_cublas, disposition, seconds: None }
        };
        let ours = field.iter().filter(|_| self.has_falchion).map(|it| record(it, false));
        let mut records = Vec::from_iter(ours.chain(self.trial.map(|_| record(&field[0], true))));
        if let Ok(problem) = problem
            && self.method.mode != Mode::DryRun
            && entrants(&mut records).next().is_some()
            && let Err(error) = self.measure(problem, &mut records)
        {
            for record in entrants(&mut records) {
                record.disposition = Disposition::Failed(error.to_string());
            }
        }
        records
    }

    /// Enters each in one contest, and times those that get in. An error concerns them all.
    fn measure(&self, problem: Problem, records: &mut [Record]) -> Result<(), Error> {
        let mut contest = self.profiler.contest(problem, self.options)?;
        for record in entrants(records) {
            if self.method.print_kernel_before_running {
                console::note(format_args!("running {}", record.name()));
            }
            let entered = match self.trial {
                Some(trial) if record.is_cublas => contest.enter_cublas(trial),
                _ => contest.enter(record.operation.contestant(&record.point)).map(drop),
            };
            let outside =
                contest.cublas_choice().filter(|it| record.is_cublas && it.fault.is_some());
            record.disposition = match (entered, outside) {
                (Ok(()), Some(choice)) => Disposition::PeerIncorrect(choice.to_string()),
                (Ok(()), None) if self.method.is_verified() => Disposition::Passed,
                (Ok(()), None) => Disposition::NotVerified,
                (Err(error @ Error::Wrong { .. }), _) => Disposition::Incorrect(error.to_string()),
                (Err(error @ Error::CublasLacks(_)), _) => {
                    Disposition::NotSupported(error.to_string())
                }
                (Err(error), _) => Disposition::Failed(error.to_string()),
            };
        }
        if !self.method.is_timed() || self.profiler.device().is_emulator() {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(self.method.sleep_duration.into()));
        if self.method.warmup_iterations > 0 {
            contest.time_calls(self.method.warmup_iterations as usize)?;
        }
        let (calls, duration) = self.method.timing();
        let times = contest.time_calls_for(calls, duration)?;
        entrants(records).zip(times).for_each(|(record, seconds)| record.seconds = Some(seconds));
        Ok(())
    }
}

/// The records that nothing has kept out of the contest.
fn entrants(records: &mut [Record]) -> impl Iterator<Item = &mut Record> {
    records.iter_mut().filter(|record| record.disposition.has_entered())
}
