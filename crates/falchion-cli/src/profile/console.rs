//! What is printed while the work goes on.

use std::fmt::Display;
use std::io::{self, Write};

/// Standard output, for a run that must reach its files even if nobody reads this.
pub struct Console<'a> {
    out: &'a mut dyn Write,
    outcome: io::Result<()>,
}

impl<'a> Console<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, outcome: Ok(()) }
    }

    /// Prints a line at once, so that a run that is stopped has shown all its results.
    pub fn line(&mut self, line: impl Display) {
        if self.outcome.is_ok() {
            self.outcome = writeln!(self.out, "{line}").and_then(|()| self.out.flush());
        }
    }

    /// The first failure to print.
    pub fn finish(self) -> io::Result<()> {
        self.outcome
    }
}

/// Says on standard error which problem is starting.
pub fn progress(number: usize, count: usize, problem: impl Display) {
    note(format_args!("[{number}/{count}] {problem}"));
}

/// Prints a line on standard error, if that is open.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
