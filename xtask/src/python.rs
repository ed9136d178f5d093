//! The Python package's tests, on the emulator.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::shell::{Run, cargo};
use crate::tools;
use crate::workspace::Workspace;

/// The package's folder in the checkout.
pub const FOLDER: &str = "crates/falchion-py";

/// What the tests import beside PyTorch.
const PACKAGES: [&str; 7] = [
    "numpy>=2.1",
    "pytest",
    "pytest-xdist",
    "expecttest",
    "transformers==5.*",
    "gguf==0.19.*",
    "compressed-tensors==0.21.*",
];

/// Lays the package out by hand, since maturin would build the catalogue a second time.
pub fn test(workspace: &Workspace) -> Result<()> {
    // Naming the tests brings in the features of dev-dependencies, so this shares their kernels.
    cargo(&["build", "--workspace", &workspace.cuda_features(), "--lib", "--tests"]).run()?;
    let (source, site) = (workspace.root.join(FOLDER), workspace.target_dir.join("python"));
    Command::new("cp").arg("-RT").arg(source.join("python")).arg(&site).run()?;
    let library = workspace.target_dir.join(format!("debug/{DLL_PREFIX}falchion_py{DLL_SUFFIX}"));
    fs::copy(library, site.join("falchion/_native.abi3.so"))?;

    let mut pytest = tools::python_with_torch(workspace, &PACKAGES)?;
    pytest.args(["-B", "-m", "pytest", "-p", "no:cacheprovider"]).arg(source.join("tests"));
    pytest
        .args(["--library=numpy", "--library=torch", "--numprocesses=2"])
        .env("PYTHONPATH", site)
        .run()
}
