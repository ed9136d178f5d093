//! The commands that need a GPU. Each builds a bundle, then runs it here or leaves it to be carried.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::bundle;
use crate::shell::{Run, cargo, works};
use crate::tools;
use crate::workspace::Workspace;

pub fn is_present() -> bool {
    works("nvidia-smi", "--list-gpus")
}

pub fn test(destination: Option<PathBuf>) -> Result<()> {
    require_gpu_unless(destination.is_some())?;
    let workspace = Workspace::load()?;
    let build = for_device_tests(&workspace, &["test", "--no-run", "--tests"])?;
    deliver(build, "test", &[], destination, workspace.target_dir.join("gpu-tests"))
}

pub fn fuzz(arguments: &[String], destination: Option<PathBuf>) -> Result<()> {
    require_gpu_unless(destination.is_some())?;
    let workspace = Workspace::load()?;
    // Naming a test brings in the features of dev-dependencies, so this shares the kernels of `test`.
    let build = for_device_tests(&workspace, &["build", "--bin", "fuzz", "--test", "exclusive"])?;
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    deliver(build, "bin", &arguments, destination, workspace.target_dir.join("gpu-fuzz"))
}

pub fn bench(filter: Option<String>, destination: Option<PathBuf>) -> Result<()> {
    require_gpu_unless(destination.is_some())?;
    let mut build = cargo(&["bench", "--no-run", "--package", "falchion-benches"]);
    build.args(["--features", "cuda"]);
    let benches = ["gemm", "grouped", "fusion", "transpose", "launch", "first_use"];
    build.args(benches.into_iter().flat_map(|name| ["--bench", name]));
    let arguments: Vec<&str> = ["--bench"].into_iter().chain(filter.as_deref()).collect();
    let here = Workspace::load()?.target_dir.join("gpu-bench");
    deliver(build, "bench", &arguments, destination, here)
}

/// What `cargo xtask calibrate` is to do.
#[derive(clap::Args)]
pub struct Calibration {
    /// Measure nothing, and fit the timings that benches/calibration has
    #[arg(long, conflicts_with_all = ["seed", "seconds", "bundle"])]
    fit_only: bool,
    /// Calibrate the kernels for packed weights and block scales, on top of the others
    #[arg(long)]
    compressed: bool,
    /// Calibrate the cost of groups and gathers, on top of both
    #[arg(long, conflicts_with = "compressed")]
    grouped: bool,
    /// Take the kernels for convolutions
    #[arg(long, conflicts_with_all = ["compressed", "grouped"])]
    conv: bool,
    /// Draws the problems
    #[arg(long, default_value = "1")]
    seed: u64,
    /// How long to measure
    #[arg(long, default_value = "120")]
    seconds: u64,
    /// Only write a stripped binary and `run.sh` here, which leave the card's timings in that folder
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
}

pub fn calibrate(
    Calibration { fit_only, compressed, grouped, conv, seed, seconds, bundle }: Calibration,
) -> Result<()> {
    let scope = match (compressed, grouped) {
        (true, _) => "compressed",
        (_, true) => "grouped",
        _ if conv => "conv",
        _ => "plain",
    };
    let program = ["--package", "falchion-benches", "--bin", "calibrate"];
    let with_program = |command| {
        let mut cargo = cargo(&[command]);
        cargo.args(program).args((!fit_only).then_some("--features=cuda"));
        cargo
    };
    if !fit_only {
        require_gpu_unless(bundle.is_some())?;
        let arguments = ["measure", scope, &seed.to_string(), &seconds.to_string()];
        if let Some(folder) = bundle {
            return deliver(with_program("build"), "bin", &arguments, Some(folder.clone()), folder);
        }
        tools::sysroot()?;
        let timings = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/calibration");
        with_program("run").arg("--").args(arguments).current_dir(timings).run()?;
    }
    with_program("run").args(["--", "fit", scope]).run()
}

/// cargo with these arguments, for the crates whose tests run on a GPU.
fn for_device_tests(workspace: &Workspace, arguments: &[&str]) -> Result<Command> {
    let mut build = cargo(arguments);
    build.args(["--features", "cuda,cust,cudarc-0-19"]);
    build.args(workspace.device_test_crates().flat_map(|package| ["--package", &package.name]));
    build.env("CUDA_LIBRARY_PATH", tools::cuda_library_path(workspace)?);
    Ok(build)
}

fn require_gpu_unless(is_bundled: bool) -> Result<()> {
    ensure!(
        is_bundled || is_present(),
        "no NVIDIA GPU was found. `--bundle DIR` builds for a machine that has one, \
         and `cargo xtask test` needs none"
    );
    Ok(())
}

fn deliver(
    build: Command,
    kind: &str,
    arguments: &[&str],
    destination: Option<PathBuf>,
    here: PathBuf,
) -> Result<()> {
    tools::sysroot()?;
    let script = bundle::write(build, kind, arguments, destination.as_ref().unwrap_or(&here))?;
    if destination.is_some() {
        println!("Copy the folder to the GPU machine and run {}", script.display());
        return Ok(());
    }
    Command::new(script).run()
}
