//! The `falchion` program.

mod algebra;
mod failure;
mod gemm;
mod kernels;
mod layout;
mod names;
mod numbers;
mod output_file;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

/// CUTLASS for Rust.
#[derive(Parser)]
#[command(name = "falchion", version)]
enum Command {
    Gemm(gemm::Arguments),
    Kernels(kernels::Arguments),
    Layout(layout::Arguments),
    Algebra(algebra::Arguments),
}

fn main() -> ExitCode {
    match Command::try_parse() {
        Ok(command) => run(command).map_or_else(failure::report, |()| ExitCode::SUCCESS),
        Err(error) => failure::report_usage(error),
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout());
    match command {
        Command::Gemm(arguments) => gemm::run(&arguments, &mut out)?,
        Command::Kernels(arguments) => kernels::run(&arguments, &mut out)?,
        Command::Layout(arguments) => layout::run(&arguments, &mut out)?,
        Command::Algebra(arguments) => algebra::run(&arguments, &mut out)?,
    }
    Ok(out.flush()?)
}
