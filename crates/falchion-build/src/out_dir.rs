//! What a kernel crate's build leaves in its `OUT_DIR`, and what it is told through the environment.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Result, at, write};
use crate::kernel_crate::KernelCrate;
use crate::ptx::Module;
use crate::shim::Shim;
use crate::workspace::Workspace;

/// The file with the macro that maps a kernel's name to its PTX and parameter layout.
pub(crate) const INDEX: &str = "falchion_ptx.rs";
/// The files with the messages and the tree of the build script's device build. Packaged PTX has none.
pub(crate) const RECORD: [&str; 2] = ["device-messages.json", "device-tree.txt"];

/// The variables in which the build script gives the host's compilation what only a script is told.
pub(crate) const RUSTC: &str = "FALCHION_SCRIPT_RUSTC";
pub(crate) const FEATURES: &str = "FALCHION_SCRIPT_FEATURES";
pub(crate) const WORKSPACE: &str = "FALCHION_SCRIPT_WORKSPACE";

/// The crate that cargo is building.
pub(crate) struct Build {
    pub package: PathBuf,
    pub out_dir: PathBuf,
    pub target_dir: PathBuf,
}

impl Build {
    pub fn current() -> Self {
        let out_dir = PathBuf::from(variable("OUT_DIR"));
        // `OUT_DIR` is `PROFILE/build/PACKAGE/out`. All kernel crates share one folder in `PROFILE`.
        let target_dir = out_dir.ancestors().nth(3).unwrap_or(&out_dir).join("falchion-device");
        let package = variable("CARGO_MANIFEST_DIR").into();
        Self { package, target_dir, out_dir }
    }

    /// The crate with these `features`, which commas separate.
    pub fn kernels(&self, features: &str) -> KernelCrate {
        KernelCrate::new(variable("CARGO_PKG_NAME"), &self.package).features(features.split(','))
    }

    pub fn shim<'a>(&'a self, kernels: &KernelCrate, workspace: &'a Workspace) -> Result<Shim<'a>> {
        kernels.shim(workspace, &self.target_dir)
    }
}

/// Writes the modules and their index to `folder`, and returns the files.
pub(crate) fn write_index(modules: &[Module], folder: &Path) -> Result<Vec<PathBuf>> {
    fs::create_dir_all(folder).map_err(at(folder))?;
    let (mut index, mut files) = (String::from("macro_rules! falchion_ptx {\n"), Vec::new());
    for Module { name, text, parameter: (size, align), .. } in modules {
        let path = folder.join(format!("{name}.ptx"));
        write(&path, text)?;
        index +=
            &format!("    ({name}) => {{ Some((include_str!({path:?}), {size}, {align})) }};\n");
        files.push(path);
    }
    index += "    ($host_only:ident) => { None };\n}\n";
    write(&folder.join(INDEX), &index)?;
    files.push(folder.join(INDEX));
    Ok(files)
}

pub(crate) fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: call this from a build script"))
}
