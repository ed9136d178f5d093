//! Chooses the PTX while the host crate is compiled.
//!
//! Cargo keeps one output of a build script for all the workspaces, patches and features that share a
//! target directory, but compiles the crate itself for each. So only here can the packages that went
//! into the script's PTX be compared with the host's. If they differ, the kernels are compiled again.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::compiler::{Compiler, TRIPLE};
use crate::error::{Error, Result, at, read};
use crate::host::{HostPackage, values};
use crate::kernel_crate::{Compiled, KernelCrate, compile};
use crate::linked::Linked;
use crate::origin::Origin;
use crate::out_dir::{Build, FEATURES, INDEX, RECORD, RUSTC, WORKSPACE, variable, write_index};
use crate::packaged::Packaged;
use crate::sysroot::Sysroot;
use crate::workspace::Workspace;

/// Rust items for the host crate.
#[derive(Debug)]
pub struct Embedding {
    /// Defines `falchion_ptx!`, which maps a kernel's name to its PTX and parameter layout.
    pub index: String,
    /// What the crate needs once: an error, or the files whose changes must recompile it.
    pub once: String,
}

/// The PTX of the source that the rustc with these `arguments` links.
pub fn embed(arguments: impl IntoIterator<Item = String>) -> Embedding {
    let expanded = |argument: String| match argument.strip_prefix('@').map(Path::new).map(read) {
        Some(Ok(text)) => text.lines().map(String::from).collect(),
        _ => vec![argument],
    };
    let arguments: Vec<String> = arguments.into_iter().flat_map(expanded).collect();
    // Editors and rustdoc expand macros too, but make no program.
    let unit = values(&arguments, "-C").find_map(|option| option.strip_prefix("extra-filename="));
    let index = format!("include!(concat!(env!(\"OUT_DIR\"), \"/{INDEX}\"));");
    match unit.map_or(Ok(None), |unit| replacement(&arguments, unit)) {
        Ok(replacement) => replacement.unwrap_or(Embedding { index, once: String::new() }),
        Err(error) => {
            Embedding { index, once: format!("compile_error!({:?});", error.to_string()) }
        }
    }
}

/// New PTX for the compilation named `unit`, unless the build script's is right for it.
fn replacement(arguments: &[String], unit: &str) -> Result<Option<Embedding>> {
    let build = Build::current();
    let fallback = env::var_os(WORKSPACE).map_or_else(|| build.out_dir.clone(), PathBuf::from);
    let workspace = Workspace::being_built(&build.package, &fallback);
    let compiler = Compiler::named(variable(RUSTC).into())?;
    let root = workspace.as_ref().map_or(&fallback, |workspace| &workspace.root);
    let host = HostPackage::all(arguments, &compiler, root)?;

    let linked = match RECORD.map(|file| read(&build.out_dir.join(file))) {
        [Ok(messages), Ok(tree)] => Some(Linked::all(&messages, &tree, &build.package)?),
        _ if is_as_packaged(&build, &host)? => return Ok(None),
        _ => None,
    };
    // A package that the host does not load cannot be compared, and so is resolved again.
    let is_same = |package: &Linked| {
        let is_loaded = host.iter().any(|twin| twin.name == package.name);
        twin(package, &host).is_some() || (package.is_layer && !is_loaded && !host.is_empty())
    };
    let linked = linked.filter(|linked| linked.iter().all(is_same));
    if let Some(linked) = &linked
        && missing_features(linked, &host)?.is_empty()
    {
        return Ok(None);
    }

    let device =
        Device { build, workspace: workspace?, sysroot: Sysroot::ensure(&compiler)?, host };
    device.follow_host(linked)?.map(|compiled| device.write(&compiled, unit)).transpose()
}

/// A device build that must match the host's.
struct Device {
    build: Build,
    workspace: Workspace,
    sysroot: Sysroot,
    host: Vec<HostPackage>,
}

