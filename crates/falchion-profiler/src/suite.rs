//! A table of problems, read from CSV.

use std::fmt::{self, Display};
use std::str::FromStr;

use csv::{ReaderBuilder, StringRecord, Trim};
use falchion::gemm::{MAX_BATCHES, MAX_EXTENT};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};

use crate::error::{Error, Result};
use crate::problem::{EPILOGUES, Problem, input_types};

pub(crate) const COLUMNS: [&str; 8] =
    ["group", "type", "layout", "m", "n", "k", "batch", "epilogue"];
const DELIMITERS: [u8; 3] = *b",;\t";
const MOST_ROWS: usize = 10_000;
const MOST_COLUMNS: usize = 256;

const LAYOUTS: [(&str, [Matrix; 2]); 4] = [
    ("TN", [RowMajor, ColumnMajor]),
    ("TT", [RowMajor, RowMajor]),
    ("NN", [ColumnMajor, ColumnMajor]),
    ("NT", [ColumnMajor, RowMajor]),
];

/// A table of problems, read from CSV.
///
/// The columns `group`, `type`, `layout`, `m`, `n`, `k`, `batch` and `epilogue` may come in any order
/// among others. Cells are separated by commas, semicolons or tabs. Case, spaces round a cell, blank
/// rows and titles above the header do not count. If there is a column `version`, it must hold 1.
///
/// ```
/// use falchion_profiler::Suite;
///
/// let suite: Suite = "group,type,layout,m,n,k,batch,epilogue\n\
///                     decode,bf16,TN,16,4096,1024,1,none".parse()?;
/// assert_eq!(suite.rows[0].to_string(), "decode/bf16-TN-16x4096x1024");
/// # Ok::<(), falchion_profiler::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suite {
    /// The header, as it was written. It has at most 256 columns.
    pub columns: Vec<String>,
    /// The rows, of which there are from 1 to 10,000.
    pub rows: Vec<Row>,
}

/// One problem of a suite. It prints as its group, a slash and its problem.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The group whose mean the row counts towards, in lower case.
    pub group: String,
    /// What the row asks for.
    pub problem: Problem,
    /// A cell for each column, as it was written.
    pub cells: Vec<String>,
}

impl Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.group, self.problem)
    }
}

impl FromStr for Suite {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Only a quote that is never closed can swallow this last, blank row.
        let text = &format!("{text}\n ");
        let (delimiter, index, mut header) = find_header(text)?;
        header.truncate(width(&header));
        let header = Line { text, header: &header, record: &header };
        header.check_as_header()?;

        let mut rows = Vec::new();
        let mut records = records(text, delimiter).skip(index + 1).peekable();
        while let Some(record) = records.next() {
            let line = Line { record: &record, ..header };
            match width(&record) {
                0 => {}
                _ if records.peek().is_none() => return Err(line.error("a quote is never closed")),
                _ if rows.len() == MOST_ROWS => {
                    return Err(line.error(format_args!("the limit is {MOST_ROWS} rows")));
                }
                _ => rows.push(line.row()?),
            }
        }
        if rows.is_empty() {
            return Err(header.error("no row follows the header"));
        }
        Ok(Self { columns: header.cells(), rows })
    }
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Rows of any length that are read from text give no error.
    reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok)
}

/// The delimiter and the first record that name the most columns, and that record's index.
fn find_header(text: &str) -> Result<(u8, usize, StringRecord)> {
    let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
        let records = records(text, delimiter).take(MOST_ROWS).enumerate();
        records.map(move |(index, record)| (delimiter, index, record))
    });
    let best = candidates.min_by_key(|(.., record)| missing_columns(record).len());
    best.filter(|(.., record)| missing_columns(record).len() < COLUMNS.len() - 1).ok_or_else(|| {
        Error::InvalidSuite(format!("line 1: expected the header {}", COLUMNS.join(",")))
    })
}

fn missing_columns(header: &StringRecord) -> Vec<&'static str> {
    COLUMNS.into_iter().filter(|name| places(header, name).next().is_none()).collect()
}

fn places(header: &StringRecord, name: &str) -> impl Iterator<Item = usize> {
    (0..header.len()).filter(move |&place| unquoted(&header[place]).eq_ignore_ascii_case(name))
}

/// A space before an opening quote leaves the quotes in the cell.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, str::trim)
}

/// The cells up to the last that is not empty.
fn width(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count()
}

/// A record, with all that it takes to read it and to say where it is.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    header: &'a StringRecord,
    record: &'a StringRecord,
}

