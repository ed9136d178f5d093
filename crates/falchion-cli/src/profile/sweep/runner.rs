//! Running the operations that rival each other on one problem.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use falchion_profiler::{Error, Options, Problem, Profiler};

use super::columns::{Disposition, Record};
use super::flags::{Mode, Run};
use super::operation::Operation;
use super::point::Point;

/// What is the same for every problem.
pub struct Runner<'a> {
    pub profiler: &'a Profiler,
    pub run: &'a Run,
    pub options: Options,
    pub has_falchion: bool,
    /// `None` leaves cuBLASLt out.
    pub trial: Option<Duration>,
}

impl Runner<'_> {
    /// The results of those in a `field` that can run at `point`, and then cuBLASLt's. If there are
    /// none, it gives a reason.
    pub fn records(&self, point: Point, field: &[Operation]) -> Result<Vec<Record>> {
        let (problem, mut refusal) = (field[0].problem(&point)?, None);
        let record = |operation: &Operation, is_cublas| Record {
            point,
            operation: *operation,
            is_cublas,
            disposition: Disposition::NotRun,
            seconds: None,
        };
        let mut records = Vec::new();
        for operation in field.iter().filter(|_| self.has_falchion) {
            match self.profiler.check(&problem, operation.contestant(&point)) {
                Ok(()) => records.push(record(operation, false)),
                Err(error) => refusal = Some(error),
            }
        }
        records.extend(self.trial.map(|_| record(&field[0], true)));
        if let (true, Some(refusal)) = (records.is_empty(), refusal) {
            return Err(refusal.into());
        }
        if self.run.mode != Mode::DryRun
            && let Err(error) = self.measure(problem, &mut records)
        {
            for record in records.iter_mut().filter(|record| record.disposition.has_entered()) {
                record.disposition = Disposition::Failed(error.to_string());
            }
        }
        Ok(records)
    }

    /// Enters each in one contest, and times those that get in. An error concerns them all.
    fn measure(&self, problem: Problem, records: &mut [Record]) -> Result<(), Error> {
        let mut contest = self.profiler.contest(problem, self.options)?;
        for record in records.iter_mut() {
            let entered = match self.trial {
                Some(trial) if record.is_cublas => contest.enter_cublas(trial),
                _ => contest.enter(record.operation.contestant(&record.point)).map(drop),
            };
            let fault = contest.cublas_choice().and_then(|it| it.fault.map(|_| it.to_string()));
            record.disposition = match entered {
                Ok(()) if record.is_cublas && fault.is_some() => {
                    Disposition::PeerIncorrect(fault.unwrap_or_default())
                }
                Ok(()) if self.run.is_verified() => Disposition::Passed,
                Ok(()) => Disposition::NotVerified,
                Err(error @ Error::Wrong { .. }) => Disposition::Incorrect(error.to_string()),
                Err(error @ Error::CublasLacks(_)) => Disposition::NotSupported(error.to_string()),
                Err(error) => Disposition::Failed(error.to_string()),
            };
        }
        if !self.run.is_timed() || self.profiler.device().is_emulator() {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(self.run.sleep_duration.into()));
        if self.run.warmup_iterations > 0 {
            contest.time_calls(self.run.warmup_iterations as usize)?;
        }
        let times = contest.time_calls(self.run.profiling_iterations as usize)?;
        let entrants = records.iter_mut().filter(|record| record.disposition.has_entered());
        entrants.zip(times).for_each(|(record, seconds)| record.seconds = Some(seconds));
        Ok(())
    }
}
