//! Running the program as a user does, in a directory of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A directory to run the program in.
pub struct Folder(TempDir);

/// How a run ended.
pub struct Outcome {
    pub code: Option<i32>,
    pub out: String,
    pub error: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    /// The program with no GPU in sight.
    pub fn program(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_falchion"));
        command.current_dir(self.0.path()).env("CUDA_VISIBLE_DEVICES", "-1");
        command.args(arguments.split(' '));
        command
    }

    /// Runs a command that must fail with one line that holds `cause`, and must change no file.
    #[track_caller]
    pub fn refused(&self, command: Command, cause: &str) -> Outcome {
        let (before, arguments) = (self.contents(), format!("{:?}", command.get_args()));
        let outcome = Outcome::of(command);
        let Outcome { code, error, .. } = &outcome;
        assert!(matches!(code, Some(1 | 2)), "{arguments}: {code:?} {error}");
        assert!(error.starts_with("error: ") && error.lines().count() == 1, "{error}");
        assert!(error.contains(cause), "{arguments}: {error}");
        assert!(self.contents() == before, "{arguments} changed a file");
        outcome
    }

    pub fn contents(&self) -> std::collections::BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }
}

impl Outcome {
    pub fn of(mut command: Command) -> Self {
        let output = command.output().unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, error }
    }
}
