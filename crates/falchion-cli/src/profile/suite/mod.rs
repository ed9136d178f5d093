//! A suite: Falchion's own choice beside cuBLASLt's best, on each row of a file.

mod outcome;
mod plot;
mod summary;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use falchion_profiler::{Options, Row, Suite};

use self::outcome::{COLUMNS, Method, Outcome};
use super::Arguments;
use super::console::{self, Console};
use super::table::{Table, text_cell};
use crate::output_file;

const MOST_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Suite")]
#[group(skip)]
pub struct Flags {
    /// Run the rows of this file, with the columns group, type, layout, m, n, k, batch and epilogue
    #[arg(long, value_name = "FILE.csv", group = "problems")]
    suite: Option<PathBuf>,

    /// Run 120 problems that this seed draws over every type, order, epilogue and size
    #[arg(long, value_name = "SEED", group = "problems")]
    draw: Option<u64>,

    /// Put a foreign kernel between calls, as a model does, and take its time off
    #[arg(long, requires = "problems")]
    apart: bool,

    /// Only the rows whose name, such as decode/bf16-TN-16x4096x4096, holds one of these texts
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "problems")]
    rows: Vec<String>,

    /// How long the two sides take turns on each row
    #[arg(long, value_name = "S", default_value = "4", value_parser = super::seconds, requires = "problems")]
    seconds: Duration,

    /// Where to save a chart of the ratios
    #[arg(long, value_name = "FILE.svg", requires = "problems")]
    pub plot: Option<PathBuf>,
}

impl Flags {
    /// Whether the command names a suite or draws one.
    pub fn has_problems(&self) -> bool {
        self.suite.is_some() || self.draw.is_some()
    }

    fn problems(&self) -> Result<Suite> {
        match &self.suite {
            Some(path) => read(path).with_context(|| format!("cannot read {}", path.display())),
            None => self.draw.map(Suite::draw).context("a suite needs --suite or --draw"),
        }
    }
}

/// A row that fails is reported as such, and fails the command once all the others are saved.
pub fn run(arguments: &Arguments, console: &mut Console) -> Result<()> {
    let Arguments { suite: flags, output, .. } = arguments;
    ensure!(arguments.has_falchion(), "a suite cannot honour --providers without falchion");
    let suite = flags.problems()?;
    let rows = select(&suite.rows, &flags.rows)?;
    check_destinations(flags.suite.as_deref(), output.as_deref(), flags.plot.as_deref())?;

    let kept = kept_columns(&suite.columns);
    let names = kept.iter().map(|(_, name)| text_cell(name));
    let header = names.chain(COLUMNS.map(str::to_owned)).collect();
    let mut table = Table::new(output.as_deref(), false, header)?;

    let (profiler, mut device) = arguments.open_device()?;
    let cublas = arguments.cublas(&profiler, !profiler.device().is_emulator())?;
    device.extend(cublas.iter().map(|version| format!(", beside cuBLASLt {version}")));
    device.extend(flags.apart.then_some(", with calls apart"));
    let method = Method {
        options: Options::default().seed(arguments.seed).apart(flags.apart),
        trial: cublas.map(|_| arguments.trial_seconds),
        timing: flags.seconds,
    };
    let mut outcomes = Vec::new();
    for (number, &row) in (1..).zip(&rows) {
        console::progress(number, rows.len(), row);
        let outcome = Outcome::measure(row, &profiler, method);
        console.line(&outcome);
        let repeated = kept.iter().map(|&(place, _)| text_cell(&row.cells[place]));
        table.push(repeated.chain(outcome.cells()))?;
        outcomes.push(outcome);
    }

    console.line(format_args!("\ndevice: {device}"));
    summary::lines(&outcomes).into_iter().for_each(|line| console.line(line));
    table.save(console)?;
    if let Some(path) = &flags.plot {
        output_file::write(path, |file| Ok(plot::draw(&outcomes, &device, file)?))?;
        console.line(format_args!("saved: {}", path.display()));
    }
    let mut failures = outcomes.iter().filter_map(|it| Some((it.row, it.failure.as_ref()?)));
    let Some((row, first)) = failures.next() else { return Ok(()) };
    bail!("{} of {} rows failed; first, {row}: {first}", 1 + failures.count(), rows.len())
}

/// The places of the suite's `columns` that the report repeats, and their names there.
///
/// A report is a suite too, whose old results give way to the new. In any other suite, a column with
/// the name of a result is the user's own.
fn kept_columns(columns: &[String]) -> Vec<(usize, String)> {
    let has = |result: &&str| columns.iter().any(|name| name.eq_ignore_ascii_case(result));
    // Older reports lack the last column.
    let is_report = COLUMNS[..COLUMNS.len() - 1].iter().all(has);
    let kept = |name: &String| match COLUMNS.iter().any(|result| name.eq_ignore_ascii_case(result))
    {
        true => (!is_report).then(|| format!("suite_{name}")),
        false => Some(name.clone()),
    };
    columns.iter().enumerate().filter_map(|(place, name)| Some((place, kept(name)?))).collect()
}

fn read(path: &Path) -> Result<Suite> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "the limit is {} MiB", MOST_BYTES >> 20);
    Ok(str::from_utf8(&bytes).context("it must be saved as CSV in UTF-8")?.parse()?)
}

/// A text that selects nothing is a mistake, even among others that do.
fn select<'a>(rows: &'a [Row], texts: &[String]) -> Result<Vec<&'a Row>> {
    let holds =
        |row: &Row, text: &str| row.to_string().to_lowercase().contains(&text.to_lowercase());
    for text in texts {
        let is_found = rows.iter().any(|row| holds(row, text));
        ensure!(is_found, "--rows {text:?} is in no row's name, of which the first is {}", rows[0]);
    }
    let is_selected = |row: &&Row| texts.is_empty() || texts.iter().any(|text| holds(row, text));
    Ok(rows.iter().filter(is_selected).collect())
}

fn check_destinations(
    suite: Option<&Path>,
    output: Option<&Path>,
    plot: Option<&Path>,
) -> Result<()> {
    let are_same = |first: Option<&Path>, second: Option<&Path>| {
        first.zip(second).is_some_and(|(first, second)| output_file::is_same(first, second))
    };
    ensure!(!are_same(output, suite), "--output would replace the suite");
    ensure!(!are_same(plot, suite), "--plot would replace the suite");
    ensure!(!are_same(plot, output), "--plot would replace the report");
    plot.map_or(Ok(()), output_file::check)
}