impl Line<'_> {
    fn check_as_header(self) -> Result<()> {
        if let missing @ [_, ..] = &missing_columns(self.header)[..] {
            return Err(self.error(format_args!("the header lacks {}", missing.join(", "))));
        }
        if self.header.len() > MOST_COLUMNS {
            let limit = format_args!("the limit is {MOST_COLUMNS} columns");
            return Err(self.error_in(self.header.len(), limit));
        }
        let mut names = COLUMNS.into_iter().chain(["version"]);
        match names.find(|name| places(self.header, name).count() > 1) {
            Some(name) => Err(self.error_in(name, "the header has it twice")),
            None => Ok(()),
        }
    }

    fn row(self) -> Result<Row> {
        let (cells, columns) = (width(self.record), self.header.len());
        if cells > columns {
            return Err(self.error_in(cells, format_args!("the header has {columns} columns")));
        }
        if !matches!(self.cell("version"), "" | "1") {
            return Err(self.unexpected("version", "1, the only version of the format known here"));
        }
        let group = self.cell("group");
        if group.is_empty() || group.contains(char::is_control) {
            return Err(self.unexpected("group", "a name on one line"));
        }
        let types = Vec::from_iter(input_types().map(|element| (element.name(), element)));
        let element = self.one_of("type", &types)?;
        let [a, b] = self.one_of("layout", &LAYOUTS)?;
        let [m, n, k] = ["m", "n", "k"].map(|column| self.number(column, MAX_EXTENT));
        let plain = Problem::new(element, [m?, n?, k?]);
        let problem = Problem {
            orders: [a, b, RowMajor],
            batches: self.number("batch", MAX_BATCHES)?,
            epilogue: self.one_of("epilogue", &EPILOGUES)?,
            ..plain
        };
        problem.check().map_err(|error| self.error(error))?;
        Ok(Row { group: group.to_lowercase(), problem, cells: self.cells() })
    }

    fn cells(self) -> Vec<String> {
        let cell = |place| self.record.get(place).unwrap_or_default().to_owned();
        (0..self.header.len()).map(cell).collect()
    }

    fn cell(&self, column: &str) -> &str {
        let cell = places(self.header, column).next().and_then(|place| self.record.get(place));
        unquoted(cell.unwrap_or_default())
    }

    fn one_of<T: Copy>(self, column: &str, known: &[(&str, T)]) -> Result<T> {
        let found = known.iter().find(|(name, _)| name.eq_ignore_ascii_case(self.cell(column)));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names = Vec::from_iter(known.iter().map(|(name, _)| *name));
            self.unexpected(column, format_args!("one of {}", names.join(", ")))
        })
    }

    /// Spreadsheets may write 500 as `500.0`, `500,00` or `5E+02`. But `500.000` could be thousands.
    fn number(self, column: &str, most: usize) -> Result<usize> {
        let text = self.cell(column).replace(',', ".");
        let is_ambiguous = text.split_once('.').is_some_and(|(_, rest)| {
            rest.len() == 3 && rest.bytes().all(|byte| byte.is_ascii_digit())
        });
        let is_valid = |number: &f64| number.fract() == 0.0 && (1.0..=most as f64).contains(number);
        let number = text.parse().ok().filter(is_valid).filter(|_| !is_ambiguous);
        number.map(|number| number as usize).ok_or_else(|| {
            let expected = format!("a whole number from 1 to {most}, with no mark for thousands");
            self.unexpected(column, expected)
        })
    }

    fn unexpected(self, column: &str, expected: impl Display) -> Error {
        self.error_in(column, format_args!("expected {expected}, found {:?}", self.cell(column)))
    }

    fn error_in(self, column: impl Display, cause: impl Display) -> Error {
        Error::InvalidSuite(format!("line {}, column {column}: {cause}", self.number_in_file()))
    }

    fn error(self, cause: impl Display) -> Error {
        Error::InvalidSuite(format!("line {}: {cause}", self.number_in_file()))
    }

    /// A record's position lies before the line ends that the reader skipped to reach it.
    fn number_in_file(self) -> usize {
        let position = self.record.position().map_or(0, |position| position.byte() as usize);
        let rest = self.text[position..].trim_start_matches(['\u{feff}', '\r', '\n']);
        let before = &self.text[..self.text.len() - rest.len()];
        1 + before.replace("\r\n", "\n").matches(['\r', '\n']).count()
    }
}
