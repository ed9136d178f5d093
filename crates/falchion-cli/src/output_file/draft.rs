//! A file that takes its place only once it is complete.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Result, ensure};
use tempfile::{Builder, TempPath};

/// Where the file system allows it, a draft has no name while it is written, so that no signal can
/// leave it behind. Elsewhere its name is a visible one that says what it is.
pub struct Draft<'a> {
    file: File,
    name: Option<TempPath>,
    path: &'a Path,
    directory: &'a Path,
}

impl<'a> Draft<'a> {
    /// An empty draft for the absolute `path`, with the permissions of the file that is there.
    pub fn new(path: &'a Path) -> Result<Self> {
        let directory = path.parent().unwrap_or(path);
        let (file, name) = match unnamed::create(directory) {
            Some(file) => (file, None),
            None => {
                // `create_new` gives the usual permissions, where a temporary file's are private.
                let named = names().make_in(directory, |name| File::create_new(name))?;
                let (file, name) = named.into_parts();
                (file, Some(name))
            }
        };
        if let Ok(existing) = fs::metadata(path) {
            ensure!(!existing.permissions().readonly(), "it is read-only");
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { file, name, path, directory })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Puts the draft at its path, in place of any file there.
    pub fn publish(self) -> io::Result<()> {
        let path = self.path;
        Ok(self.finish()?.persist(path)?)
    }

    /// Puts the draft at its path, or fails with `AlreadyExists`.
    pub fn publish_as_new(self) -> io::Result<()> {
        let path = self.path;
        Ok(self.finish()?.persist_noclobber(path)?)
    }

    /// Gets the contents onto the disk, and gives the draft a name to be renamed from.
    fn finish(self) -> io::Result<TempPath> {
        self.file.sync_all()?;
        let link = |name: &Path| unnamed::link(&self.file, name);
        match self.name {
            Some(name) => Ok(name),
            None => Ok(names().make_in(self.directory, link)?.into_temp_path()),
        }
    }
}

fn names() -> Builder<'static, 'static> {
    let mut names = Builder::new();
    names.prefix("falchion-").suffix(".partial");
    names
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    pub fn create(directory: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        rustix::fs::open(directory, flags, Mode::from_raw_mode(0o666)).ok().map(File::from)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let entry = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, entry, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
