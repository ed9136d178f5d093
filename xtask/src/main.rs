//! `cargo xtask`: Falchion's set-up, tests and checks. Each command fetches what it lacks.

mod bundle;
mod dist;
#[path = "../../tests/faults/src/bin/fuzz/options.rs"]
mod fuzz;
mod gpu;
mod layers;
mod lint;
mod netlib;
mod ptx;
mod python;
mod shell;
mod tools;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::shell::{Run, cargo};
use crate::workspace::Workspace;

/// Falchion's set-up, tests and checks. Each command fetches what it lacks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run a verified GEMM, on the GPU if there is one and otherwise on the emulator
    Demo,
    /// Run every test and check of the kernels that needs no GPU
    Test,
    /// Run the tests on a GPU
    TestGpu {
        /// Instead, write stripped binaries and `run.sh` here, for a GPU machine without Rust
        #[arg(long, value_name = "DIR")]
        bundle: Option<PathBuf>,
    },
    /// Run the reference BLAS's test programs on libfalchion_blas.so, on the GPU if there is one
    TestBlas(netlib::Options),
    /// Check random problems against the reference, on the emulator or a GPU
    Fuzz {
        #[command(flatten)]
        options: fuzz::Options,
        /// Instead, write a stripped binary and `run.sh` here, for a GPU machine without Rust
        #[arg(long, value_name = "DIR")]
        bundle: Option<PathBuf>,
    },
    /// Time the GEMM beside cuBLASLt on a GPU
    Bench {
        /// Run only the rows whose names contain this, such as `large`, `grouped` or `launch`
        filter: Option<String>,
        /// Instead, write stripped binaries and `run.sh` here, for a GPU machine without Rust
        #[arg(long, value_name = "DIR")]
        bundle: Option<PathBuf>,
    },
    /// Time the kernels on an H100 or an H200, and fit the model that chooses among them
    Calibrate(gpu::Calibration),
    /// Compile kernels to target/ptx
    BuildPtx {
        /// Only this crate's kernels. May be repeated
        #[arg(long = "package", short, value_name = "CRATE")]
        packages: Vec<String>,
    },
    /// Assemble every kernel, and fail on spills, stack frames, ptxas's C75xx notes and changed snapshots
    CheckPtx(ptx::Options),
    /// Check formatting, clippy on host and device, rustdoc, and the order of the layers
    Lint,
    /// Write the packages, the archives of the program and of the C libraries, and the wheel to target/dist, with their PTX
    Dist {
        /// Only these parts
        parts: Vec<dist::Part>,
    },
    /// Install what `dist` wrote and the last commit outside the checkout, and run each
    TestDist {
        /// Instead, write the installs and `run.sh` here, for a GPU machine without Rust
        #[arg(long, value_name = "DIR")]
        bundle: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Demo => demo(),
        Task::Test => test(),
        Task::TestGpu { bundle } => gpu::test(bundle),
        Task::TestBlas(options) => netlib::test(&Workspace::load()?, options),
        Task::Fuzz { options, bundle } => fuzz(options, bundle),
        Task::Bench { filter, bundle } => gpu::bench(filter, bundle),
        Task::Calibrate(options) => gpu::calibrate(options),
        Task::BuildPtx { packages } => {
            ptx::build(&Workspace::load()?, &packages, |_| Ok(())).map(drop)
        }
        Task::CheckPtx(options) => ptx::check(&Workspace::load()?, &options),
        Task::Lint => lint::all(&Workspace::load()?),
        Task::Dist { parts } => dist::write(&Workspace::load()?, &parts),
        Task::TestDist { bundle } => dist::installs::test(&Workspace::load()?, bundle),
    }
}

fn demo() -> Result<()> {
    let mut demo = cargo(&["run", "--package", "falchion", "--example", "demo"]);
    demo.args(["--no-default-features", "--features", "bf16"]);
    if gpu::is_present() {
        tools::sysroot()?;
        demo.args(["--features", "cuda"]);
    } else {
        eprintln!("No NVIDIA GPU was found, so the demo is built without the `cuda` feature.");
    }
    demo.run()
}

fn fuzz(options: fuzz::Options, bundle: Option<PathBuf>) -> Result<()> {
    let device = fuzz::DeviceKind::Cuda;
    if options.device == device || bundle.is_some() {
        return gpu::fuzz(&fuzz::Options { device, ..options }.arguments(), bundle);
    }
    cargo(&["run", "--package", "falchion-test-faults", "--"]).args(options.arguments()).run()
}

fn test() -> Result<()> {
    let workspace = Workspace::load()?;
    ptx::check(&workspace, &ptx::Options::default())?;
    cargo(&["test", "--workspace", &workspace.cuda_features()])
        .env("FALCHION_TEST_DEVICE", "emulator")
        .run()?;
    python::test(&workspace)
}
