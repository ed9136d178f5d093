//! Where the packages of a build come from, as `cargo tree` prints it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq)]
pub(crate) enum Origin {
    Registry,
    Repository,
    Folder(PathBuf),
}

impl Origin {
    /// The origin of the package whose library starts in the file `root`. A checkout counts as a folder.
    pub fn of_root(root: &Path) -> Self {
        let holds = |name: &str| root.ancestors().find(|folder| folder.join(name).is_file());
        let package = holds("Cargo.toml").unwrap_or(root);
        let is_download = package.ancestors().nth(2).is_some_and(|it| it.ends_with("registry/src"));
        let is_vendored = package.join(".cargo-checksum.json").is_file();
        if is_download || is_vendored { Self::Registry } else { Self::Folder(package.to_owned()) }
    }

    /// The package's `src`, if a user can edit it.
    pub fn source_folder(&self) -> Option<PathBuf> {
        match self {
            Self::Folder(folder) => Some(folder.join("src")),
            Self::Registry | Self::Repository => None,
        }
    }
}

/// The names and origins of the packages beneath the root of a `tree` whose lines start with their depth.
pub(crate) fn packages_in(tree: &str) -> Vec<(String, Origin)> {
    let package = |line: &str| {
        let line = line.replacen(" (proc-macro)", "", 1);
        let (name, rest) = split_depth(&line).1.split_once(' ')?;
        let origin = match rest.split_once(" (").and_then(|(_, place)| place.strip_suffix(')')) {
            Some(place) if Path::new(place).is_absolute() => Origin::Folder(place.into()),
            Some(place) if !place.starts_with("registry ") => Origin::Repository,
            _ => Origin::Registry,
        };
        Some((name.to_owned(), origin))
    };
    // A repeated package has this mark, unless it has no dependencies.
    let lines = tree.lines().skip(1).filter(|line| !line.ends_with(" (*)"));
    let mut packages: Vec<_> = lines.filter_map(package).collect();
    packages.sort_by(|(first, _), (second, _)| first.cmp(second));
    packages.dedup();
    packages
}

/// The names of Falchion's layers in a shim's `tree`, and of all the packages that they use.
pub(crate) fn layers_in(tree: &str) -> BTreeSet<&str> {
    let version = concat!("v", env!("CARGO_PKG_VERSION"));
    let (mut layers, mut edges, mut path) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (depth, package) in tree.lines().map(split_depth) {
        let mut words = package.split(' ');
        let name = words.next().unwrap_or_default();
        // The shim is at depth 0, and the kernel crate at 1.
        if depth > 1 && name.starts_with("falchion") && words.next() == Some(version) {
            layers.insert(name);
        }
        path.truncate(depth);
        edges.extend(path.last().map(|&user| (user, name)));
        path.push(name);
    }
    while edges.iter().any(|&(user, used)| layers.contains(user) && layers.insert(used)) {}
    layers
}

fn split_depth(line: &str) -> (usize, &str) {
    let package = line.trim_start_matches(|character: char| character.is_ascii_digit());
    (line[..line.len() - package.len()].parse().unwrap_or_default(), package)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_source_is_told_apart() {
        let tree = "0shim v0.0.0 (/shim)\n\
                    1a v1.0.0 (/my files (old)/a)\n\
                    1b v1.0.0\n\
                    1c v1.0.0 (proc-macro) (https://example.com/c#0123abcd)\n\
                    1d v1.0.0 (registry `ours`)\n\
                    1b v1.0.0\n\
                    1a v1.0.0 (/my files (old)/a) (*)\n";
        let expected = [
            ("a", Origin::Folder("/my files (old)/a".into())),
            ("b", Origin::Registry),
            ("c", Origin::Repository),
            ("d", Origin::Registry),
        ];
        assert_eq!(packages_in(tree), expected.map(|(name, origin)| (name.to_owned(), origin)));
    }

    #[test]
    fn what_a_layer_uses_counts_as_a_layer_wherever_it_is_listed() {
        let tree = "0shim v0.0.0\n1falchion-mine vOURS\n2half v2.0.0\n3cfg-if v1.0.0\n\
                    2falchion-core vOURS\n3half v2.0.0 (*)\n2number v1.0.0\n2falchion-other v99.0.0\n";
        let tree = tree.replace("OURS", env!("CARGO_PKG_VERSION"));
        assert_eq!(Vec::from_iter(layers_in(&tree)), ["cfg-if", "falchion-core", "half"]);
    }
}
