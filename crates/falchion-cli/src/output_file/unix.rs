//! Descriptors, pipes and the identity of files, on Unix.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Result, ensure};

const DESCRIPTORS: &str = "/dev/fd";

/// The program's descriptor that `path` stands for, given that its directory has no links.
///
/// The file or pipe that standard output goes to stands for 1 by any name. A device does not, since
/// unrelated outputs share `/dev/null`.
pub fn descriptor(path: &Path) -> Option<i32> {
    let is_standard_output = || -> io::Result<bool> {
        let (named, out) = (fs::metadata(path)?, fs::metadata(format!("{DESCRIPTORS}/1"))?);
        Ok(is_same_file(&named, &out) && !named.file_type().is_char_device())
    };
    if is_standard_output().unwrap_or(false) {
        return Some(1);
    }
    let name = path.strip_prefix(fs::canonicalize(DESCRIPTORS).ok()?).ok()?;
    name.to_str()?.parse().ok()
}

/// A copy of the descriptor `number`, if that is open for writing.
pub fn duplicate(number: i32) -> Result<File> {
    let entry = fs::symlink_metadata(format!("{DESCRIPTORS}/{number}"));
    let is_writable = entry.is_ok_and(|entry| !entry.permissions().readonly());
    ensure!(is_writable, "descriptor {number} is not open for writing");
    // SAFETY: The descriptor is open, since it has an entry, and the program's other threads close none.
    Ok(unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()?.into())
}

/// Tries to open a device. A pipe is left alone, since closing it again would end it for its reader.
pub fn check_special(path: &Path) -> io::Result<()> {
    if !fs::metadata(path)?.file_type().is_fifo() {
        File::options().write(true).open(path)?;
    }
    Ok(())
}

pub fn is_same_file(first: &Metadata, second: &Metadata) -> bool {
    (first.dev(), first.ino()) == (second.dev(), second.ino())
}
