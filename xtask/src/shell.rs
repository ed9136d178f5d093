//! Running other programs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// cargo with these arguments, in the workspace's root.
pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    command
}

/// Whether `program` is on the `PATH` and succeeds with `argument`.
pub fn works(program: &str, argument: &str) -> bool {
    Command::new(program).arg(argument).output().is_ok_and(|output| output.status.success())
}

/// Writes a file that can be run.
pub fn write_script(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}

/// Running a command that must succeed.
pub trait Run {
    /// Runs the command, and lets it print.
    fn run(&mut self) -> Result<()>;
    /// Runs the command, and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let output = self
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot run `{line}`"))?;
        ensure!(output.status.success(), "`{line}` failed ({})", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
