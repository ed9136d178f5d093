//! The `falchion` program.

mod algebra;
mod factor;
mod failure;
mod gemm;
mod kernels;
mod layout;
mod names;
mod numbers;
mod output_file;
mod profile;
#[cfg(test)]
mod tests;
mod xml;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// CUTLASS for Rust.
#[derive(Parser)]
#[command(name = "falchion", version)]
enum Command {
    Gemm(gemm::Arguments),
    Profile(Box<profile::Arguments>),
    Kernels(kernels::Arguments),
    Layout(layout::Arguments),
    Algebra(algebra::Arguments),
}

impl Command {
    /// The files that the command writes. If one is standard output, it has that to itself.
    fn outputs(&self) -> [Option<&Path>; 2] {
        match self {
            Self::Gemm(arguments) => [Some(&arguments.out), None],
            Self::Profile(arguments) => arguments.outputs(),
            Self::Layout(arguments) => [arguments.svg.as_deref(), None],
            Self::Kernels(_) | Self::Algebra(_) => [None; 2],
        }
    }
}

fn main() -> ExitCode {
    match Command::try_parse() {
        Ok(command) => run(command).map_or_else(failure::report, |()| ExitCode::SUCCESS),
        Err(error) => failure::report_usage(error),
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let is_taken = command.outputs().into_iter().flatten().any(output_file::is_standard_output);
    let console: Box<dyn Write> =
        if is_taken { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
    let mut out = BufWriter::new(console);
    match command {
        Command::Gemm(arguments) => gemm::run(&arguments, &mut out)?,
        Command::Profile(arguments) => profile::run(&arguments, &mut out)?,
        Command::Kernels(arguments) => kernels::run(&arguments, &mut out)?,
        Command::Layout(arguments) => layout::run(&arguments, &mut out)?,
        Command::Algebra(arguments) => algebra::run(&arguments, &mut out)?,
    }
    Ok(out.flush()?)
}
