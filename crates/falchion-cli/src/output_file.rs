//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};

/// Gives `path` the bytes that `contents` writes. If anything fails, an existing file is unchanged.
///
/// A file that is replaced keeps its permissions, and a symbolic link to it stays a link.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    replace(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Whether writing one path would replace the other, which need not exist yet.
pub fn is_same(first: &Path, second: &Path) -> bool {
    let resolved = |path: &Path| {
        let path = path::absolute(path).ok()?;
        let in_its_directory = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(in_its_directory)
    };
    resolved(first).is_some_and(|first| Some(first) == resolved(second))
}

/// Refuses now a `path` that could not be written after the work.
pub fn check(path: &Path) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    let is_directory = path.is_dir() || path.to_string_lossy().ends_with(path::is_separator);
    ensure!(!is_directory, "{}: it names a directory", context());

    match fs::metadata(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).with_context(context),
        // Opening a pipe and closing it again would end it for its reader.
        Ok(existing) if !existing.is_file() => Ok(()),
        _ => rehearse(path),
    }
}

/// Begins to write `path`, and gives up at the point where only the contents are missing.
fn rehearse(path: &Path) -> Result<()> {
    let mut was_opened = false;
    let outcome = write(path, |_| {
        was_opened = true;
        bail!("a rehearsal")
    });
    if was_opened { Ok(()) } else { outcome }
}

fn replace(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A pipe or a terminal has no contents to keep, and must not be replaced by a file.
        return fill(&File::create(path)?, contents);
    }
    let path = if existing.is_some() { fs::canonicalize(path)? } else { path::absolute(path)? };
    let directory = path.parent().unwrap_or(&path);
    ensure!(directory.is_dir(), "there is no directory {}", directory.display());

    // `create_new` gives the usual permissions, where a temporary file's are private.
    let temporary = tempfile::Builder::new().make_in(directory, |name| File::create_new(name))?;
    if let Some(existing) = existing {
        ensure!(!existing.permissions().readonly(), "it is read-only");
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    fill(temporary.as_file(), contents)?;
    temporary.as_file().sync_all()?;
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

fn fill(file: &File, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut writer = BufWriter::new(file);
    contents(&mut writer)?;
    Ok(writer.flush()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_half_way_leaves_the_old_file_and_nothing_else() -> Result<()> {
        let directory = tempfile::tempdir()?;
        let path = directory.path().join("out");
        fs::write(&path, "old")?;

        let result = write(&path, |file| {
            file.write_all(&[0; 100_000])?;
            anyhow::bail!("the disk is full")
        });

        assert!(format!("{:#}", result.unwrap_err()).ends_with("out: the disk is full"));
        assert_eq!(fs::read_to_string(&path)?, "old");
        assert_eq!(fs::read_dir(&directory)?.count(), 1);
        Ok(())
    }

    #[test]
    fn a_new_file_has_the_usual_permissions() -> Result<()> {
        let directory = tempfile::tempdir()?;
        let (usual, new) = (directory.path().join("usual"), directory.path().join("new"));
        fs::write(&usual, "")?;
        write(&new, |_| Ok(()))?;
        assert_eq!(fs::metadata(new)?.permissions(), fs::metadata(usual)?.permissions());
        Ok(())
    }

    #[cfg(unix)]
    #[test]
    fn a_replaced_file_keeps_its_permissions_and_its_links() -> Result<()> {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let directory = tempfile::tempdir()?;
        let (file, link) = (directory.path().join("file"), directory.path().join("link"));
        fs::write(&file, "old")?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640))?;
        symlink(&file, &link)?;

        write(&link, |file| Ok(file.write_all(b"new")?))?;

        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file)?, "new");
        assert_eq!(fs::metadata(&file)?.permissions().mode() & 0o777, 0o640);
        Ok(())
    }
}
