//! Compiles a crate for the GPU through a generated shim that links it whole.

use std::fs;
use std::path::{Path, PathBuf};

use crate::compiler::{TRIPLE, Target};
use crate::error::{Result, at, read, run, write};
use crate::ptx::{self, Module};
use crate::sysroot::Sysroot;

const SHIM_SOURCE: &str = "#![no_std]\nextern crate kernels;\n";

/// A crate that declares kernels.
#[derive(Clone, Debug)]
pub struct KernelCrate {
    package: String,
    directory: PathBuf,
    features: Vec<String>,
}

/// The result of compiling a [`KernelCrate`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compiled {
    /// One module for each kernel, so that the driver compiles only those that are launched.
    pub modules: Vec<Module>,
    /// The files that the PTX was made from.
    pub sources: Vec<PathBuf>,
}

impl KernelCrate {
    /// The package of this name, whose manifest is in the absolute `directory`, with no features.
    pub fn new(package: impl Into<String>, directory: impl Into<PathBuf>) -> Self {
        Self { package: package.into(), directory: directory.into(), features: Vec::new() }
    }

    /// Turns these features on.
    pub fn features(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features.extend(features.into_iter().map(Into::into));
        self
    }

    /// Compiles every kernel for the target that it declares.
    ///
    /// The shim is written to `shim_dir`. Crates may share a `target_dir`, and then share the builds
    /// of their dependencies.
    pub fn compile(
        &self,
        sysroot: &Sysroot,
        shim_dir: &Path,
        target_dir: &Path,
    ) -> Result<Compiled> {
        let shim = self.write_shim(shim_dir)?;
        let mut compiled = Compiled::default();
        // Any compilation tells the target of every kernel; only its own has the kernel's body.
        let mut wanted = vec![Target::ALL[0]];
        for &target in Target::ALL {
            if !wanted.contains(&target) {
                continue;
            }
            let assembly = shim_dir.join(format!("{}.s", target.name()));
            run(sysroot
                .cargo("rustc", target, target_dir)
                .current_dir(shim_dir)
                .arg("--")
                .arg(format!("--emit=asm={}", assembly.display())))?;
            let modules = ptx::split(&read(&assembly)?)?;
            wanted = modules.iter().map(|module| module.target).collect();
            compiled.modules.extend(modules.into_iter().filter(|module| module.target == target));
        }
        let dependencies = read(&target_dir.join(TRIPLE).join(format!("release/lib{shim}.d")))?;
        compiled.sources = sources_in(&dependencies);
        compiled.sources.retain(|source| !source.starts_with(shim_dir));
        Ok(compiled)
    }

    /// Writes the shim and returns its crate name.
    fn write_shim(&self, shim_dir: &Path) -> Result<String> {
        let Self { package, directory, features } = self;
        // Shims that share a target directory must not share the names of their outputs.
        let mut hasher = std::hash::DefaultHasher::new();
        std::hash::Hash::hash(shim_dir, &mut hasher);
        let name = format!("shim_{:016x}", std::hash::Hasher::finish(&hasher));
        let manifest = format!(
            r#"[package]
name = "{name}"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies.kernels]
package = {package:?}
path = {directory:?}
default-features = false
features = {features:?}

[profile.release]
lto = "fat"
codegen-units = 1

[workspace]
"#
        );
        fs::create_dir_all(shim_dir).map_err(at(shim_dir))?;
        write(&shim_dir.join("Cargo.toml"), &manifest)?;
        write(&shim_dir.join("lib.rs"), SHIM_SOURCE)?;
        // The build's own lock file keeps host and device on the same versions of dependencies.
        let above = shim_dir.ancestors().skip(1).chain(directory.ancestors());
        if let Some(lock) = above.map(|dir| dir.join("Cargo.lock")).find(|lock| lock.is_file()) {
            write(&shim_dir.join("Cargo.lock"), &read(&lock)?)?;
        }
        Ok(name)
    }
}

/// The files named by a `.d` file, and the manifests of their packages, which it omits.
fn sources_in(dependencies: &str) -> Vec<PathBuf> {
    let (_, list) = dependencies.split_once(": ").unwrap_or_default();
    let list = list.replace("\\ ", "\0");
    let files = list.split_whitespace().map(|file| PathBuf::from(file.replace('\0', " ")));
    let mut sources: Vec<PathBuf> = files
        .flat_map(|file| {
            let manifest = file.ancestors().map(|dir| dir.join("Cargo.toml")).find(|m| m.is_file());
            manifest.into_iter().chain([file])
        })
        .collect();
    sources.sort();
    sources.dedup();
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependency_paths_may_hold_spaces() {
        let sources = sources_in("/no\\ such/libshim.a: /no\\ such/lib.rs /no/other.rs\n");
        assert_eq!(sources, ["/no/other.rs", "/no such/lib.rs"].map(PathBuf::from));
    }
}
