//! The `falchion` program.

mod algebra;
mod arrays;
mod conv;
mod factor;
mod failure;
mod gemm;
mod kernels;
mod layout;
mod names;
mod numbers;
mod output_file;
mod profile;
mod session;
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
    Conv(conv::Arguments),
    Profile(Box<profile::Arguments>),
    #[command(skip)]
    ProfileConv(Box<profile::conv::Arguments>),
    Kernels(kernels::Arguments),
    Layout(layout::Arguments),
    Algebra(algebra::Arguments),
}

impl Command {
    /// The profiler has other flags for a convolution, of which some have a GEMM's names.
    fn read() -> Result<Self, clap::Error> {
        let words = Vec::from_iter(std::env::args_os());
        match words.get(1).is_some_and(|it| it == "profile") && profile::conv::is_asked(&words) {
            true => Parser::try_parse_from(&words[1..]).map(Self::ProfileConv),
            false => Self::try_parse_from(words),
        }
    }

    /// The files that the command writes. If one is standard output, it has that to itself.
    fn outputs(&self) -> [Option<&Path>; 2] {
        match self {
            Self::Gemm(arguments) => [Some(&arguments.out), None],
            Self::Conv(arguments) => [Some(&arguments.out), None],
            Self::Profile(arguments) => arguments.outputs(),
            Self::ProfileConv(arguments) => [arguments.output.as_deref(), None],
            Self::Layout(arguments) => [arguments.svg.as_deref(), None],
            Self::Kernels(_) | Self::Algebra(_) => [None; 2],
        }
    }
}

fn main() -> ExitCode {
    match Command::read() {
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
        Command::Conv(arguments) => conv::run(&arguments, &mut out)?,
        Command::ProfileConv(arguments) => profile::conv::run(&arguments, &mut out)?,
        Command::Kernels(arguments) => kernels::run(&arguments, &mut out)?,
        Command::Layout(arguments) => layout::run(&arguments, &mut out)?,
        Command::Algebra(arguments) => algebra::run(&arguments, &mut out)?,
    }
    Ok(out.flush()?)
}
