//! What a `Cargo.lock` says, and whether the device's agrees with the host's.

use std::fmt;
use std::path::{Path, PathBuf};

use toml::de::DeValue;

use crate::error::{Error, Result, read};
use crate::manifest::{self, items, quoted};

const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// The packages that a build resolved.
pub(crate) struct LockFile {
    pub text: String,
    path: PathBuf,
    packages: Vec<Package>,
}

struct Package {
    id: PackageId,
    /// Each is `NAME`, `NAME VERSION` or `NAME VERSION (SOURCE)`, whichever is unique.
    dependencies: Vec<String>,
}

#[derive(PartialEq)]
struct PackageId {
    name: String,
    version: String,
    /// A path has none. That of a repository ends in `#COMMIT`.
    source: Option<String>,
    /// What a `[replace]` table puts in its place.
    replacement: Option<String>,
}

impl LockFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(read(path)?, path)
    }

    fn parse(text: String, path: &Path) -> Result<Self> {
        let packages = items(&manifest::parse(&text, path)?, "package").map(Package::new).collect();
        Ok(Self { text, path: path.to_owned(), packages })
    }

    /// The lines of a manifest that depend on the package in `directory` as this build does.
    ///
    /// A repository's crates must not be taken by the path of their checkout, since patches of that
    /// repository would then miss them.
    pub fn dependency_on(&self, name: &str, directory: &Path) -> Result<String> {
        let named: Vec<&PackageId> = self.ids().filter(|id| id.name == name).collect();
        let id = (named.iter().find(|id| id.is_unpacked_in(directory)))
            .or_else(|| named.iter().find(|id| named.len() == 1 || id.source.is_none()))
            .ok_or_else(|| {
                let (lock, directory) = (self.path.display(), directory.display());
                Error::UnknownWorkspace(format!("{lock} does not list `{name}` from {directory}"))
            })?;
        Ok(id.dependency(directory))
    }

    /// Fails unless each package of `device`, its `root` aside, is one of these and has the same
    /// dependencies.
    pub fn verify(&self, device: &Self, root: &str) -> Result<()> {
        for package in device.packages.iter().filter(|package| package.id.name != root) {
            let twin = self.packages.iter().find(|twin| twin.id == package.id);
            let twin = twin.ok_or_else(|| difference(&package.id, self.ids()))?;
            let on_host: Vec<&PackageId> = self.dependencies(twin).collect();
            if let Some(stray) = device.dependencies(package).find(|id| !on_host.contains(id)) {
                return Err(difference(stray, on_host.into_iter()));
            }
        }
        Ok(())
    }

    /// How many packages have this name.
    pub fn count(&self, name: &str) -> usize {
        self.ids().filter(|id| id.name == name).count()
    }

    fn ids(&self) -> impl Iterator<Item = &PackageId> {
        self.packages.iter().map(|package| &package.id)
    }

    fn dependencies<'a>(&'a self, package: &'a Package) -> impl Iterator<Item = &'a PackageId> {
        package.dependencies.iter().filter_map(|dependency| {
            let mut words = dependency.splitn(3, ' ');
            let (name, version) = (words.next()?, words.next());
            let source = words.next().map(|source| source.trim_matches(['(', ')']));
            // Among packages of one name and version, only that from a path is named without a source.
            (self.ids().filter(|id| id.name == name && version.is_none_or(|v| v == id.version)))
                .max_by_key(|id| id.source.as_deref().and_then(|s| s.split('#').next()) == source)
        })
    }
}

fn difference<'a>(device: &PackageId, host: impl Iterator<Item = &'a PackageId>) -> Error {
    let host: Vec<_> = host.filter(|id| id.name == device.name).map(PackageId::to_string).collect();
    Error::DifferentSource {
        package: device.name.clone(),
        host: if host.is_empty() { "none".to_owned() } else { host.join(" and ") },
        device: device.to_string(),
    }
}

impl Package {
    fn new(table: &DeValue<'_>) -> Self {
        let field = |key| Some(table.get(key)?.get_ref().as_str()?.to_owned());
        let id = PackageId {
            name: field("name").unwrap_or_default(),
            version: field("version").unwrap_or_default(),
            source: field("source"),
            replacement: field("replace"),
        };
        let dependencies = items(table, "dependencies").filter_map(DeValue::as_str);
        Self { id, dependencies: dependencies.map(String::from).collect() }
    }
}

