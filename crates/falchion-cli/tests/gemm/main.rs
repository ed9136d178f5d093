//! `falchion gemm`, `falchion conv` and `falchion kernels`, run on the emulator as a user runs them, on files that
//! the tests write.

mod batches;
mod conv;
mod files;
#[path = "../folder/mod.rs"]
mod folder;
mod formats;
mod headers;
mod kernels;
mod layers;
#[cfg(target_os = "linux")]
mod memory;
mod products;
mod ranges;
mod refusals;
mod split_k;
mod types;

use std::process::Command;

use proptest::test_runner::{Config, RngSeed};

use self::folder::{Folder, Outcome};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

impl Folder {
    /// The result goes to `d.npy` unless the arguments say otherwise.
    fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(&format!("gemm {arguments}"));
        if !arguments.contains("--out ") {
            command.args(["--out", "d.npy"]);
        }
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(self.command(arguments))
    }

    /// Runs a command that must succeed without a warning, and returns `d.npy`.
    fn product(&self, arguments: &str) -> files::Saved {
        let Outcome { code, error, .. } = self.run(arguments);
        assert!(code == Some(0) && error.is_empty(), "{arguments}: {error}");
        files::Saved::read(&self.path("d.npy"))
    }

    /// Runs a command that must be [refused](Self::refused), with a result already there.
    #[track_caller]
    fn refuses(&self, arguments: &str, cause: &str) -> Outcome {
        self.write("d.npy", "precious");
        self.refused(self.command(arguments), cause)
    }
}
