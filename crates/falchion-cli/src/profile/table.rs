//! The CSV that a run writes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::console::Console;
use crate::output_file;

/// Rows that are gathered in memory, and saved whole or not at all.
pub struct Table<'a> {
    /// `None` for standard output.
    path: Option<&'a Path>,
    appends: bool,
    header: Vec<String>,
    rows: csv::Writer<Vec<u8>>,
}

impl<'a> Table<'a> {
    /// Refuses now a `path` that it could not be saved to.
    pub fn new(path: Option<&'a Path>, appends: bool, header: Vec<String>) -> Result<Self> {
        ensure!(path.is_some() || !appends, "--append needs --output");
        let table = Self { path, appends, header, rows: csv::Writer::from_writer(Vec::new()) };
        path.map(output_file::check).transpose()?;
        if let Some(path) = path.filter(|path| appends && path.is_file()) {
            let lead = || table.lead(&fs::read_to_string(path)?);
            lead().with_context(|| format!("cannot --append to {}", path.display()))?;
        }
        Ok(table)
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) -> Result<()> {
        Ok(self.rows.write_record(cells)?)
    }

    pub fn save(mut self, console: &mut Console) -> Result<()> {
        self.rows.flush()?;
        let rows = str::from_utf8(self.rows.get_ref())?;
        let addition = |existing: &str| Ok(self.lead(existing)? + rows);
        let Some(path) = self.path else {
            console.line(format_args!("\nCSV Results:\n\n{}", addition("")?.trim_end()));
            return Ok(());
        };
        if self.appends {
            output_file::append(path, addition)?;
        } else {
            output_file::write(path, |file| Ok(file.write_all(addition("")?.as_bytes())?))?;
        }
        console.line(format_args!("saved: {}", path.display()));
        Ok(())
    }

    /// What goes between a file's `existing` text and the rows: the header if there is no text, and
    /// otherwise the end of its last line if that is missing.
    fn lead(&self, existing: &str) -> Result<String> {
        if existing.is_empty() {
            let mut header = csv::Writer::from_writer(Vec::new());
            header.write_record(&self.header)?;
            return Ok(String::from_utf8(header.into_inner()?)?);
        }
        let has = csv::Reader::from_reader(existing.as_bytes()).headers()?.clone();
        ensure!(has == self.header, "it has other columns or tags");
        Ok(if existing.ends_with('\n') { "" } else { "\n" }.to_owned())
    }
}

/// A user's text as a cell. An apostrophe keeps a spreadsheet from taking it for a formula.
pub fn text_cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
