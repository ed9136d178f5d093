//! Cargo's configuration files, and the aliases in them.

use std::env;
use std::path::{Path, PathBuf};

use crate::error::read;
use crate::manifest::{self, items};

/// The configuration files that cargo reads in `directory`, the closest first.
pub(crate) fn files(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(dirs::home_dir()?.join(".cargo")));
    (directory.ancestors().map(|above| above.join(".cargo")).chain(home))
        .flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name)))
        .filter(|file| file.is_file())
}

/// The arguments that the alias `name` stands for in `directory`.
pub(crate) fn alias(name: &str, directory: &Path) -> Option<Vec<String>> {
    let words = |line: &str| line.split_whitespace().map(String::from).collect();
    let in_file = |file: PathBuf| {
        let text = read(&file).ok()?;
        let settings = manifest::parse(&text, &file).ok()?;
        let aliases = settings.get("alias")?.get_ref();
        match aliases.get(name)?.get_ref().as_str() {
            Some(line) => Some(words(line)),
            None => items(aliases, name).map(|word| word.as_str().map(String::from)).collect(),
        }
    };
    let variable = format!("CARGO_ALIAS_{}", name.to_uppercase().replace('-', "_"));
    env::var(variable).ok().as_deref().map(words).or_else(|| files(directory).find_map(in_file))
}
