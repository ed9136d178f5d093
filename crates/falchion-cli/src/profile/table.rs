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
        table.beginning()?;
        Ok(table)
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) -> Result<()> {
        Ok(self.rows.write_record(cells)?)
    }

    pub fn save(self, console: &mut Console) -> Result<()> {
        let text = self.beginning()? + &String::from_utf8(self.rows.into_inner()?)?;
        let Some(path) = self.path else {
            console.line(format_args!("\nCSV Results:\n\n{}", text.trim_end()));
            return Ok(());
        };
        output_file::write(path, |file| Ok(file.write_all(text.as_bytes())?))?;
        console.line(format_args!("saved: {}", path.display()));
        Ok(())
    }

    /// What comes before the rows: the header, or all of the file that they are appended to.
    fn beginning(&self) -> Result<String> {
        if let Some(path) = self.path.filter(|path| self.appends && path.is_file()) {
            let context = || format!("cannot --append to {}", path.display());
            let text = fs::read_to_string(path).with_context(context)?;
            if !text.is_empty() {
                let has = csv::Reader::from_reader(text.as_bytes()).headers()?.clone();
                ensure!(has == self.header, "{}: it has other columns or tags", context());
                return Ok(if text.ends_with('\n') { text } else { text + "\n" });
            }
        }
        let mut header = csv::Writer::from_writer(Vec::new());
        header.write_record(&self.header)?;
        Ok(String::from_utf8(header.into_inner()?)?)
    }
}

/// A user's text as a cell. An apostrophe keeps a spreadsheet from taking it for a formula.
pub fn text_cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
