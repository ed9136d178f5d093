//! Compiles a crate for the GPU through a generated shim that links it whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::compiler::{TRIPLE, Target};
use crate::error::{Result, read};
use crate::invocation::Invocation;
use crate::linked::Linked;
use crate::lock_file::LockFile;
use crate::manifest::quoted;
use crate::origin::packages_in;
use crate::packaged::Packaged;
use crate::ptx::{self, Module};
use crate::shim::{self, Shim};
use crate::sysroot::Sysroot;
use crate::workspace::Workspace;

/// A crate that declares kernels.
#[derive(Clone, Debug)]
pub struct KernelCrate {
    package: String,
    directory: PathBuf,
    features: Vec<String>,
    /// Features of its dependencies that it does not ask for, by package name and folder.
    added: BTreeMap<(String, PathBuf), Vec<String>>,
}

/// The result of compiling a [`KernelCrate`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compiled {
    /// One module for each kernel, so that the driver compiles only those that are launched.
    pub modules: Vec<Module>,
    /// The files that the PTX was made from.
    pub sources: Vec<PathBuf>,
    /// Cargo's JSON messages about the crates that went into the PTX.
    pub(crate) messages: String,
}

impl KernelCrate {
    /// The package of this name, whose manifest is in the absolute `directory`, with no features.
    pub fn new(package: impl Into<String>, directory: impl Into<PathBuf>) -> Self {
        let (package, directory) = (package.into(), directory.into());
        Self { package, directory, features: Vec::new(), added: BTreeMap::new() }
    }

    /// Turns these features on.
    pub fn features(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features.extend(features.into_iter().map(Into::into));
        self
    }

    /// Turns on a feature of one of its dependencies, as another crate has done on the host.
    pub(crate) fn adding(mut self, dependency: &Linked, feature: &str) -> Self {
        let package = (dependency.name.clone(), dependency.folder.clone());
        self.added.entry(package).or_default().push(feature.to_owned());
        self
    }

    /// Compiles every kernel for the target that it declares.
    ///
    /// Crates may share a `target_dir`, and then share the builds of their dependencies. Those follow the lock file
    /// and patches of the crate's own workspace.
    pub fn compile(&self, sysroot: &Sysroot, target_dir: &Path) -> Result<Compiled> {
        compile(&self.shim(&self.workspace()?, target_dir)?, sysroot)
    }

    /// Compiles likewise, and returns the files that a package of the crate brings its PTX in, by
    /// their paths within it.
    pub fn files_to_package(
        &self,
        sysroot: &Sysroot,
        target_dir: &Path,
    ) -> Result<Vec<(PathBuf, String)>> {
        let workspace = self.workspace()?;
        let shim = self.shim(&workspace, target_dir)?;
        Packaged::files(&compile(&shim, sysroot)?.modules, &packages_in(&shim.tree(TRIPLE)?))
    }

    /// Writes the shim that links the crate with the dependencies that it has in `workspace`.
    pub(crate) fn shim<'a>(
        &self,
        workspace: &'a Workspace,
        target_dir: &'a Path,
    ) -> Result<Shim<'a>> {
        let (Self { package, directory, features, added }, host) = (self, workspace.lock_file()?);
        // `cargo check`, `cargo build` and `cargo xtask` share a shim, so that only the first links it.
        let shim_dir =
            target_dir.join("shims").join(shim::name_for((&workspace.root, directory, features)));
        let busy = shim::claim(&shim_dir)?;
        let origin = match &host {
            Some(host) => host.dependency_on(package, directory)?,
            None => format!("path = {}\n", quoted(&directory.to_string_lossy())),
        };
        let mut dependencies = format!("package = {package:?}\nfeatures = {features:?}\n{origin}");
        for (index, ((package, folder), features)) in added.iter().enumerate() {
            let origin = match &host {
                Some(host) => host.dependency_on(package, folder)?,
                None => {
                    LockFile::read(&shim_dir.join("Cargo.lock"))?.dependency_on(package, folder)?
                }
            };
            dependencies += &format!(
                "\n[dependencies.added{index}]\ndefault-features = false\n\
                 package = {package:?}\nfeatures = {features:?}\n{origin}"
            );
        }
        let shim = Shim {
            workspace,
            host,
            package: package.clone(),
            directory: shim_dir,
            target_dir,
            _busy: busy,
        };
        shim.write(&dependencies)?;
        Ok(shim)
    }

    fn workspace(&self) -> Result<Workspace> {
        let invocation = Invocation::in_directory(&self.directory);
        Workspace::locate(&self.directory.join("Cargo.toml"), invocation)
    }
}

/// Compiles every kernel that `shim` links.
pub(crate) fn compile(shim: &Shim<'_>, sysroot: &Sysroot) -> Result<Compiled> {
    let (mut compiled, lane) = (Compiled::default(), shim.lane()?);
    // Any compilation tells the target of every kernel; only its own has the kernel's body.
    let mut wanted = vec![Target::ALL[0]];
    for &target in Target::ALL {
        if !wanted.contains(&target) {
            continue;
        }
        let (assembly, messages) = shim.assembly(sysroot, target, &lane)?;
        compiled.messages = messages;
        let modules = ptx::split(&assembly)?;
        wanted = modules.iter().map(|module| module.target).collect();
        compiled.modules.extend(modules.into_iter().filter(|module| module.target == target));
    }
    compiled.sources = sources_in(&read(&shim.output(&lane, "d"))?);
    compiled.sources.retain(|source| !source.starts_with(&shim.directory));
    Ok(compiled)
}

/// The files that the first rule of a `.d` file depends on, in order.
pub(crate) fn files_in(dependencies: &str) -> impl Iterator<Item = PathBuf> {
    let (_, rest) = dependencies.split_once(": ").unwrap_or_default();
    let list = rest.lines().next().unwrap_or_default().replace("\\ ", "\0");
    let files = list.split_whitespace().map(|file| PathBuf::from(file.replace('\0', " ")));
    files.collect::<Vec<_>>().into_iter()
}

/// The files named by a `.d` file, and the manifests of their packages and workspaces, which it omits.
fn sources_in(dependencies: &str) -> Vec<PathBuf> {
    let mut sources: Vec<PathBuf> = files_in(dependencies)
        .flat_map(|file| {
            let manifests = file.ancestors().map(|directory| directory.join("Cargo.toml"));
            manifests
                .filter(|manifest| manifest.is_file())
                .chain([file.clone()])
                .collect::<Vec<_>>()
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
