//! What users install: the packages, the program, the C libraries and the wheel, each with its PTX.

pub mod installs;
mod private_paths;
mod stage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::private_paths::PrivatePaths;
use crate::shell::{Run, cargo};
use crate::workspace::Workspace;
use crate::{python, tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The most that crates.io takes.
const MAX_PACKAGE_BYTES: u64 = 10_000_000;

/// The wheel's platform: that of RHEL 8, with glibc 2.28.
const MANYLINUX: &str = "manylinux_2_28";

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Part {
    /// The `.crate` files
    Crates,
    /// The archive of the `falchion` program
    Cli,
    /// The archive of libfalchion.so and libfalchion_blas.so
    C,
    /// The Python package
    Wheel,
}

impl Part {
    /// The folder that the part is written to.
    fn folder(self, workspace: &Workspace) -> PathBuf {
        workspace.target_dir.join("dist").join(format!("{self:?}").to_lowercase())
    }
}

/// Writes these parts, or all if none is named. A part that fails leaves its last version in place.
pub fn write(workspace: &Workspace, parts: &[Part]) -> Result<()> {
    let source = stage::write(workspace)?;
    let (target_dir, out) = (source.with_file_name("target"), source.with_file_name("out"));
    let private_paths = PrivatePaths::new(workspace, &source)?;
    let dist = Dist { workspace, source, target_dir, out, private_paths };
    for &part in if parts.is_empty() { Part::value_variants() } else { parts } {
        clear(&dist.out)?;
        match part {
            Part::Crates => dist.crates()?,
            Part::Cli => dist.cli()?,
            Part::C => dist.c()?,
            Part::Wheel => dist.wheel()?,
        }
        let folder = part.folder(workspace);
        clear(&folder)?;
        fs::rename(&dist.out, &folder)?;
        println!("Wrote {}", folder.display());
    }
    Ok(())
}

struct Dist<'a> {
    workspace: &'a Workspace,
    source: PathBuf,
    target_dir: PathBuf,
    /// The folder that receives one part.
    out: PathBuf,
    private_paths: PrivatePaths,
}

impl Dist<'_> {
    fn crates(&self) -> Result<()> {
        let mut package = self.cargo(&["package", "--quiet", "--no-verify", "--allow-dirty"]);
        package.args(self.workspace.published().flat_map(|it| ["--package", &it.name])).run()?;

        let mut patches = String::from("\n[patch.crates-io]\n");
        for name in self.workspace.published().map(|package| &package.name) {
            let file = format!("{name}-{VERSION}.crate");
            let bytes =
                fs::copy(self.target_dir.join("package").join(&file), self.out.join(&file))?;
            ensure!(bytes <= MAX_PACKAGE_BYTES, "{file} has {bytes} bytes, too many for crates.io");
            patches += &format!("{name}.path = \"vendor/{name}-{VERSION}\"\n");
        }
        Ok(fs::write(self.out.join("patches.toml"), patches)?)
    }

    fn cli(&self) -> Result<()> {
        let mut build = self.cargo(&["build", "--release", "--locked", "--package=falchion-cli"]);
        build.arg("--features=cuda").run()?;
        let files = [
            (self.target_dir.join("release/falchion"), "falchion"),
            (self.source.join("docs/cli.md"), "README.md"),
        ];
        self.archive("falchion", &files)
    }

    fn c(&self) -> Result<()> {
        let mut build = self.cargo(&["build", "--release", "--locked", "--features=cuda"]);
        build.args(["--package=falchion-c", "--package=falchion-fortran"]).run()?;

        let (built, source) =
            (self.target_dir.join("release"), self.source.join("crates/falchion-c"));
        fs::write(
            built.join("falchion.pc"),
            fs::read_to_string(source.join("falchion.pc"))?.replace("@VERSION@", VERSION),
        )?;
        let files = [
            (built.join("libfalchion_c.so"), "lib/libfalchion.so"),
            (built.join("libfalchion_fortran.so"), "lib/libfalchion_blas.so"),
            (built.join("falchion.pc"), "lib/pkgconfig/falchion.pc"),
            (source.join("include/falchion.h"), "include/falchion.h"),
            (source.join("examples/example.c"), "example.c"),
            (self.source.join("docs/c.md"), "README.md"),
        ];
        self.archive("libfalchion", &files)
    }

    /// Writes the archive whose name has this `stem`, with the licences and with each of the `files` under its new name.
    fn archive(&self, stem: &str, files: &[(PathBuf, &str)]) -> Result<()> {
        let host = Command::new("rustc").arg("--print=host-tuple").read()?;
        let name = format!("{stem}-{VERSION}-{}", host.trim());
        let folder = self.target_dir.join(&name);
        clear(&folder)?;
        for (file, name) in
            files.iter().chain(&stage::LICENCES.map(|it| (self.source.join(it), it)))
        {
            fs::create_dir_all(folder.join(name).parent().unwrap_or(&folder))?;
            fs::copy(file, folder.join(name))?;
        }
        let archive = self.out.join(format!("{name}.tar.gz"));
        Command::new("tar").arg("-czf").arg(archive).arg("-C").arg(&self.target_dir).arg(name).run()
    }

    fn wheel(&self) -> Result<()> {
        // Zig links against an older glibc than the one installed.
        let python = || tools::python(self.workspace, &["maturin[zig]>=1.12,<2"]);
        let mut maturin = self.in_source(python()?);
        maturin.env("CARGO_ZIGBUILD_PYTHON_PATH", python()?.get_program());
        maturin.args(["-m", "maturin", "build", "--release", "--locked", "--zig"]);
        maturin.args(["--compatibility", MANYLINUX, "--out"]).arg(&self.out);
        maturin.current_dir(self.source.join(python::FOLDER)).run()?;

        let unpacked = self.target_dir.join("unpacked-wheel");
        clear(&unpacked)?;
        for wheel in fs::read_dir(&self.out)? {
            python()?
                .args(["-m", "zipfile", "--extract"])
                .arg(wheel?.path())
                .arg(&unpacked)
                .run()?;
        }
        self.private_paths.refuse_in(&unpacked)
    }

    fn cargo(&self, arguments: &[&str]) -> Command {
        self.in_source(cargo(arguments))
    }

    fn in_source(&self, mut command: Command) -> Command {
        command.current_dir(&self.source).env("CARGO_TARGET_DIR", &self.target_dir);
        command.env("CARGO_PROFILE_RELEASE_STRIP", "true");
        command.env("CARGO_ENCODED_RUSTFLAGS", self.private_paths.encoded_rustflags());
        command
    }
}

/// Leaves an empty folder at `path`.
fn clear(path: &Path) -> Result<()> {
    if path.exists() {
        fs::remove_dir_all(path)?;
    }
    Ok(fs::create_dir_all(path)?)
}
