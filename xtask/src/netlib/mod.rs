//! `cargo xtask test-blas`: the reference BLAS's own test programs, with `libfalchion_blas.so` preloaded.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{Run, cargo, write_script};
use crate::workspace::Workspace;
use crate::{gpu, tools};

/// Debian's packages of the programs, and of the libraries that they link.
const PACKAGES: [&str; 4] = ["libblas-test", "libblas3", "libgfortran5", "libquadmath0"];

#[derive(clap::Args)]
pub struct Options {
    /// Test this file, such as one from `dist`, instead of building the library
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
    /// Instead of running them, write the programs and `run.sh` here, for a GPU machine without Rust
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
}

pub fn test(workspace: &Workspace, Options { library, bundle }: Options) -> Result<()> {
    let folder = bundle.clone().unwrap_or_else(|| workspace.target_dir.join("blas-tests"));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let libraries = fetch(workspace)?;
    let programs =
        "sdcz".chars().flat_map(|it| [format!("blas/xblat3{it}"), format!("blas/{it}blat3.in")]);
    let files = programs
        .chain(["blas/libblas.so.3", "libgfortran.so.5", "libquadmath.so.0"].map(String::from));
    Command::new("cp")
        .arg("--dereference")
        .args(files.map(|it| libraries.join(it)))
        .arg(&folder)
        .run()?;

    let library =
        library.map_or_else(|| build(workspace, bundle.is_some() || gpu::is_present()), Ok)?;
    Command::new("strip").arg("-o").arg(folder.join("libfalchion_blas.so")).arg(library).run()?;
    let script = folder.join("run.sh");
    write_script(&script, include_str!("run.sh"))?;
    if bundle.is_some() {
        println!("Copy the folder to the GPU machine and run {}", script.display());
        return Ok(());
    }
    Command::new(script).arg(if gpu::is_present() { "cuda" } else { "emulator" }).run()
}

fn build(workspace: &Workspace, has_cuda: bool) -> Result<PathBuf> {
    if has_cuda {
        tools::sysroot()?;
    }
    cargo(&["build", "--package=falchion-fortran"])
        .args(has_cuda.then_some("--features=cuda"))
        .run()?;
    Ok(workspace.target_dir.join("debug/libfalchion_fortran.so"))
}

/// Unpacks the packages without installing them, and returns the folder of their libraries.
fn fetch(workspace: &Workspace) -> Result<PathBuf> {
    let prefix = workspace.target_dir.join("tools/netlib");
    if !prefix.exists() {
        eprintln!("Fetching {}", PACKAGES.join(", "));
        fs::create_dir_all(workspace.target_dir.join("tools"))?;
        let scratch = tempfile::tempdir_in(workspace.target_dir.join("tools"))?;
        unpack_into(scratch.path())
            .context("fetching BLAS's test programs needs Debian's or Ubuntu's apt-get")?;
        fs::rename(scratch.path().join("root"), &prefix)?;
    }
    Ok(prefix.join("usr/lib/x86_64-linux-gnu"))
}

fn unpack_into(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("lists/partial"))?;
    let apt = || {
        let mut apt = Command::new("apt-get");
        apt.arg("-qq")
            .arg(format!("-oDir::State::Lists={}", folder.join("lists").display()))
            .current_dir(folder);
        apt
    };
    apt().arg("update").run()?;
    apt().arg("download").args(PACKAGES).run()?;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "deb") {
            Command::new("dpkg").arg("--extract").arg(path).arg(folder.join("root")).run()?;
        }
    }
    Ok(())
}
