//! Compiling the kernels of the workspace to PTX.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use falchion_build::internal::{KernelCrate, Module};
use rayon::prelude::*;

use crate::tools;
use crate::workspace::{Package, Workspace};

/// The kernels of one package.
pub struct Built<'a> {
    pub package: &'a Package,
    /// The folder that has `KERNEL.ptx` for each module.
    pub folder: PathBuf,
    /// Sorted by name.
    pub modules: Vec<Module>,
}

/// Writes `target/ptx/CRATE/KERNEL.ptx` for each kernel of these packages, or of all if none is named.
///
/// Each package is given to `then` as soon as it is built, while others are still compiling.
pub fn build<'a>(
    workspace: &'a Workspace,
    packages: &[String],
    then: impl Fn(&Built) -> Result<()> + Sync,
) -> Result<Vec<Built<'a>>> {
    for name in packages {
        let has_kernels = workspace.kernel_crates().any(|package| package.name == *name);
        ensure!(has_kernels, "the workspace has no crate with kernels that is named {name}");
    }
    let sysroot = tools::sysroot()?;
    let build = |package: &'a Package| {
        let folder = workspace.target_dir.join("ptx").join(&package.name);
        eprintln!("Compiling {} to {}", package.name, folder.display());
        let (kernels, device_dir) = kernel_crate(workspace, package);
        let mut modules = kernels.compile(&sysroot, &device_dir)?.modules;
        modules.sort_by(|first, second| first.name.cmp(&second.name));
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        for module in &modules {
            fs::write(folder.join(&module.name).with_extension("ptx"), &module.text)?;
        }
        let built = Built { package, folder, modules };
        then(&built).map(|()| built)
    };
    let is_wanted = |package: &&Package| packages.is_empty() || packages.contains(&package.name);
    // Each thread takes the next crate when it is free, since a few take far longer than the rest. Those of the
    // tests are among them, and come last in the workspace.
    let mut built: Vec<Built> = Vec::from_iter(workspace.kernel_crates().filter(is_wanted))
        .into_iter()
        .rev()
        .par_bridge()
        .map(build)
        .collect::<Result<_>>()?;
    built.sort_by_key(|built| &built.package.name);
    Ok(built)
}

/// The files that bring the PTX of `package` to its users, by their paths within it.
pub fn files_to_package(
    workspace: &Workspace,
    package: &Package,
) -> Result<Vec<(PathBuf, String)>> {
    eprintln!("Compiling the kernels of {}", package.name);
    let (kernels, device_dir) = kernel_crate(workspace, package);
    Ok(kernels.files_to_package(&tools::sysroot()?, &device_dir)?)
}

/// The kernels of `package`, and the folder for their build.
fn kernel_crate(workspace: &Workspace, package: &Package) -> (KernelCrate, PathBuf) {
    // The folder that build scripts use, so that the kernels are compiled once for both.
    let device_dir = workspace.target_dir.join("debug/falchion-device");
    let kernels = KernelCrate::new(&package.name, &package.directory).features(["cuda"]);
    (kernels, device_dir)
}