impl PackageId {
    /// Cargo names a checkout for the start of its commit, and a download for its name and version.
    fn is_unpacked_in(&self, directory: &Path) -> bool {
        let Some(source) = &self.source else { return false };
        let mut folders = directory.iter().filter_map(|folder| folder.to_str());
        match source.split_once('#') {
            Some((_, commit)) => folders.any(|name| name.len() >= 7 && commit.starts_with(name)),
            None => directory.ends_with(format!("{}-{}", self.name, self.version)),
        }
    }

    fn dependency(&self, directory: &Path) -> String {
        let line = |key: &str, value: &str| format!("{key} = {}\n", quoted(value));
        let version = line("version", &format!("={}", self.version));
        let Some(source) = &self.source else { return line("path", &directory.to_string_lossy()) };
        if let Some(repository) = source.strip_prefix("git+") {
            // The commit is left to the lock file, or this would be another source than the host's.
            let repository = repository.split('#').next().unwrap_or(repository);
            let (url, query) = repository.split_once('?').unwrap_or((repository, ""));
            let reference = query.split_once('=').map(|(key, name)| line(key, &unescaped(name)));
            version + &line("git", url) + &reference.unwrap_or_default()
        } else if source == CRATES_IO {
            version
        } else {
            version + &line("registry-index", source.trim_start_matches("registry+"))
        }
    }
}

impl fmt::Display for PackageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.version, self.source.as_deref().unwrap_or("a path"))?;
        match self.replacement {
            Some(_) => f.write_str(" under `[replace]`, which must become a `[patch]`"),
            None => Ok(()),
        }
    }
}

/// Decodes the `%2F` and its kin of a URL.
fn unescaped(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part[2..].bytes())),
            None => bytes.extend("%".bytes().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From (name, version, source, dependency).
    fn lock(packages: &[(&str, &str, &str, &str)]) -> LockFile {
        let entry = |&(name, version, source, dependency): &(&str, &str, &str, &str)| {
            format!(
                "[[package]]\nname = {name:?}\nversion = {version:?}\nsource = {source:?}\n\
                 dependencies = [{dependency:?}]\n"
            )
            .replace("source = \"\"\n", "")
        };
        LockFile::parse(packages.iter().map(entry).collect(), Path::new("Cargo.lock")).unwrap()
    }

    #[test]
    fn a_dependency_must_be_the_same_of_several_that_the_host_has() {
        let git = "git+https://example.com/b#0123456789";
        let others = [("b", "1.0.0", "", ""), ("b", "1.0.0", git, ""), ("b", "2.0.0", "", "")];
        let spellings = ["b 1.0.0", "b 1.0.0 (git+https://example.com/b)", "b 2.0.0"];
        for (chosen, spelling) in spellings.into_iter().enumerate() {
            let host = lock(&[&[("a", "1.0.0", "", spelling)], &others[..]].concat());
            for (index, other) in others.into_iter().enumerate() {
                let device = lock(&[("shim", "0.0.0", "", "a"), ("a", "1.0.0", "", "b"), other]);
                match host.verify(&device, "shim") {
                    Ok(()) => assert_eq!(index, chosen),
                    Err(error) => assert!(index != chosen && error.to_string().contains("`b`")),
                }
            }
        }
    }

    #[test]
    fn the_directory_tells_which_package_of_a_name_is_meant() {
        let host = lock(&[
            ("a", "1.0.0", "", ""),
            ("a", "1.0.0", "git+https://example.com/a?branch=fix%2F%C3%A9#0123456789", ""),
            ("a", "2.0.0", CRATES_IO, ""),
            ("a", "3.0.0", "sparse+https://example.com/index/", ""),
        ]);
        let dependency = |directory: &str| host.dependency_on("a", Path::new(directory)).unwrap();
        assert_eq!(dependency("/home/a"), "path = \"/home/a\"\n");
        assert!(dependency("/git/0123456/a").ends_with("example.com/a\"\nbranch = \"fix/é\"\n"));
        assert_eq!(dependency("/registry/a-2.0.0"), "version = \"=2.0.0\"\n");
        assert!(dependency("/registry/a-3.0.0").contains("registry-index = \"sparse+https:"));
    }
}
