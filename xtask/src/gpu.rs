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
    let mut build = cargo(&["test", "--tests", "--features", "cuda,cust,cudarc-0-19"]);
    build.args(workspace.device_test_crates().flat_map(|package| ["--package", &package.name]));
    build.env("CUDA_LIBRARY_PATH", tools::cuda_library_path(&workspace)?);
    deliver(build, &[], destination, workspace.target_dir.join("gpu-tests"))
}

pub fn bench(filter: Option<String>, destination: Option<PathBuf>) -> Result<()> {
    require_gpu_unless(destination.is_some())?;
    let mut build = cargo(&["bench", "--package", "falchion-benches", "--features", "cuda"]);
    build.args(
        ["gemm", "random", "grouped", "fusion", "launch"]
            .into_iter()
            .flat_map(|name| ["--bench", name]),
    );
    let arguments: Vec<&str> = ["--bench"].into_iter().chain(filter.as_deref()).collect();
    deliver(build, &arguments, destination, Workspace::load()?.target_dir.join("gpu-bench"))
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
    arguments: &[&str],
    destination: Option<PathBuf>,
    here: PathBuf,
) -> Result<()> {
    tools::sysroot()?;
    let script = bundle::write(build, arguments, destination.as_ref().unwrap_or(&here))?;
    if destination.is_some() {
        println!("Copy the folder to the GPU machine and run {}", script.display());
        return Ok(());
    }
    Command::new(script).run()
}
