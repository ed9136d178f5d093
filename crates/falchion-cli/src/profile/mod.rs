//! `falchion profile`.

mod console;
pub mod conv;
mod device;
mod experts;
mod suite;
mod sweep;
mod table;
mod weights;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use falchion_profiler::Profiler;

use self::console::Console;
use self::device::DeviceChoice;

/// Verify and time kernels over a sweep of problems, or a suite of problems beside cuBLASLt
#[derive(clap::Args)]
#[command(version, mut_args = conflicts, after_help = "Numbers take lists and inclusive ranges, \
    such as 1,16,128:512:128, and every combination is run.\n\n\
    Examples:\n  \
    falchion profile --kernels=sm90_bf16_bf16_tn --m=128:512:128 --n=256 --k=256 --output=sweep.csv\n  \
    falchion profile --weights=int4_g128,q4_k --m=1,16,64 --n=4096 --k=4096\n  \
    falchion profile --weights=bf16,mxfp4 --experts=32 --top-k=4 --m=16 --n=2880 --k=2880\n  \
    falchion profile --operation=conv2d --help\n  \
    falchion profile --draw 7 --apart --output report.csv\n  \
    falchion profile --suite benches/suite.csv --output report.csv --plot report.svg")]
pub struct Arguments {
    /// Where to save the CSV [default: after the text on standard output]
    #[arg(long, value_name = "FILE.csv")]
    output: Option<PathBuf>,

    /// Who to verify and time [default: falchion, and for a suite on a GPU both]
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    providers: Vec<Provider>,

    /// How long cuBLASLt's choices take turns on each problem, to find the best
    #[arg(long, value_name = "S", default_value = "3", value_parser = seconds)]
    trial_seconds: Duration,

    /// Seeds the random inputs
    #[arg(long, default_value = "2019")]
    seed: u64,

    /// A GPU's number, cuda for the first, emulator, or auto for the first GPU if it is usable
    #[arg(long, alias = "devices", default_value = "auto")]
    device: DeviceChoice,

    /// Use no kernel that needs more than this, such as 80
    #[arg(long, value_name = "CC", value_parser = RangedU64ValueParser::<u32>::new().range(75..1000))]
    compute_capability: Option<u32>,

    /// Describe the device, and run nothing
    #[arg(long)]
    device_info: bool,

    #[command(flatten)]
    suite: suite::Flags,

    #[command(flatten)]
    weights: weights::Flags,

    #[command(flatten)]
    sweep: sweep::Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Provider {
    #[value(alias = "cutlass")]
    Falchion,
    Cublas,
    /// cuDNN has no GEMM, but `cutlass_profiler` takes it in a list.
    #[value(hide = true)]
    Cudnn,
}

/// A suite's file and its method leave a sweep's flags nothing to say, and a test list gives the
/// problems and the kernels. Compressed weights take only the sizes.
fn conflicts(flag: clap::Arg) -> clap::Arg {
    let flag = match flag.get_help_heading() {
        Some("Sweep: problems" | "Sweep: kernels") => flag.conflicts_with("testlist_file"),
        _ => flag,
    };
    match flag.get_help_heading() {
        Some(heading) if heading.starts_with("Sweep") => {
            let is_size = ["m", "n", "k"].contains(&flag.get_id().as_str());
            let flag = if is_size { flag } else { flag.conflicts_with("weights") };
            flag.conflicts_with_all(["suite", "draw", "apart", "rows", "seconds", "plot"])
        }
        _ => flag,
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!((0.0..=3600.0).contains(&seconds), "it must be from 0 to 3600");
    Ok(Duration::from_secs_f64(seconds))
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    if arguments.device_info {
        let (profiler, name) = arguments.open_device()?;
        return Ok(device::describe(&profiler, &name, out)?);
    }
    let mut console = Console::new(out);
    match arguments.suite.has_problems() {
        true => suite::run(arguments, &mut console),
        false if arguments.weights.weights.is_empty() => sweep::run(arguments, &mut console),
        false => weights::run(arguments, &mut console),
    }?;
    Ok(console.finish()?)
}

impl Arguments {
    /// Where the CSV and the chart go.
    pub fn outputs(&self) -> [Option<&Path>; 2] {
        [self.output.as_deref(), self.suite.plot.as_deref()]
    }

    fn open_device(&self) -> Result<(Profiler, String)> {
        device::open(self.device, self.compute_capability)
    }

    fn has_falchion(&self) -> bool {
        self.providers.is_empty() || self.providers.contains(&Provider::Falchion)
    }

    fn names_cublas(&self) -> bool {
        self.providers.contains(&Provider::Cublas)
    }

    /// cuBLASLt's version, if it takes part.
    fn cublas(&self, profiler: &Profiler, by_default: bool) -> Result<Option<String>> {
        let version = match self.providers[..] {
            [] if by_default => profiler
                .cublas_version()
                .context("there is no peer to compare with, and --providers=falchion needs none"),
            _ if self.names_cublas() => {
                profiler.cublas_version().context("cannot honour --providers=cublas")
            }
            _ => return Ok(None),
        };
        version.map(Some)
    }
}
