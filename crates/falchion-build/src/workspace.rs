//! The workspace that the host build belongs to, which decides the source of every dependency.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::compiler::cargo;
use crate::config;
use crate::error::{Error, Result, read, run};
use crate::invocation::{Invocation, nearest};
use crate::lock_file::LockFile;
use crate::manifest;

/// A workspace, as one cargo command sees it.
#[derive(Clone, Debug)]
pub(crate) struct Workspace {
    pub root: PathBuf,
    invocation: Invocation,
}

impl Workspace {
    /// The workspace that the user names, or else that of the running cargo, or else that which holds
    /// `fallback`. `package` is the folder of the crate being compiled.
    pub fn being_built(package: &Path, fallback: &Path) -> Result<Self> {
        let (named, cargo) = (env::var_os("FALCHION_WORKSPACE"), Invocation::running());
        let manifest = match (named, &cargo) {
            (Some(folder), Some(cargo)) => cargo.resolve(folder).join("Cargo.toml"),
            (Some(folder), None) => Path::new(&folder).join("Cargo.toml"),
            (None, Some(cargo)) => cargo.manifest(package)?,
            (None, None) => nearest(fallback, "Cargo.toml")?,
        };
        let folder = manifest.parent().unwrap_or(&manifest);
        Self::locate(&manifest, cargo.unwrap_or_else(|| Invocation::in_directory(folder)))
    }

    /// The workspace that `manifest` belongs to.
    pub fn locate(manifest: &Path, invocation: Invocation) -> Result<Self> {
        let mut cargo = cargo();
        cargo.args(["locate-project", "--workspace", "--message-format=plain", "--manifest-path"]);
        let mut root = PathBuf::from(run(cargo.arg(manifest))?.trim_end_matches(['\r', '\n']));
        root.pop();
        Ok(Self { root, invocation })
    }

    /// Makes `cargo` read the same configuration, with its patches and replaced sources.
    pub fn configure(&self, cargo: &mut Command) {
        cargo.current_dir(self.invocation.configured_from());
        cargo.args(self.invocation.resolution_arguments());
    }

    /// The root manifest's `[patch]` tables, for a manifest that lies elsewhere.
    pub fn patches(&self) -> Result<String> {
        let path = self.root.join("Cargo.toml");
        manifest::patches(&read(&path)?, &path)
    }

    /// `None` if the host took the newest versions, which the device then does too.
    pub fn lock_file(&self) -> Result<Option<LockFile>> {
        if self.invocation.ignores_lock_file() {
            return Ok(None);
        }
        let path = self.root.join("Cargo.lock");
        if !path.is_file() {
            return Err(Error::UnknownWorkspace(format!("{} does not exist", path.display())));
        }
        LockFile::read(&path).map(Some)
    }

    /// The files that say where dependencies come from.
    pub fn files(&self) -> Vec<PathBuf> {
        config::files(&self.invocation.configured_from())
            .chain(self.invocation.settings().map(|setting| self.invocation.resolve(setting)))
            .chain(["Cargo.toml", "Cargo.lock"].map(|name| self.root.join(name)))
            .filter(|file| file.is_file())
            .collect()
    }
}
