//! `falchion gemm` and `falchion kernels`, run on the emulator as a user runs them, on files that
//! the tests write.

mod batches;
mod files;
mod kernels;
mod layers;
mod products;
mod refusals;
mod split_k;
mod types;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A directory to run the program in.
struct Folder(TempDir);

/// How a run ended.
struct Outcome {
    code: Option<i32>,
    out: String,
    error: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    /// The program with no GPU in sight. The result goes to `d.npy` unless the arguments say otherwise.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_falchion"));
        command.current_dir(self.0.path()).env("CUDA_VISIBLE_DEVICES", "-1");
        command.arg("gemm").args(arguments.split(' '));
        if !arguments.contains("--out ") {
            command.args(["--out", "d.npy"]);
        }
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        let output = self.command(arguments).output().unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code(), out, error }
    }

    /// Runs a command that must succeed without a warning, and returns `d.npy`.
    fn product(&self, arguments: &str) -> files::Saved {
        let Outcome { code, error, .. } = self.run(arguments);
        assert!(code == Some(0) && error.is_empty(), "{arguments}: {error}");
        files::Saved::read(&self.path("d.npy"))
    }

    /// Runs a command that must fail with one line that holds `cause`, and must change no file.
    #[track_caller]
    fn refuses(&self, arguments: &str, cause: &str) -> Outcome {
        self.write("d.npy", "precious");
        let before = self.contents();
        let outcome = self.run(arguments);
        let Outcome { code, error, .. } = &outcome;
        assert!(matches!(code, Some(1 | 2)), "{arguments}: {code:?} {error}");
        assert!(error.starts_with("error: ") && error.lines().count() == 1, "{error}");
        assert!(error.contains(cause), "{arguments}: {error}");
        assert!(self.contents() == before, "{arguments} changed a file");
        outcome
    }

    fn contents(&self) -> std::collections::BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }
}
