//! Reports a failure as one line on standard error.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;

/// Reports a command that failed. A reader that stopped reading, as `head` does, is no failure.
pub fn report(error: anyhow::Error) -> ExitCode {
    // Only errors from standard output arrive with no context.
    let bare = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    if bare.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    print_line(&format!("error: {error:#}"));
    ExitCode::FAILURE
}

/// Reports a command line that could not be parsed, or prints the help that it asked for.
pub fn report_usage(error: clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let paragraphs = text.split("\n\n").map(str::trim);
    let cause: Vec<_> = paragraphs
        .take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more information"))
        .collect();
    print_line(&cause.join("; "));
    ExitCode::from(2)
}

fn print_line(text: &str) {
    let words = text.split(|c: char| c == ' ' || c.is_control()).filter(|word| !word.is_empty());
    // With standard error closed, the exit status is all that is left to report with.
    let _ = writeln!(io::stderr(), "{}", words.collect::<Vec<_>>().join(" "));
}
