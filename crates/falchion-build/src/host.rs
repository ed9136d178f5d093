//! The packages that the host build links, as the compiler's command line and cargo's files show them.
//!
//! Cargo names each library `NAME-HASH`. Beside it lies the list of its sources, and the folder
//! `.fingerprint/PACKAGE-HASH` has its features.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::compiler::Compiler;
use crate::error::{Result, at, read, run};
use crate::kernel_crate::files_in;
use crate::linked::{canonical, features_in};

/// How long a dependency may take from its metadata to its machine code.
const CODE_GENERATION_LIMIT: Duration = Duration::from_secs(1800);

/// A library beneath the crate being compiled.
pub(crate) struct HostPackage {
    pub name: String,
    /// The first source file of its library.
    pub root: PathBuf,
    library: String,
    fingerprint: PathBuf,
}

impl HostPackage {
    /// The packages that the rustc with these `arguments` links. Cargo gives paths relative to `workspace`.
    pub fn all(arguments: &[String], compiler: &Compiler, workspace: &Path) -> Result<Vec<Self>> {
        let libraries = libraries(arguments, compiler)?;
        let mut all = Vec::new();
        for folder in values(arguments, "-L").filter_map(|it| it.strip_prefix("dependency=")) {
            let fingerprints = fs::read_dir(Path::new(folder).with_file_name(".fingerprint"));
            for entry in fingerprints.into_iter().flatten().flatten() {
                let unit = entry.file_name().to_string_lossy().into_owned();
                let Some((name, hash)) = unit.rsplit_once('-') else { continue };
                let Some(library) = libraries.iter().find(|it| it.ends_with(hash)) else {
                    continue;
                };
                let sources = read(&Path::new(folder).join(format!("{library}.d")))?;
                let sources: Vec<PathBuf> = files_in(&sources).collect();
                let Some(root) = sources.first() else { continue };
                let metadata = Path::new(folder).join(format!("lib{library}.rmeta"));
                let other = other_workspace(&metadata, &sources, workspace);
                all.push(Self {
                    name: name.to_owned(),
                    root: canonical(&other.as_deref().unwrap_or(workspace).join(root)),
                    library: library.trim_end_matches(hash).trim_end_matches('-').to_owned(),
                    fingerprint: entry.path(),
                });
            }
        }
        Ok(all)
    }

    /// The features that it was compiled with.
    ///
    /// Cargo records them when the library is complete, but starts its users once it has metadata.
    pub fn features(&self) -> Result<Vec<String>> {
        let record = self.fingerprint.join(format!("lib-{}.json", self.library));
        let diagnostics = self.fingerprint.join(format!("output-lib-{}", self.library));
        let start = Instant::now();
        loop {
            if let Some(json) = read(&record).ok().filter(|json| json.ends_with('}')) {
                return Ok(features_in(&json));
            }
            let has_failed = read(&diagnostics).is_ok_and(|it| it.contains(r#""level":"error""#));
            if has_failed || start.elapsed() > CODE_GENERATION_LIMIT {
                let reason =
                    format!("`{}` did not compile, so its features are unknown", self.name);
                return Err(at(record)(io::Error::other(reason)));
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
}

/// The workspace in which a library was compiled, if its `sources` are not those of `workspace`.
///
/// In a shared target directory, cargo takes packages with the same name, version and path within
/// their workspaces for one. The library's `metadata` has the absolute path.
fn other_workspace(metadata: &Path, sources: &[PathBuf], workspace: &Path) -> Option<PathBuf> {
    const END_OF_STRING: u8 = 0xc1;
    let root = sources.first().filter(|root| root.is_relative())?;
    let suffix = format!("/{}", root.display());
    let strings = BufReader::new(fs::File::open(metadata).ok()?).split(END_OF_STRING);
    let bytes = strings.map_while(io::Result::ok).find(|it| it.ends_with(suffix.as_bytes()))?;
    // Other data comes before the path.
    let text = String::from_utf8_lossy(&bytes[..bytes.len() - suffix.len()]);
    let mut folders = text.match_indices('/').map(|(start, _)| Path::new(&text[start..]));
    let other = folders.find(|folder| folder.join(root).is_file())?;
    let differs = |file| fs::read(other.join(file)).ok() != fs::read(workspace.join(file)).ok();
    (other != workspace && sources.iter().any(differs)).then(|| other.to_owned())
}

/// The `NAME-HASH` of each library on the command line, and of each that those load.
fn libraries(arguments: &[String], compiler: &Compiler) -> Result<BTreeSet<String>> {
    let mut libraries = BTreeSet::new();
    for (_, file) in values(arguments, "--extern").filter_map(|it| it.split_once('=')) {
        let stem = Path::new(file).file_stem().and_then(OsStr::to_str).unwrap_or_default();
        let is_new = libraries.insert(stem.strip_prefix("lib").unwrap_or(stem).to_owned());
        if is_new && (file.ends_with(".rmeta") || file.ends_with(".rlib")) {
            let listing = run(compiler.command().args(["-Zls=root", file]))?;
            let loaded = listing.lines().skip_while(|&line| line != "=External Dependencies=");
            libraries.extend(loaded.filter_map(|line| line.split(' ').nth(1)).map(String::from));
        }
    }
    Ok(libraries)
}

/// What follows each `option` among rustc's `arguments`.
pub(crate) fn values<'a>(
    arguments: &'a [String],
    option: &'a str,
) -> impl Iterator<Item = &'a str> {
    arguments.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1])
}
