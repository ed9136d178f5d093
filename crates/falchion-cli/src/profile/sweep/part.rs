//! The parts of a sweep: the one that the flags give, or one for each row of a test list.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use csv::{ReaderBuilder, StringRecord, Trim};
use falchion_profiler::{Error, Profiler};

use super::fixed::FixedKernel;
use super::method::Method;
use super::operation::Operation;
use super::point::Axes;
use super::runner::Runner;
use super::selection::Selection;

/// Some kernels, and the problems to run them on.
#[derive(clap::Args)]
#[group(skip)]
pub struct Part {
    #[command(flatten)]
    pub axes: Axes,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    pub fixed: FixedKernel,

    /// The line of the test list that it comes from.
    #[arg(skip)]
    line: Option<u64>,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Row {
    #[command(flatten)]
    part: Part,
}

impl Part {
    /// Reads a CSV whose first column names a kernel, and whose other columns are named after flags.
    pub fn read_list(path: &Path) -> Result<Vec<Self>> {
        let mut reader = ReaderBuilder::new().trim(Trim::All).from_path(path)?;
        let header = reader.headers()?.clone();
        let parts = reader.records().map(|record| Self::of_row(&header, &record?));
        let parts: Vec<Self> = parts.collect::<Result<_>>()?;
        ensure!(!parts.is_empty(), "no row follows the header");
        Ok(parts)
    }

    fn of_row(header: &StringRecord, record: &StringRecord) -> Result<Self> {
        let line = record.position().map_or(0, csv::Position::line);
        let cells = header.iter().zip(record).skip(1).filter(|(_, cell)| !cell.is_empty());
        let row = Row::try_parse_from(cells.map(|(flag, cell)| format!("--{flag}={cell}")));
        let Row { mut part } = row.map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            anyhow!("line {line}: {}", cause.trim_start_matches("error: "))
        })?;
        (part.selection.names.only, part.line) = (record.get(0).map(str::to_owned), Some(line));
        Ok(part)
    }

    /// The operations that match, gathered into those that [rival](Operation::rivals) each other.
    pub fn fields(&self, profiler: &Profiler, method: &Method) -> Result<Vec<Vec<Operation>>> {
        self.locate(|| {
            ensure!(
                !(self.selection.has_no_source() && self.axes.reads_c()),
                "--C=void leaves no C to read, so --beta must be 0"
            );
            let fields = self.selection.fields(profiler.handle())?;
            if method.is_timed() {
                self.fixed.check_timing(&fields.concat())?;
            }
            Ok(fields)
        })
    }

    /// Refuses a largest problem that is too large for any of these `operations`.
    pub fn check_largest(&self, operations: &[Operation], runner: &Runner) -> Result<()> {
        let largest = self.axes.largest();
        self.locate(|| {
            for operation in operations {
                let problem = operation.problem(&largest)?;
                if let Err(error @ Error::InvalidProblem(_)) =
                    runner.check(&problem, operation.contestant(&largest))
                {
                    return Err(error).with_context(|| format!("cannot run {problem}"));
                }
            }
            Ok(())
        })
    }

    /// Gives an error of `work` the line of the test list, if there is one.
    fn locate<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.line {
            Some(line) => work().with_context(|| format!("line {line} of --testlist-file")),
            None => work(),
        }
    }
}
