//! Writes a plain file whole or not at all, and anything else as a stream.

mod destination;
mod draft;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "portable.rs")]
mod system;

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

use self::destination::Destination;
use self::draft::Draft;

/// Gives `path` the bytes that `contents` writes. If anything fails, a plain file is unchanged.
///
/// A file that is replaced keeps its permissions, and a symbolic link stays a link.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let written = Destination::of(path).and_then(|destination| send(path, destination, contents));
    written.with_context(|| cannot_write(path))
}

/// Adds to `path` the text that `addition` makes from its present text. Processes that append to one
/// file take turns. A pipe or a device counts as empty.
pub fn append(path: &Path, addition: impl Fn(&str) -> Result<String>) -> Result<()> {
    while !try_append(path, &addition).with_context(|| cannot_write(path))? {}
    Ok(())
}

/// Refuses now a `path` that could not be written after the work.
pub fn check(path: &Path) -> Result<()> {
    let checked = Destination::of(path).and_then(|destination| match destination {
        Destination::Plain(path) => Draft::new(&path).map(drop),
        Destination::Descriptor(_) => Ok(()),
        Destination::Special => Ok(system::check_special(path)?),
    });
    checked.with_context(|| cannot_write(path))
}

/// Whether both paths lead to one plain file, which need not exist yet.
pub fn is_same(first: &Path, second: &Path) -> bool {
    let plain = |path: &Path| match fs::metadata(path) {
        Ok(existing) => path.canonicalize().ok().filter(|_| existing.is_file()),
        Err(_) => destination::follow_links(path).ok(),
    };
    plain(first).is_some_and(|first| Some(first) == plain(second))
}

/// Whether what is written to `path` arrives on standard output.
pub fn is_standard_output(path: &Path) -> bool {
    destination::follow_links(path).is_ok_and(|end| system::descriptor(&end) == Some(1))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Returns false, with nothing written, if another process made or replaced the file meanwhile.
fn try_append(path: &Path, addition: impl Fn(&str) -> Result<String>) -> Result<bool> {
    let (destination, mut text) = (Destination::of(path)?, String::new());
    let options = File::options().read(true).append(true).clone();
    let existing = path.is_file().then(|| options.open(path)).transpose()?;
    if let Some(mut file) = existing.as_ref() {
        file.lock().context("it cannot be locked")?;
        if !system::is_same_file(&file.metadata()?, &fs::metadata(path)?) {
            return Ok(false);
        }
        file.read_to_string(&mut text)?;
    }
    let added = addition(&text)?;
    let Destination::Plain(plain) = &destination else {
        return send(path, destination, |file| Ok(file.write_all(added.as_bytes())?))
            .map(|()| true);
    };
    let draft = Draft::new(plain)?;
    draft.file().write_all((text + &added).as_bytes())?;
    match if existing.is_some() { draft.publish() } else { draft.publish_as_new() } {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        published => Ok(published.map(|()| true)?),
    }
}

fn send(
    path: &Path,
    destination: Destination,
    contents: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    match destination {
        Destination::Plain(path) => {
            let draft = Draft::new(&path)?;
            fill(draft.file(), contents)?;
            Ok(draft.publish()?)
        }
        Destination::Descriptor(file) => fill(&file, contents),
        Destination::Special => fill(&File::options().write(true).open(path)?, contents),
    }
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
