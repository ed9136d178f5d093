//! What a path for output leads to.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::system;

/// Linux follows this many symbolic links too.
const MOST_LINKS: usize = 40;

pub enum Destination {
    /// A plain file, which need not exist yet, by a path without links.
    Plain(PathBuf),
    /// A copy of a descriptor that the program was started with, such as standard output. It shares
    /// the position and the append mode that the shell gave the original.
    Descriptor(File),
    /// A named pipe or a device.
    Special,
}

impl Destination {
    pub fn of(path: &Path) -> Result<Self> {
        let is_directory = path.is_dir() || path.to_string_lossy().ends_with(path::is_separator);
        ensure!(!is_directory, "it names a directory");
        let is_special = match fs::metadata(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            existing => existing.is_ok_and(|existing| !existing.is_file()),
        };
        let end = follow_links(path)?;
        Ok(match system::descriptor(&end) {
            Some(number) => Self::Descriptor(system::duplicate(number)?),
            None if is_special => Self::Special,
            None => Self::Plain(end),
        })
    }
}

/// The name at the end of a chain of links, whether or not a file has it. The chain also ends at
/// one of the program's descriptors.
pub fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path::absolute(path)?;
    for _ in 0..=MOST_LINKS {
        let (directory, name) = path.parent().zip(path.file_name()).context("it names no file")?;
        ensure!(directory.is_dir(), "there is no directory {}", directory.display());
        let directory = directory.canonicalize()?;
        let here = directory.join(name);
        if !here.is_symlink() || system::descriptor(&here).is_some() {
            return Ok(here);
        }
        path = directory.join(here.read_link()?);
    }
    bail!("it leads through too many links")
}
