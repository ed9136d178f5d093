//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Gives `path` the bytes that `contents` writes. If anything fails, an existing file is unchanged.
///
/// A file that is replaced keeps its permissions, and a symbolic link to it stays a link.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    replace(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A pipe or a terminal has no contents to keep, and must not be replaced by a file.
        return fill(&File::create(path)?, contents);
    }
    let path =
        if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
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