impl Device {
    /// Compiles with the host's sources, and with each of its features that can exist on a GPU.
    ///
    /// `same_sources` is what the build script linked, if only features differ. If none of those can be
    /// added, nothing is compiled.
    fn follow_host(&self, same_sources: Option<Vec<Linked>>) -> Result<Option<Compiled>> {
        let mut kernels = self.build.kernels(&variable(FEATURES));
        let (mut compiled, mut linked) = match same_sources {
            Some(linked) => (None, linked),
            None => self.compile(&kernels)?,
        };
        // A feature may bring in a package, which has features of its own.
        let mut tried = Vec::new();
        loop {
            let mut has_grown = false;
            for (package, feature) in missing_features(&linked, &self.host)? {
                let attempt = (package.id.clone(), feature.clone());
                if tried.contains(&attempt) {
                    continue;
                }
                tried.push(attempt);
                let wider = kernels.clone().adding(package, &feature);
                if self.build.shim(&wider, &self.workspace)?.compiles(&package.id, &self.sysroot)? {
                    (kernels, has_grown) = (wider, true);
                }
            }
            if !has_grown {
                return Ok(compiled);
            }
            (compiled, linked) = self.compile(&kernels)?;
        }
    }

    /// Fails if the device build takes a package from another place than the host has.
    fn compile(&self, kernels: &KernelCrate) -> Result<(Option<Compiled>, Vec<Linked>)> {
        let shim = self.build.shim(kernels, &self.workspace)?;
        let compiled = compile(&shim, &self.sysroot)?;
        let linked = Linked::all(&compiled.messages, &shim.tree(TRIPLE)?, &self.build.package)?;
        for package in linked.iter().filter(|package| twin(package, &self.host).is_none()) {
            // Of two versions from a registry, the host may load only the one that the device does not.
            let is_other_version = |other: &HostPackage| {
                [&other.root, &package.root]
                    .iter()
                    .all(|it| Origin::of_root(it) == Origin::Registry)
                    && shim.host.as_ref().is_none_or(|lock| lock.count(&package.name) > 1)
            };
            let mut named = self.host.iter().filter(|other| other.name == package.name);
            if let Some(other) = named.find(|other| !is_other_version(other)) {
                return Err(Error::DifferentSource {
                    package: package.name.clone(),
                    host: other.root.display().to_string(),
                    device: package.root.display().to_string(),
                });
            }
        }
        Ok((Some(compiled), linked))
    }

    /// Writes the PTX to a folder that only the compilation named `unit` reads.
    fn write(&self, compiled: &Compiled, unit: &str) -> Result<Embedding> {
        let folder = self.build.out_dir.join(format!("unit{unit}"));
        for path in write_index(&compiled.modules, &folder)? {
            // Cargo takes a file that is newer than the start of a compilation for a change.
            let file = File::options().write(true).open(&path).map_err(at(&path))?;
            file.set_modified(UNIX_EPOCH + Duration::from_secs(1)).map_err(at(&path))?;
        }
        let is_source =
            |file: &&PathBuf| file.is_file() && !file.starts_with(&self.build.target_dir);
        let once = (compiled.sources.iter().chain(&self.workspace.files()).filter(is_source))
            .map(|file| format!("const _: &[u8] = include_bytes!({file:?});"))
            .collect();
        Ok(Embedding { index: format!("include!({:?});", folder.join(INDEX)), once })
    }
}

/// The host's copy of `package`, if it has the same source.
fn twin<'a>(package: &Linked, host: &'a [HostPackage]) -> Option<&'a HostPackage> {
    host.iter().find(|twin| twin.root == package.root)
}

/// The features that packages have on the host and not on the device.
fn missing_features<'a>(
    linked: &'a [Linked],
    host: &[HostPackage],
) -> Result<Vec<(&'a Linked, String)>> {
    let mut missing = Vec::new();
    for package in linked.iter().filter(|package| !package.is_layer) {
        let on_host = twin(package, host).map_or(Ok(Vec::new()), HostPackage::features)?;
        let added = on_host.into_iter().filter(|feature| !package.features.contains(feature));
        missing.extend(added.map(|feature| (package, feature)));
    }
    Ok(missing)
}

/// Whether the crate brings its PTX, and that was made from the sources that the host has.
fn is_as_packaged(build: &Build, host: &[HostPackage]) -> Result<bool> {
    let Some(packaged) = Packaged::find(&build.package)? else { return Ok(false) };
    let origins: Vec<_> =
        host.iter().map(|it| (it.name.clone(), Origin::of_root(&it.root))).collect();
    Ok(packaged.first_changed(&origins)?.is_none())
}
