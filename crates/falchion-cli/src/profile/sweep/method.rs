//! How a sweep fills, verifies and times.

use std::num::NonZero;
use std::time::Duration;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use clap::value_parser;
use falchion_profiler::{Options, Rotation, Verification};
use falchion_reference::fill::Pattern;

use super::distribution;
use super::fixed::FixedMethod;
use super::switch::Switch;

const MOST_CALLS: i64 = 10_000_000;
const HOUR_IN_MS: i64 = 3_600_000;

/// The sets of inputs take this many times the capacity that `--llc-capacity` gives.
const CACHE_MULTIPLE: u64 = 3;

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: running")]
#[group(skip)]
pub struct Method {
    /// What to do with each kernel that can run a problem
    #[arg(long, default_value = "profile", ignore_case = true)]
    pub mode: Mode,

    /// The inputs: uniform,min:A,max:B or gaussian,mean:A,stddev:B or sequential,start:A,delta:B or
    /// identity. With scale:S, random values keep S fraction bits
    #[arg(long, default_value = "uniform,min:-4,max:4,scale:0", value_parser = distribution::parse)]
    dist: Pattern,

    /// Whether to time the kernels, on a GPU
    #[arg(long, default_value = "true", switch())]
    profiling_enabled: bool,

    /// The least calls of each kernel before it is timed
    #[arg(long, value_name = "N", default_value = "10", value_parser = value_parser!(u32).range(..=MOST_CALLS))]
    pub warmup_iterations: u32,

    /// The least calls of each kernel to time, or 0 to time for --profiling-duration [default: 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MOST_CALLS))]
    profiling_iterations: Option<u32>,

    /// The least milliseconds to time each kernel for, in place of a number of calls [default: 10]
    #[arg(long, value_name = "MS", value_parser = value_parser!(u32).range(..=HOUR_IN_MS))]
    profiling_duration: Option<u32>,

    /// The least calls of each kernel when timing for a duration [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MOST_CALLS))]
    min_iterations: Option<u32>,

    /// The milliseconds to rest before each warm-up
    #[arg(long, value_name = "MS", default_value = "50", value_parser = value_parser!(u32).range(..=HOUR_IN_MS))]
    pub sleep_duration: u32,

    /// The sets of matrices that timed calls rotate through. 0 takes enough to miss L2
    #[arg(long, value_name = "N", default_value = "0", value_parser = RangedU64ValueParser::<usize>::new().range(..=1 << 15))]
    workspace_count: usize,

    /// Rotate through three times this much input. 0 keeps one set [default: 200 MB of input]
    #[arg(long, value_name = "KiB", value_parser = value_parser!(u64).range(..=1 << 20))]
    llc_capacity: Option<u64>,

    /// Which of cuBLASLt's heuristic choices to run
    #[arg(long, value_name = "MODE", default_value = "best", ignore_case = true)]
    library_algo_mode: AlgorithmMode,

    /// Whether to check every element of every batch against a product in f64
    #[arg(long, default_value = "true", switch())]
    verification_enabled: bool,

    /// Where that product is made [default: on a GPU, and for the emulator on the host]
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    verification_providers: Vec<Verifier>,

    /// Whether to name each kernel on standard error before its first launch
    #[arg(long, default_value = "false", switch())]
    pub print_kernel_before_running: bool,

