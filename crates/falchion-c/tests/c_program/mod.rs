//! C programs that use one of the workspace's shared libraries.

use std::env;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Output};

/// Compiles `source` in `folder`, against the library that cargo has `built` under another name than it is `installed` by. Then runs
/// it on the emulator, with these `variables`.
pub fn run(
    source: &Path,
    [built, installed]: [&str; 2],
    folder: &Path,
    variables: &[(&str, &str)],
) -> Output {
    let (library, program) = (folder.join(format!("lib{installed}.so")), folder.join("program"));
    if !library.exists() {
        let tests = env::current_exe().unwrap();
        symlink(tests.with_file_name(format!("lib{built}.so")), &library).unwrap();
        let mut compiler = Command::new("cc");
        compiler
            .args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-rdynamic", "-Iinclude"])
            .arg(source)
            .arg(library)
            .arg("-o")
            .arg(&program);
        assert!(compiler.status().unwrap().success(), "{compiler:?} failed");
    }
    Command::new(program)
        .env("LD_LIBRARY_PATH", folder)
        .env("FALCHION_DEVICE", "emulator")
        .envs(variables.iter().copied())
        .output()
        .unwrap()
}
