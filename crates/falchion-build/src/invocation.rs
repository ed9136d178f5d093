//! The cargo command that is running a build script or the compiler.
//!
//! Cargo tells a build script nothing of the workspace that it is building, which need not be the
//! package's own. On Linux the script can read the command line and directory of that cargo.

use std::path::{Path, PathBuf};

use crate::config;
use crate::error::{Error, Result};

/// Cargo's options before its subcommand that take a value.
const OPTIONS_WITH_VALUES: [&str; 4] = ["--config", "--color", "-C", "-Z"];

/// Cargo's own subcommands that build. An alias cannot take their names.
const BUILT_IN: [&str; 12] = [
    "bench", "build", "check", "doc", "fix", "install", "package", "publish", "run", "rustc",
    "rustdoc", "test",
];

/// Where cargo was started, and with which arguments.
#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    directory: PathBuf,
    arguments: Vec<String>,
}

impl Invocation {
    /// A plain `cargo build` in `directory`.
    pub fn in_directory(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), arguments: Vec::new() }
    }

    /// The closest cargo among the ancestors of this process, if the system shows them.
    pub fn running() -> Option<Self> {
        let mut process = PathBuf::from("/proc/self");
        loop {
            let status = std::fs::read_to_string(process.join("status")).ok()?;
            let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
            process = Path::new("/proc").join(parent.trim());
            let line = std::fs::read(process.join("cmdline")).ok()?;
            let line = String::from_utf8_lossy(&line);
            let mut words = line.split_terminator('\0');
            if Path::new(words.next()?).ends_with("cargo") {
                let directory = process.join("cwd").read_link().ok()?;
                return Some(Self::expanded(directory, words.map(String::from).collect()));
            }
        }
    }

    /// Cargo with these `arguments`, its aliases expanded and without what follows `--`.
    fn expanded(directory: PathBuf, mut arguments: Vec<String>) -> Self {
        let mut final_names = Vec::from(BUILT_IN.map(String::from));
        while let Some(place) = subcommand_in(&arguments)
            && !final_names.contains(&arguments[place])
            && let Some(words) = config::alias(&arguments[place], &directory)
        {
            final_names.extend(arguments.splice(place..=place, words));
        }
        let arguments = arguments.into_iter().take_while(|word| word != "--").collect();
        Self { directory, arguments }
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
    pub fn settings(&self) -> impl Iterator<Item = &str> {
        self.values("--config")
    }

    /// The arguments that make another cargo resolve dependencies as this one did.
    pub fn resolution_arguments(&self) -> Vec<&str> {
        let offline = (self.has("--offline") || self.has("--frozen")).then_some("--offline");
        self.settings().flat_map(|setting| ["--config", setting]).chain(offline).collect()
    }

    fn is_install(&self) -> bool {
        subcommand_in(&self.arguments).is_some_and(|place| self.arguments[place] == "install")
    }

    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|word| word == flag)
    }

    /// What follows each `option`, as the next word or after `=`.
    fn values(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.arguments.iter().enumerate().filter_map(move |(index, word)| {
            match word.strip_prefix(option)? {
                "" => self.arguments.get(index + 1).map(String::as_str),
                rest => rest.strip_prefix('='),
            }
        })
    }
}

/// The place of the subcommand among cargo's `arguments`.
fn subcommand_in(arguments: &[String]) -> Option<usize> {
    let is_value =
        |place: usize| place > 0 && OPTIONS_WITH_VALUES.contains(&&*arguments[place - 1]);
    (0..arguments.len()).find(|&place| !arguments[place].starts_with('-') && !is_value(place))
}

/// Whether `directory` lies in cargo's checkout of `repository`, which is `checkouts/NAME-HASH`.
fn is_checkout_of(repository: &str, directory: &Path) -> bool {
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
        let arguments = line.split(' ').map(String::from).collect();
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