    #[command(flatten)]
    fixed: FixedMethod,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Mode {
    /// Verify it and time it
    Profile,
    /// List it with the problem
    #[value(aliases = ["dry", "dry run"])]
    DryRun,
    /// List it once
    Enumerate,
    /// Launch it once, with no check and no timing
    Trace,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum AlgorithmMode {
    /// The first
    Default,
    /// The fastest of the first eight
    Best,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Verifier {
    #[value(alias = "reference_host")]
    Host,
    #[value(alias = "reference_device")]
    Device,
    /// A library of NVIDIA's, for which the product in f64 stands in.
    #[value(name = "cublas", alias = "cudnn", hide = true)]
    Library,
    #[value(hide = true)]
    None,
}

impl Method {
    /// Refuses the flags that ask for another method.
    pub fn options(&self) -> Result<Options> {
        self.fixed.check(self.is_timed())?;
        let names = |verifier| self.verification_providers.contains(&verifier);
        let verification = match (names(Verifier::Host), names(Verifier::Device)) {
            _ if !self.is_verified() => Verification::Off,
            (true, false) => Verification::OnHost,
            (false, true) => Verification::OnDevice,
            _ => Verification::Fastest,
        };
        let mut options = Options::default().pattern(self.dist).verification(verification);
        if self.library_algo_mode == AlgorithmMode::Default {
            options = options.cublas_choices(NonZero::<usize>::MIN);
        }
        let is_exact = self.fixed.epsilon.is_some();
        Ok(options.exact(is_exact).timed(self.is_timed()).rotation(self.rotation()))
    }

    pub fn is_verified(&self) -> bool {
        self.mode == Mode::Profile
            && self.verification_enabled
            && self.verification_providers != [Verifier::None]
    }

    pub fn is_timed(&self) -> bool {
        self.mode == Mode::Profile && self.profiling_enabled
    }

    /// The least calls of each kernel to time, and the least that they take together.
    pub fn timing(&self) -> (usize, Duration) {
        let least = self.min_iterations.unwrap_or(10);
        let (calls, milliseconds) = match (self.profiling_iterations, self.profiling_duration) {
            (None, None) => (least.max(100), 0),
            (None | Some(0), duration) => (least, duration.unwrap_or(10)),
            (Some(calls), _) => (calls, 0),
        };
        (calls as usize, Duration::from_millis(milliseconds.into()))
    }

    /// How the run differs from what was typed.
    pub fn notes(&self) -> Vec<String> {
        let has_duration = self.profiling_duration.or(self.min_iterations).is_some();
        let notes = [
            (
                self.is_verified() && self.verification_providers.contains(&Verifier::Library),
                "results are checked against a product in f64, and not against cuBLAS's or cuDNN's",
            ),
            (
                has_duration && self.profiling_iterations.is_some_and(|calls| calls > 0),
                "--profiling-iterations overrides --profiling-duration and --min-iterations",
            ),
            (
                self.workspace_count > 0 && self.llc_capacity.is_some(),
                "--workspace-count overrides --llc-capacity",
            ),
        ];
        let notes = notes.into_iter().filter(|(applies, _)| *applies);
        notes.map(|(_, note)| note.to_owned()).chain(self.fixed.note()).collect()
    }

    fn rotation(&self) -> Rotation {
        match (NonZero::new(self.workspace_count), self.llc_capacity) {
            (Some(sets), _) => Rotation::Sets(sets),
            (None, Some(kibibytes)) => Rotation::Bytes(CACHE_MULTIPLE * (kibibytes << 10)),
            (None, None) => Rotation::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        method: Method,
    }

    fn method(flags: &str) -> Method {
        Command::parse_from(["profile"].into_iter().chain(flags.split_whitespace())).method
    }

    #[test]
    fn a_duration_is_timed_unless_a_number_of_calls_is_given() {
        for (flags, calls, milliseconds) in [
            ("", 100, 0),
            ("--min-iterations=500", 500, 0),
            ("--profiling-iterations=0", 10, 10),
            ("--profiling-duration=70", 10, 70),
            ("--profiling-iterations=0 --profiling-duration=70 --min-iterations=3", 3, 70),
            ("--profiling-iterations=5 --profiling-duration=70", 5, 0),
        ] {
            let method = method(flags);
            assert_eq!(method.timing(), (calls, Duration::from_millis(milliseconds)), "{flags}");
            assert_eq!(method.notes().len(), usize::from(calls == 5), "{flags}");
        }
    }

    #[test]
    fn the_rotation_is_a_count_or_a_multiple_of_the_cache() {
        let flags = ["", "--llc-capacity=0", "--llc-capacity=2", "--workspace-count=1"];
        let one = Rotation::Sets(NonZero::<usize>::MIN);
        let expected = [Rotation::default(), Rotation::Bytes(0), Rotation::Bytes(6144), one];
        assert_eq!(flags.map(|flags| method(flags).rotation()), expected);
    }
}
