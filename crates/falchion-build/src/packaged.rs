//! PTX that comes with a package, so that its users need no `rust-src`.
//!
//! The package's folder `ptx` has a module for each kernel, and a list of the packages that went into
//! them. The modules stand in for a compilation only while none of those is patched or edited.

use std::collections::BTreeMap;
use std::fs;
use std::hash::Hasher;
use std::path::{Path, PathBuf};

use twox_hash::XxHash64;

use crate::error::{Result, at, read};
use crate::origin::Origin;
use crate::ptx::Module;

const FOLDER: &str = "ptx";

/// Each line has a package's name, and the digest of its source unless it came from a registry.
const SOURCES: &str = "sources.txt";

/// The PTX in a package.
pub(crate) struct Packaged {
    folder: PathBuf,
    digests: BTreeMap<String, String>,
}

impl Packaged {
    /// The files that a package needs for these `modules`, by their paths within it.
    pub fn files(
        modules: &[Module],
        packages: &[(String, Origin)],
    ) -> Result<Vec<(PathBuf, String)>> {
        let mut sources = String::new();
        for (name, origin) in packages {
            sources += &match origin.source_folder() {
                Some(folder) => format!("{name} {}\n", digest(&folder)?),
                None => format!("{name}\n"),
            };
        }
        let modules = modules.iter().map(|it| (format!("{}.ptx", it.name), it.text.clone()));
        let files = modules.chain([(SOURCES.to_owned(), sources)]);
        Ok(files.map(|(name, text)| (Path::new(FOLDER).join(name), text)).collect())
    }

    /// The PTX that the package in `directory` brings, if it brings any.
    pub fn find(directory: &Path) -> Result<Option<Self>> {
        let folder = directory.join(FOLDER);
        if !folder.join(SOURCES).exists() {
            return Ok(None);
        }
        let entry = |line: &str| {
            let (name, digest) = line.split_once(' ').unwrap_or((line, ""));
            (name.to_owned(), digest.to_owned())
        };
        let digests = read(&folder.join(SOURCES))?.lines().map(entry).collect();
        Ok(Some(Self { folder, digests }))
    }

    /// The first of the host's `packages` that went into the PTX, but from another source.
    ///
    /// What a registry holds never changes, and the layers name each other's exact versions.
    pub fn first_changed<'a>(&self, packages: &'a [(String, Origin)]) -> Result<Option<&'a str>> {
        for (name, origin) in packages.iter().filter(|(_, origin)| *origin != Origin::Registry) {
            let Some(recorded) = self.digests.get(name) else { continue };
            let present = origin.source_folder().map(|folder| digest(&folder)).transpose()?;
            if present.as_ref() != Some(recorded) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    pub fn modules(&self) -> Result<Vec<Module>> {
        let module = |path: PathBuf| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            Module::from_text(&name, read(&path)?)
        };
        files_with("ptx", &self.folder)?.into_iter().map(module).collect()
    }
}

/// A hash of the names and contents of the Rust files beneath `folder`.
fn digest(folder: &Path) -> Result<String> {
    let mut hasher = XxHash64::default();
    for file in files_with("rs", folder)? {
        let name = file.strip_prefix(folder).unwrap_or(&file).iter().map(|it| it.to_string_lossy());
        // Lines, because git may have changed their endings in a vendored copy.
        for text in name.chain(read(&file)?.lines().map(Into::into)) {
            hasher.write(text.as_bytes());
            hasher.write(b"\n");
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}

/// The files with this extension beneath `folder`, in order.
fn files_with(extension: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let path = entry.map_err(at(folder))?.path();
        if path.is_dir() {
            files.extend(files_with(extension, &path)?);
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
