//! The entry point for build scripts.

use std::env;
use std::path::{Path, PathBuf};

use crate::error::{Result, write};
use crate::invocation::{Invocation, nearest};
use crate::workspace::Workspace;
use crate::{Compiler, KernelCrate, Module, Sysroot};

/// Compiles the calling crate's kernels, if its `cuda` feature is on, for `kernel!` to embed.
///
/// Call it from `build.rs`. Without the feature it does nothing, and the kernels run on the
/// emulator alone. If compilation fails it prints the reason and fails the build.
pub fn compile_kernels() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_device_build = variable("CARGO_CFG_TARGET_ARCH") == "nvptx64";
    if is_device_build || env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    if let Err(error) = compile() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn compile() -> Result<()> {
    let compiler = Compiler::current()?;
    if compiler.version() != Compiler::TESTED_VERSION {
        let (version, tested) = (compiler.version(), Compiler::TESTED_VERSION);
        println!("cargo::warning=Falchion's kernels are tested with Rust {tested}, not {version}");
    }
    let out_dir = PathBuf::from(variable("OUT_DIR"));
    // `OUT_DIR` is `PROFILE/build/PACKAGE/out`. All kernel crates share one folder in `PROFILE`.
    let target_dir = out_dir.ancestors().nth(3).unwrap_or(&out_dir).join("falchion-device");
    let workspace = workspace_being_built(&out_dir)?;
    let compiled = KernelCrate::new(variable("CARGO_PKG_NAME"), variable("CARGO_MANIFEST_DIR"))
        .features(variable("CARGO_CFG_FEATURE").split(','))
        .compile_for(
            &workspace,
            &Sysroot::ensure(&compiler)?,
            &out_dir.join("shim"),
            &target_dir,
        )?;
    watch(&compiled.sources, &workspace, &out_dir);
    write_index(&compiled.modules, &out_dir)?;
    println!("cargo::rustc-cfg=falchion_ptx");
    Ok(())
}

/// The workspace that the user names, or else that of the running cargo, or else that which holds
/// the target directory.
fn workspace_being_built(out_dir: &Path) -> Result<Workspace> {
    let (named, parent) = (env::var_os("FALCHION_WORKSPACE"), Invocation::of_parent());
    let manifest = match (named, &parent) {
        (Some(folder), Some(cargo)) => cargo.resolve(folder).join("Cargo.toml"),
        (Some(folder), None) => Path::new(&folder).join("Cargo.toml"),
        (None, Some(cargo)) => cargo.manifest(variable("CARGO_MANIFEST_DIR").as_ref())?,
        (None, None) => nearest(out_dir, "Cargo.toml")?,
    };
    let folder = manifest.parent().unwrap_or(&manifest);
    Workspace::locate(&manifest, parent.unwrap_or_else(|| Invocation::in_directory(folder)))
}

/// Tells cargo when the PTX is stale. It would not run a script again because a dependency changed.
fn watch(sources: &[PathBuf], workspace: &Workspace, out_dir: &Path) {
    for source in sources {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    println!("cargo::rerun-if-env-changed=FALCHION_WORKSPACE");
    if !out_dir.starts_with(&workspace.root) {
        // Workspaces that share a target directory share this script's output, but not their patches.
        println!("cargo::rerun-if-env-changed=PWD");
    }
    if workspace.is_patched_by_arguments() {
        // A missing file always counts as changed.
        println!("cargo::rerun-if-changed={}", out_dir.join("missing").display());
    }
}

/// Writes the modules, and a macro that maps a kernel's name to its text and parameter layout.
fn write_index(modules: &[Module], out_dir: &Path) -> Result<()> {
    let mut index = String::from("macro_rules! falchion_ptx {\n");
    for Module { name, text, parameter: (size, align), .. } in modules {
        let path = out_dir.join(format!("{name}.ptx"));
        write(&path, text)?;
        index +=
            &format!("    ({name}) => {{ Some((include_str!({path:?}), {size}, {align})) }};\n");
    }
    index += "    ($host_only:ident) => { None };\n}\n";
    write(&out_dir.join("falchion_ptx.rs"), &index)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: call this from a build script"))
}
