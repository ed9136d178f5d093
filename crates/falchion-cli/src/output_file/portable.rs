//! The counterpart of `unix.rs` for systems where no path names a descriptor.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

use anyhow::{Result, bail};

pub fn descriptor(_: &Path) -> Option<i32> {
    None
}

pub fn duplicate(number: i32) -> Result<File> {
    bail!("descriptor {number} is not open for writing")
}

pub fn check_special(_: &Path) -> io::Result<()> {
    Ok(())
}

/// An append makes a file longer, so the length tells it from the file that it replaced.
pub fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    first.len() == second.len()
}
