//! A copy of the checkout with the PTX added, from which everything is packaged.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::ptx;
use crate::shell::Run;
use crate::workspace::Workspace;

pub const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// The contents of files, by their paths.
type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Brings the copy up to date, and returns its folder.
pub fn write(workspace: &Workspace) -> Result<PathBuf> {
    let mut files = checkout(&workspace.root)?;
    for package in &workspace.packages {
        let folder = package.directory.strip_prefix(&workspace.root)?;
        for licence in LICENCES {
            files.insert(folder.join(licence), fs::read(workspace.root.join(licence))?);
        }
    }
    for package in workspace.kernel_crates().filter(|package| package.is_published) {
        let folder = package.directory.strip_prefix(&workspace.root)?;
        let ptx = ptx::files_to_package(workspace, package)?;
        files.extend(ptx.into_iter().map(|(path, text)| (folder.join(path), text.into_bytes())));
    }
    let stage = workspace.target_dir.join("dist-build/source");
    mirror(&files.into_iter().map(|(path, bytes)| (stage.join(path), bytes)).collect(), &stage)?;
    Ok(stage)
}

/// The files that git does not ignore, as they are now.
fn checkout(root: &Path) -> Result<Files> {
    let list = Command::new("git")
        .args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        .current_dir(root)
        .read()?;
    (list.split_terminator('\0').filter(|path| root.join(path).is_file()))
        .map(|path| Ok((path.into(), fs::read(root.join(path))?)))
        .collect()
}

/// Leaves just `files` beneath `folder`. Those that are right stay untouched, so cargo rebuilds little.
fn mirror(files: &Files, folder: &Path) -> Result<()> {
    for (path, bytes) in files {
        if fs::read(path).ok().as_ref() != Some(bytes) {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    remove_others(files, folder)
}

fn remove_others(files: &Files, folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_others(files, &entry.path())?;
        } else if !files.contains_key(&entry.path()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_loses_what_is_gone_and_keeps_what_is_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let write = |files: &[(&str, &str)]| {
            let files = files.iter().map(|&(name, text)| (path(name), text.into())).collect();
            mirror(&files, folder.path()).unwrap();
        };
        write(&[("a/same", "1"), ("a/changed", "2"), ("a/ptx/gone", "3")]);
        fs::File::open(path("a/same")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        write(&[("a/same", "1"), ("a/changed", "4")]);

        assert_eq!(path("a/same").metadata().unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
        assert_eq!(fs::read_to_string(path("a/changed")).unwrap(), "4");
        assert!(!path("a/ptx/gone").exists());
    }
}
