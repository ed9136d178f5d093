//! The cargo command that is running a build script.
//!
//! Cargo tells a build script nothing of the workspace that it is building, which need not be the
//! package's own. On Linux the script can read the command line and directory of its parent.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Cargo's options before its subcommand that take a value.
const OPTIONS_WITH_VALUES: [&str; 4] = ["--config", "--color", "-C", "-Z"];

/// Where cargo was started, and with which arguments.
#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    directory: PathBuf,
    arguments: Vec<OsString>,
}

impl Invocation {
    /// A plain `cargo build` in `directory`.
    pub fn in_directory(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), arguments: Vec::new() }
    }

    /// The parent process, if the system shows it and it is cargo.
    #[cfg(target_os = "linux")]
    pub fn of_parent() -> Option<Self> {
        use std::os::unix::{ffi::OsStrExt, process::parent_id};

        let process = PathBuf::from(format!("/proc/{}", parent_id()));
        let line = std::fs::read(process.join("cmdline")).ok()?;
        let mut words = line.split(|&byte| byte == 0).map(OsStr::from_bytes);
        Path::new(words.next()?).file_name().filter(|&program| program == "cargo")?;
        let arguments = words.take_while(|&word| word != "--").map(OsString::from).collect();
        Some(Self { directory: process.join("cwd").read_link().ok()?, arguments })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of_parent() -> Option<Self> {
        None
    }

    /// The directory from which cargo looks for its configuration files.
    pub fn configured_from(&self) -> PathBuf {
        let installed = self.values("--path").next().filter(|_| self.is_install());
        installed.map_or_else(|| self.directory.clone(), |path| self.directory.join(path))
    }

    /// The manifest that cargo started from, when it builds the crate in `package`.
    pub fn manifest(&self, package: &Path) -> Result<PathBuf> {
        if self.is_install() && self.values("--path").next().is_none() {
            // What is installed lies somewhere in cargo's home. A published crate has no patches.
            let is_known = match self.values("--git").next() {
                Some(repository) => is_checkout_of(repository, package),
                None => self.ignores_lock_file(),
            };
            let reason = "`cargo install` does not show where it has put the program's source";
            let unknown = || Error::UnknownWorkspace(reason.to_owned());
            return is_known.then(|| package.join("Cargo.toml")).ok_or_else(unknown);
        }
        match self.values("--manifest-path").next() {
            Some(manifest) => Ok(self.directory.join(manifest)),
            None => nearest(&self.configured_from(), "Cargo.toml"),
        }
    }

    /// Whether cargo took the newest version of every dependency, as `cargo install` does by default.
    pub fn ignores_lock_file(&self) -> bool {
        self.is_install() && !self.has("--locked") && !self.has("--frozen")
    }

    /// A path that was given to cargo, made absolute.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.directory.join(path)
    }

    /// The settings given with `--config`: each a line of TOML, or a file.
    pub fn settings(&self) -> impl Iterator<Item = &OsStr> {
        self.values("--config")
    }

    /// The arguments that make another cargo resolve dependencies as this one did.
    pub fn resolution_arguments(&self) -> Vec<&OsStr> {
        let offline =
            (self.has("--offline") || self.has("--frozen")).then_some("--offline".as_ref());
        self.settings().flat_map(|setting| ["--config".as_ref(), setting]).chain(offline).collect()
    }

    fn is_install(&self) -> bool {
        let mut words = self.arguments.iter().map(|word| word.to_string_lossy());
        while let Some(word) = words.next() {
            if OPTIONS_WITH_VALUES.contains(&&*word) {
                words.next();
            } else if !word.starts_with('-') {
                return word == "install";
            }
        }
        false
    }

    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|word| word == flag)
    }

    /// What follows each `option`, as the next word or after `=`.
    fn values(&self, option: &'static str) -> impl Iterator<Item = &OsStr> {
        self.arguments.iter().enumerate().filter_map(move |(index, word)| {
            match word.to_str()?.strip_prefix(option)? {
                "" => self.arguments.get(index + 1).map(OsString::as_os_str),
                rest => rest.strip_prefix('=').map(OsStr::new),
            }
        })
    }
}

/// Whether `directory` lies in cargo's checkout of `repository`, which is `checkouts/NAME-HASH`.
fn is_checkout_of(repository: &OsStr, directory: &Path) -> bool {
    let name = Path::new(repository).file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".git");
    let checkout = directory.iter().skip_while(|&folder| folder != "checkouts").nth(1);
    checkout
        .and_then(|folder| folder.to_str()?.rsplit_once('-'))
        .is_some_and(|(checked_out, _)| checked_out.eq_ignore_ascii_case(name))
}

/// The file of this name in `directory`, or the closest above it.
pub(crate) fn nearest(directory: &Path, name: &str) -> Result<PathBuf> {
    let found = directory.ancestors().map(|above| above.join(name)).find(|file| file.is_file());
    found.ok_or_else(|| {
        Error::UnknownWorkspace(format!("there is no {name} in or above {}", directory.display()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cargo(line: &str) -> Invocation {
        let arguments = line.split(' ').map(OsString::from).collect();
        Invocation { directory: "/start".into(), arguments }
    }

    #[test]
    fn options_are_read_in_both_spellings() {
        for line in ["build --manifest-path a/Cargo.toml", "build --manifest-path=a/Cargo.toml"] {
            assert_eq!(
                cargo(line).manifest("/package".as_ref()).unwrap(),
                Path::new("/start/a/Cargo.toml")
            );
        }
        assert_eq!(
            cargo("--config a=1 test --frozen --config=b.toml --configure").resolution_arguments(),
            ["--config", "a=1", "--config", "b.toml", "--offline"]
        );
    }

    #[test]
    fn only_the_subcommand_makes_an_install() {
        assert!(cargo("-v --color never install tool").is_install());
        assert!(!cargo("test install").is_install());
        assert!(!cargo("--config install build").is_install());
    }
}
