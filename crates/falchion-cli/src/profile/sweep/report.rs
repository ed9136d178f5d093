//! What a sweep prints and saves.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::format::{self, Format, Tag, Version};
use super::junit;
use super::record::Record;
use super::switch::Switch;
use crate::output_file;
use crate::profile::console::Console;
use crate::profile::table::Table;

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: reporting")]
#[group(skip)]
pub struct Flags {
    /// Whether to add the rows to the file, which must have the same columns
    #[arg(long, default_value = "false", switch())]
    append: bool,

    /// Columns to put first, with the value that they have in every row
    #[arg(long, value_name = "COLUMN:VALUE,...", value_delimiter = ',', value_parser = format::tag)]
    tags: Vec<Tag>,

    /// Whether to print a line for each result
    #[arg(long, default_value = "true", switch())]
    verbose: bool,

    /// Whether a kernel gets a row for a problem that it cannot run
    #[arg(long, default_value = "false", switch())]
    report_not_run: bool,

    /// Whether to sort the rows by Flops/Byte, the lowest first
    #[arg(long, alias = "sort-results", default_value = "false", switch())]
    sort_results_flops_per_byte: bool,

    /// Whether to sort the rows by GFLOPs, the highest first
    #[arg(long, default_value = "false", switch())]
    sort_results_flops_per_sec: bool,

    /// Where to save the results as a JUnit report too
    #[arg(long, value_name = "FILE.xml")]
    pub junit_output: Option<PathBuf>,
}

/// The results so far, and where they go.
pub struct Report<'a> {
    flags: &'a Flags,
    format: Format<'a>,
    table: Table<'a>,
    records: Vec<Record>,
}

impl<'a> Report<'a> {
    /// Refuses now the files that it could not be saved to.
    pub fn new(flags: &'a Flags, output: Option<&'a Path>) -> Result<Self> {
        let version = match output.filter(|_| flags.append) {
            Some(path) => Version::to_append_to(path)
                .with_context(|| format!("cannot --append to {}", path.display()))?,
            None => Version::Two,
        };
        if let Some(path) = &flags.junit_output {
            let is_output = output.is_some_and(|output| output_file::is_same(path, output));
            ensure!(!is_output, "--junit-output would replace the CSV");
            output_file::check(path)?;
        }
        let format = Format { tags: &flags.tags, version };
        let table = Table::new(output, flags.append, format.header()?)?;
        Ok(Self { flags, format, table, records: Vec::new() })
    }

    /// How the rows differ from those of a new file.
    pub fn note(&self) -> Option<String> {
        let note =
            "the file's format is version 1, so the new rows count Bytes and Flops as its own do";
        (self.format.version == Version::One).then(|| note.to_owned())
    }

    pub fn push(&mut self, record: Record, console: &mut Console) {
        if record.is_skipped() && !self.flags.report_not_run {
            return;
        }
        if self.flags.verbose || record.is_failure() {
            console.line(&record);
        }
        self.records.push(record);
    }

    /// Saves every result, and then fails if any is wrong or missing.
    pub fn save(self, console: &mut Console) -> Result<()> {
        let Self { flags, format, mut table, mut records } = self;
        let mut failures = records.iter().filter(|record| record.is_failure());
        let failure = failures.next().map(|first| {
            let (count, all) = (1 + failures.count(), records.len());
            anyhow!("{count} of {all} results are wrong or missing; first, problem {first}")
        });
        if flags.sort_results_flops_per_byte {
            records.sort_by(|x, y| x.flops_per_byte().total_cmp(&y.flops_per_byte()));
        }
        if flags.sort_results_flops_per_sec {
            records.sort_by(|x, y| y.gigaflops().total_cmp(&x.gigaflops()));
        }
        records.iter().try_for_each(|record| table.push(format.row(record)))?;
        table.save(console)?;
        if let Some(path) = &flags.junit_output {
            output_file::write(path, |file| Ok(junit::write(&records, file)?))?;
            console.line(format_args!("saved: {}", path.display()));
        }
        failure.map_or(Ok(()), Err)
    }
}
