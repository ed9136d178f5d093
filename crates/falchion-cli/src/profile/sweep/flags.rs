//! The flags that `cutlass_profiler` has.

use anyhow::{Result, bail, ensure};
use clap::ArgAction;
use clap::builder::BoolishValueParser;
use falchion_profiler::{Options, Verification};
use falchion_reference::fill::Pattern;

use super::columns::{self, Tag};
use super::distribution;
use super::point::Axes;
use super::selection::Selection;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    pub axes: Axes,

    #[command(flatten)]
    pub selection: Selection,

    #[command(flatten)]
    pub run: Run,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: running and reporting")]
pub struct Run {
    /// What to do with each kernel that can run a problem
    #[arg(long, default_value = "profile")]
    pub mode: Mode,

    /// The inputs: uniform,min:A,max:B or gaussian,mean:A,stddev:B or sequential,start:A,delta:B or
    /// identity. With scale:S, random values keep S fraction bits
    #[arg(long, default_value = "uniform,min:-4,max:4,scale:0", value_parser = distribution::parse)]
    dist: Pattern,

    /// Whether to time the kernels, on a GPU
    #[arg(long, value_name = "BOOL", default_value = "true", switch())]
    profiling_enabled: bool,

    /// The least calls of each kernel before it is timed
    #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u32).range(..=10_000_000))]
    pub warmup_iterations: u32,

    /// The least calls of each kernel to time
    #[arg(long, value_name = "N", default_value = "100", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    pub profiling_iterations: u32,

    /// The milliseconds to rest before each warm-up
    #[arg(long, value_name = "MS", default_value = "50")]
    pub sleep_duration: u16,

    /// Whether to check every element of every batch against a product in f64
    #[arg(long, value_name = "BOOL", default_value = "true", switch())]
    verification_enabled: bool,

    /// Where that product is made [default: on a GPU, and for the emulator on the host]
    #[arg(long, value_name = "WHERE", ignore_case = true)]
    verification_providers: Option<Verifier>,

    /// With 0, allow no error but the last rounding [default: a bound for each element]
    #[arg(long, value_name = "0")]
    epsilon: Option<f64>,

    /// Whether to add the rows to the file, which must have the same columns
    #[arg(long, value_name = "BOOL", default_value = "false", switch())]
    pub append: bool,

    /// Columns to put first, with the value that they have in every row
    #[arg(long, value_name = "COLUMN:VALUE,...", value_delimiter = ',', value_parser = columns::tag)]
    pub tags: Vec<Tag>,

    /// Whether to print a line for each result
    #[arg(long, value_name = "BOOL", default_value = "true", switch())]
    pub verbose: bool,

    #[arg(long, hide = true)]
    nonzero_floor: Option<String>,

    #[arg(long, hide = true, value_parser = ["never"])]
    save_workspace: Option<String>,

    #[arg(long, hide = true, value_parser = ["true"])]
    initialization_enabled: Option<String>,

    #[arg(long, hide = true, value_parser = ["host"])]
    initialization_provider: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Mode {
    /// Verify it and time it
    Profile,
    /// List it with the problem
    DryRun,
    /// List it once
    Enumerate,
    /// Launch it once, with no check and no timing
    Trace,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Verifier {
    Host,
    Device,
}

trait Switch {
    /// Takes `--flag=false`, `--flag=true`, and `--flag` for true.
    fn switch(self) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self) -> Self {
        let flag = self.action(ArgAction::Set).value_parser(BoolishValueParser::new());
        flag.num_args(0..=1).default_missing_value("true").hide_possible_values(true)
    }
}

impl Run {
    /// Refuses the flags that ask for another rule of comparison.
    pub fn options(&self) -> Result<Options> {
        let cause = "each element has a bound of its own, or with --epsilon=0 must be exact";
        ensure!(self.nonzero_floor.is_none(), "cannot honour --nonzero-floor: {cause}");
        if let Some(epsilon) = self.epsilon.filter(|&epsilon| epsilon != 0.0) {
            bail!("cannot honour --epsilon={epsilon}: {cause}");
        }
        let verification = match self.verification_providers {
            _ if !self.is_verified() => Verification::Off,
            Some(Verifier::Host) => Verification::OnHost,
            Some(Verifier::Device) => Verification::OnDevice,
            None => Verification::Fastest,
        };
        let options = Options::default().pattern(self.dist).verification(verification);
        Ok(options.exact(self.epsilon.is_some()).timed(self.is_timed()))
    }

    pub fn is_verified(&self) -> bool {
        self.mode == Mode::Profile && self.verification_enabled
    }

    pub fn is_timed(&self) -> bool {
        self.mode == Mode::Profile && self.profiling_enabled
    }
}
