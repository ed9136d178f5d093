//! The generated static library that links a kernel crate whole, and whose assembly is the PTX.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::compiler::{TRIPLE, Target, cargo};
use crate::error::{Error, Result, at, read, run, write};
use crate::lane::Lane;
use crate::lock_file::LockFile;
use crate::sysroot::Sysroot;
use crate::workspace::Workspace;

const SOURCE: &str = "#![no_std]\nextern crate kernels;\n";

/// A workspace of its own, with the lock file and patches of the host's.
pub(crate) struct Shim<'a> {
    pub workspace: &'a Workspace,
    pub host: Option<LockFile>,
    /// The name of the kernel crate.
    pub package: String,
    pub directory: PathBuf,
    /// The folder of the [lanes](Lane).
    pub target_dir: &'a Path,
    /// What [`claim`] gave for the directory.
    pub _busy: File,
}

impl Shim<'_> {
    /// Writes the crate. `dependencies` holds the lines of a manifest that name the kernel crate,
    /// and then the tables of any others.
    pub fn write(&self, dependencies: &str) -> Result<()> {
        let (name, patches) = (self.name(), self.workspace.patches()?);
        let manifest = format!(
            r#"[package]
name = "{name}"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies.kernels]
default-features = false
{dependencies}
[profile.release]
lto = "fat"
codegen-units = 1

[workspace]
{patches}"#
        );
        write(&self.directory.join("Cargo.toml"), &manifest)?;
        write(
            &self.directory.join("Cargo.lock"),
            self.host.as_ref().map_or("", |host| &host.text),
        )?;
        write(&self.directory.join("lib.rs"), SOURCE)
    }

    /// The PTX of the whole crate, and cargo's JSON messages about the crates in it.
    pub fn assembly(
        &self,
        sysroot: &Sysroot,
        target: Target,
        lane: &Lane,
    ) -> Result<(String, String)> {
        let file = |extension| self.directory.join(target.name()).with_extension(extension);
        let (assembly, stamp) = (file("s"), file("stamp"));
        let before = time_of(&assembly).ok();
        let messages = self.build(sysroot, target, lane, &assembly)?;
        // Back at dependencies that it has built before, cargo reuses that library and emits nothing.
        // The assembly is then that of another library, unless the stamp says otherwise.
        if time_of(&assembly).ok() == before
            && read(&stamp).ok() != Some(time_of(&self.output(lane, "a"))?)
        {
            let source = self.directory.join("lib.rs");
            fs::write(&source, SOURCE).map_err(at(&source))?;
            self.build(sysroot, target, lane, &assembly)?;
        }
        write(&stamp, &time_of(&self.output(lane, "a"))?)?;
        Ok((read(&assembly)?, messages))
    }

    /// Whether the dependency with this package ID compiles for the GPU.
    pub fn compiles(&self, package: &str, sysroot: &Sysroot) -> Result<bool> {
        let lane = self.lane()?;
        let mut cargo = self.compiler("build", sysroot, Target::ALL[0], &lane)?;
        let is_from_compiling = |output: &str| {
            output.contains("could not compile") || output.contains("failed to run custom build")
        };
        match run(self.select(&mut cargo).args(["--package", package])) {
            Err(Error::Command { output, .. }) if is_from_compiling(&output) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// The kernel crate and the packages that it links when it is built for the target `triple`, as
    /// `cargo tree` prints them.
    pub fn tree(&self, triple: &str) -> Result<String> {
        let mut cargo = cargo();
        cargo.args([
            "tree",
            "--edges=normal",
            "--prefix=depth",
            "--color=never",
            "--target",
            triple,
        ]);
        run(self.select(&mut cargo))
    }

    /// The target directory that the crate is compiled in.
    pub fn lane(&self) -> Result<Lane> {
        Lane::of(self.target_dir, &self.package)
    }

    /// The library, or with the extension `d` the list of its sources.
    pub fn output(&self, lane: &Lane, extension: &str) -> PathBuf {
        lane.directory.join(TRIPLE).join(format!("release/lib{}.{extension}", self.name()))
    }

    fn build(
        &self,
        sysroot: &Sysroot,
        target: Target,
        lane: &Lane,
        assembly: &Path,
    ) -> Result<String> {
        let mut cargo = self.compiler("rustc", sysroot, target, lane)?;
        cargo.arg("--message-format=json-render-diagnostics");
        self.select(&mut cargo).arg("--").arg(format!("--emit=asm={}", assembly.display()));
        let outcome = run(&mut cargo);
        // A wrong dependency is the better explanation of a failure.
        if let Some(host) = &self.host {
            host.verify(&LockFile::read(&self.directory.join("Cargo.lock"))?, &self.name())?;
        }
        outcome
    }

    /// The `subcommand` of cargo that compiles for the GPU.
    fn compiler(
        &self,
        subcommand: &str,
        sysroot: &Sysroot,
        target: Target,
        lane: &Lane,
    ) -> Result<Command> {
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut cargo = sysroot.cargo(subcommand, target, &lane.directory);
        #[cfg(unix)]
        crate::wrapper::hide_folders(&mut cargo, &self.directory)?;
        Ok(cargo)
    }

    /// Makes `cargo` work on this crate.
    fn select<'c>(&self, cargo: &'c mut Command) -> &'c mut Command {
        self.workspace.configure(cargo);
        cargo.arg("--manifest-path").arg(self.directory.join("Cargo.toml"))
    }

    /// Shims that share a target directory must not share the names of their outputs.
    fn name(&self) -> String {
        name_for(&self.directory)
    }
}

/// A name that only shims with this `key` have.
pub(crate) fn name_for(key: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    format!("shim_{:016x}", hasher.finish())
}

/// Makes a shim's `directory`, and keeps other builds out of it until the result is dropped.
pub(crate) fn claim(directory: &Path) -> Result<File> {
    fs::create_dir_all(directory).map_err(at(directory))?;
    let path = directory.join("busy.lock");
    File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(at(&path))
}

/// When a file was last written.
fn time_of(file: &Path) -> Result<String> {
    let time = fs::metadata(file).and_then(|metadata| metadata.modified()).map_err(at(file))?;
    Ok(format!("{time:?}"))
}
