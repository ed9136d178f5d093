//! A folder with its own cargo home, in which tiny crates and repositories are written and built.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

/// A kernel whose PTX shows `number::VALUE`, and that value as the host sees it.
const KERNELS: &str = r#"
#![no_std]

pub use number::VALUE;

#[cfg(not(target_arch = "nvptx64"))]
pub mod host {
    extern crate embed;
    embed::index!();
    pub const PTX: Option<(&str, usize, usize)> = falchion_ptx!(show);
}

#[cfg(target_arch = "nvptx64")]
#[no_mangle]
unsafe extern "ptx-kernel" fn show() {
    core::arch::asm!(
        "// falchion-kernel capability=90 block=1,1,1 cluster=1,1,1 resident=1 size=0 align=1 params=none",
        "// value <{}>",
        const VALUE,
    );
}
"#;

const APP: &str = r#"
fn main() {
    let (ptx, _, _) = kernels::host::PTX.unwrap();
    let on_device = ptx.split("// value <").nth(1).unwrap().split('>').next().unwrap();
    print!("{} {on_device}", kernels::VALUE);
}
"#;

const SCRIPT: &str = env!("CARGO_BIN_EXE_falchion-test-build-script");

/// Stands in for the macro that `kernel!` calls.
const MACRO: &str = r#"
#[proc_macro]
pub fn index(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let output = std::process::Command::new(env!("SCRIPT")).args(std::env::args()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().parse().unwrap()
}
"#;

/// The folder with [`MACRO`], compiled once as the crate `embed`.
static MACRO_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("same-source");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("embed.rs"), MACRO).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2021", "--crate-type=proc-macro", "--extern=proc_macro"]);
    succeed(rustc.arg(folder.join("embed.rs")).arg("--out-dir").arg(&folder).env("SCRIPT", SCRIPT));
    folder
});

pub struct World(TempDir);

impl World {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("same source ").unwrap())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(path)
    }

    /// The address of a repository, quoted for TOML.
    pub fn url(&self, repository: &str) -> String {
        format!("'file://{}'", self.path(repository).display()).replace(' ', "%20")
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    pub fn manifest(&self, folder: &str, name: &str, rest: &str) {
        let package = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'");
        self.write(&format!("{folder}/Cargo.toml"), &format!("{package}\n{rest}\n"));
    }

    /// Writes the crate `number`, with this `VALUE`.
    pub fn number(&self, folder: &str, value: u32) {
        self.manifest(folder, "number", "");
        self.set_value(folder, value);
    }

    pub fn set_value(&self, folder: &str, value: u32) {
        let source = format!("#![no_std]\npub const VALUE: u32 = {value};\n");
        self.write(&format!("{folder}/src/lib.rs"), &source);
    }

    /// Writes the crate `kernels`, which takes `number` from this source.
    pub fn kernels(&self, folder: &str, number: &str) {
        let rest = format!("[features]\ncuda = []\n[dependencies]\nnumber = {{ {number} }}");
        self.manifest(folder, "kernels", &rest);
        self.write(&format!("{folder}/src/lib.rs"), KERNELS);
        let script = format!(
            "use std::os::unix::process::CommandExt;\n\
             fn main() {{\n\
                 println!(\"cargo::rustc-link-search={{}}\", {:?});\n\
                 panic!(\"{{}}\", std::process::Command::new({SCRIPT:?}).exec())\n\
             }}",
            *MACRO_FOLDER
        );
        self.write(&format!("{folder}/build.rs"), &script);
    }

    /// Writes a program that prints both values. It takes `kernels` from this source, and its
    /// manifest ends in `tables`.
    pub fn app(&self, folder: &str, kernels: &str, tables: &str) {
        let dependency = format!("kernels = {{ {kernels}, features = ['cuda'] }}");
        self.manifest(
            folder,
            folder,
            &format!("[workspace]\n[dependencies]\n{dependency}\n{tables}"),
        );
        self.write(&format!("{folder}/src/main.rs"), APP);
    }

    /// Makes `number` and `kernels` in the folder `vendor` the registry of `app`.
    pub fn serve_vendored_to(&self, app: &str) {
        for package in ["number", "kernels"] {
            self.write(&format!("vendor/{package}/.cargo-checksum.json"), r#"{"files":{}}"#);
        }
        let sources = "source.crates-io.replace-with = 'copy'\nsource.copy.directory = '../vendor'";
        self.write(&format!("{app}/.cargo/config.toml"), sources);
    }

    /// Commits all that is in `repository`, to the branch `work/next`.
    pub fn commit(&self, repository: &str) {
        for arguments in ["init --initial-branch=work/next", "add .", "commit --message=Change"] {
            let mut git = Command::new("git");
            git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.path(repository));
            succeed(git.args(arguments.split(' ')));
        }
    }

    /// Cargo, as a shell in `folder` starts it.
    pub fn cargo(&self, folder: &str, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments.split(' ')).current_dir(self.path(folder));
        cargo.env("PWD", self.path(folder)).env("CARGO_HOME", self.path("home"));
        // Offline, cargo would not even clone from a folder. Nothing here names another place.
        for name in ["NET_OFFLINE", "TARGET_DIR", "BUILD_TARGET_DIR", "BUILD_BUILD_DIR"] {
            cargo.env_remove(format!("CARGO_{name}"));
        }
        cargo.env_remove("FALCHION_WORKSPACE");
        cargo
    }
}

/// What a command that succeeds prints.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs an app, whose host and device code must both have this value.
#[track_caller]
pub fn assert_both_see(value: u32, command: &mut Command) {
    assert_eq!(succeed(command), format!("{value} {value}"));
}

/// Runs an app likewise, for which cargo must compile nothing.
#[track_caller]
pub fn assert_fresh(value: u32, command: &mut Command) {
    let output = command.arg("--verbose").output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(!log.contains("Compiling"), "{log}");
    assert_eq!(String::from_utf8_lossy(&output.stdout), format!("{value} {value}"), "{log}");
}

#[track_caller]
pub fn assert_refused(reason: &str, command: &mut Command) {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && errors.contains(reason), "{errors}");
}
