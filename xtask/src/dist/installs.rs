//! Installs Falchion outside the checkout in each way that users can, and runs what comes of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Part, VERSION};
use crate::shell::{Run, cargo, write_script};
use crate::workspace::Workspace;
use crate::{gpu, python, tools};

/// Tests what `dist` has written, and the last commit. With a `bundle`, leaves that to be run elsewhere.
pub fn test(workspace: &Workspace, bundle: Option<PathBuf>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = bundle.clone().unwrap_or_else(|| scratch.path().join("installed"));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let installs = Installs { workspace, scratch: scratch.path(), folder: folder.canonicalize()? };
    installs.wheel()?;
    installs.archive(Part::Cli, "archive")?;
    installs.archive(Part::C, "c")?;
    installs.crate_from_packages()?;
    installs.crate_from_git()?;
    installs.program_from_git()?;

    let script = folder.join("run.sh");
    write_script(&script, include_str!("run.sh"))?;
    if bundle.is_some() {
        println!("Copy the folder to the GPU machine and run {}", script.display());
        return Ok(());
    }
    Command::new(script).arg(if gpu::is_present() { "cuda" } else { "emulator" }).run()
}

struct Installs<'a> {
    workspace: &'a Workspace,
    scratch: &'a Path,
    /// Receives what `run.sh` runs.
    folder: PathBuf,
}

impl Installs<'_> {
    fn wheel(&self) -> Result<()> {
        let source = self.workspace.root.join(python::FOLDER);
        let mut copy = Command::new("cp");
        copy.arg("-R").args(self.written(Part::Wheel, "whl")?);
        copy.args(["README.md", "tests", "examples"].map(|name| source.join(name)))
            .arg(&self.folder)
            .run()
    }

    fn archive(&self, part: Part, name: &str) -> Result<()> {
        let unpacked = self.folder.join(name);
        fs::create_dir_all(&unpacked)?;
        for archive in self.written(part, "gz")? {
            unpack(&archive, &unpacked).arg("--strip-components=1").run()?;
        }
        Ok(())
    }

    fn program_from_git(&self) -> Result<()> {
        let mut install =
            users_cargo(&["install", "--git", &self.url(), "falchion-cli", "--force"]);
        install.arg("--root").arg(self.folder.join("from-git"));
        install.env("CARGO_PROFILE_RELEASE_STRIP", "true").current_dir(self.scratch).run()
    }

    fn crate_from_git(&self) -> Result<()> {
        tools::sysroot()?;
        let source = format!("git = {:?}", self.url());
        // One family shows as much as all, in half the time.
        let features = r#"default-features = false, features = ["bf16", "cuda"]"#;
        let project = self.new_crate("crate-from-git", &source, features, "")?;
        self.build(&project, "debug", &mut users_cargo(&["build"]))
    }

    fn crate_from_packages(&self) -> Result<()> {
        let packages = self.written(Part::Crates, "crate")?;
        let patches = fs::read_to_string(Part::Crates.folder(self.workspace).join("patches.toml"))?;
        let (source, features) = (format!("version = {VERSION:?}"), r#"features = ["cuda"]"#);
        let project = self.new_crate("crate-from-packages", &source, features, &patches)?;
        fs::create_dir(project.join("vendor"))?;
        packages.iter().try_for_each(|package| unpack(package, &project.join("vendor")).run())?;

        // Were `rust-src` read, the sysroot made from it would appear in this cache.
        let cache = self.scratch.join("cache");
        let mut build = users_cargo(&["build", "--release"]);
        self.build(&project, "release", build.env("FALCHION_CACHE", &cache))?;
        ensure!(!cache.exists(), "the packages compiled their kernels again");
        Ok(())
    }

    /// Writes a crate whose program is the demo, and whose manifest ends in `tables`.
    fn new_crate(&self, name: &str, source: &str, features: &str, tables: &str) -> Result<PathBuf> {
        let manifest = format!(
            r#"[package]
name = "{name}"
edition = "2024"

[dependencies]
falchion = {{ {source}, {features} }}
falchion-reference = {{ {source}, features = ["cuda"] }}

[profile.dev]
debug = false
strip = true

[profile.release]
strip = true
{tables}"#
        );
        let project = self.scratch.join(name);
        fs::create_dir_all(project.join("src"))?;
        fs::write(project.join("Cargo.toml"), manifest)?;
        let demo = self.workspace.root.join("crates/falchion/examples/demo.rs");
        fs::copy(demo, project.join("src/main.rs"))?;
        Ok(project)
    }

    fn build(&self, project: &Path, profile: &str, cargo: &mut Command) -> Result<()> {
        let name = project.file_name().unwrap_or_default();
        cargo.current_dir(project).args(["--target-dir", "target"]).run()?;
        fs::copy(project.join("target").join(profile).join(name), self.folder.join(name))?;
        Ok(())
    }

    /// The files of a `part` that have this extension.
    fn written(&self, part: Part, extension: &str) -> Result<Vec<PathBuf>> {
        let folder = part.folder(self.workspace);
        let entries = fs::read_dir(&folder)
            .with_context(|| format!("cannot read {}: run `cargo xtask dist`", folder.display()))?;
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.retain(|file| file.extension().is_some_and(|found| found == extension));
        Ok(files)
    }

    fn url(&self) -> String {
        format!("file://{}", self.workspace.root.display())
    }
}

/// cargo without what the checkout's configuration has put in this program's environment.
fn users_cargo(arguments: &[&str]) -> Command {
    let mut command = cargo(arguments);
    command.env_remove("CUDARC_CUDA_VERSION");
    command
}

fn unpack(archive: &Path, folder: &Path) -> Command {
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(archive).arg("-C").arg(folder);
    tar
}
