//! Finding cuBLASLt. `cudarc` does not look for CUDA 13's unless it was built for CUDA 13.

use std::error::Error as _;
use std::path::Path;

use libloading::Library;

use crate::error::Error;

/// The unversioned link is the user's choice, so it comes first. Runtime packages have no such link.
const NAMES: &[&str] = match cfg!(windows) {
    true => &["cublasLt64_13.dll", "cublasLt64_12.dll"],
    false => &["libcublasLt.so", "libcublasLt.so.13", "libcublasLt.so.12"],
};

/// Why no library was loaded: what was wrong with each file that exists.
#[derive(Clone, Debug, Default)]
pub struct Unusable(pub Vec<String>);

impl From<Unusable> for Error {
    fn from(Unusable(causes): Unusable) -> Self {
        match causes.is_empty() {
            true => Self::NoCublas,
            false => Self::Cuda(format!("cuBLASLt cannot be used: {}", causes.join("; "))),
        }
    }
}

/// The first library that a driver for CUDA `driver_major` can run, and its version, such as 130100.
///
/// With an empty `folder`, the system's library path is searched.
pub fn find(folder: &Path, driver_major: usize) -> Result<(Library, usize), Unusable> {
    let mut causes = Vec::new();
    for name in NAMES {
        match open(&folder.join(name)) {
            Ok((library, version)) if version / 10_000 <= driver_major => {
                return Ok((library, version));
            }
            Ok((_, version)) => causes.push(format!(
                "{name} needs a driver for CUDA {}, and this one is for CUDA {driver_major}",
                version / 10_000
            )),
            // If a library that it depends on is missing, the loader names that one instead.
            Err(cause) if cause.contains(name) && cause.contains("No such file") => {}
            Err(cause) => causes.push(format!("{name} does not load ({cause})")),
        }
    }
    Err(Unusable(causes))
}

fn open(path: &Path) -> Result<(Library, usize), String> {
    // SAFETY: the library has no initialisers with preconditions, and that is the function's type.
    unsafe {
        let library = Library::new(path).map_err(loader_message)?;
        let version = library.get::<unsafe extern "C" fn() -> usize>("cublasLtGetVersion");
        let version = version.map_err(loader_message)?();
        Ok((library, version))
    }
}

/// What the system's loader said.
pub fn loader_message(error: libloading::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    /// Builds a library that has nothing but cuBLASLt's function for its version.
    fn install(folder: &Path, name: &str, version: usize) {
        let source = folder.join("stub.rs");
        let function =
            format!("#[no_mangle] extern \"C\" fn cublasLtGetVersion() -> usize {{ {version} }}");
        fs::write(&source, function).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.arg("--crate-type=cdylib").arg(source).arg("-o").arg(folder.join(name));
        assert!(rustc.status().unwrap().success());
    }

    fn version(folder: &Path, driver_major: usize) -> Result<usize, String> {
        let found = find(folder, driver_major);
        found.map(|(_, version)| version).map_err(|error| Error::from(error).to_string())
    }

    #[test]
    fn a_versioned_library_alone_is_found_and_the_newest_that_the_driver_runs_is_taken() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        install(folder, "libcublasLt.so.13", 130_100);
        assert_eq!(version(folder, 13), Ok(130_100));
        let refusal = version(folder, 12).unwrap_err();
        assert!(refusal.contains("libcublasLt.so.13 needs a driver for CUDA 13"), "{refusal}");

        install(folder, "libcublasLt.so.12", 120_901);
        assert_eq!([13, 12].map(|driver| version(folder, driver)), [Ok(130_100), Ok(120_901)]);

        fs::remove_file(folder.join("libcublasLt.so.13")).unwrap();
        assert_eq!(version(folder, 13), Ok(120_901));
    }

    #[test]
    fn a_library_that_is_missing_or_damaged_is_an_error_that_says_which() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(version(folder.path(), 13), Err(Error::NoCublas.to_string()));

        fs::write(folder.path().join("libcublasLt.so"), "no library").unwrap();
        let refusal = version(folder.path(), 13).unwrap_err();
        assert!(refusal.contains("libcublasLt.so does not load ("), "{refusal}");
    }
}
