//! The README and the pages of `docs/`, read for the tests that keep them true.

mod doctests;
mod page;

use std::fs;
use std::path::{Path, PathBuf};

pub use page::{Block, Page};

/// A path from the repository's root.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// Every file beneath `folder` with this extension, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> = paths
        .flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    files.sort();
    files
}

/// The README and every page of `docs/`.
pub fn pages() -> Vec<Page> {
    let paths = [repository("README.md")].into_iter().chain(files(&repository("docs"), "md"));
    paths.map(Page::read).collect()
}
