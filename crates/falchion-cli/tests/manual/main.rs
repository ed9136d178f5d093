//! The manual's `falchion` commands, run by a shell as they are written, with no GPU in sight.

#![cfg(unix)]

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "../gemm/files.rs"]
mod files;
mod session;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use falchion_test_docs::{pages, repository};
use safetensors::Dtype;

use self::session::{Example, examples};

/// A suite is too large for the emulator, unless some rows are picked.
fn needs_a_gpu(command: &str) -> bool {
    (command.contains("--suite") || command.contains("--draw")) && !command.contains("--rows")
}

/// Writes the files that the commands name, with the shapes of GPT-2's.
fn write_inputs(folder: &Path) {
    let values = |count: usize| Vec::from_iter((0..count).map(|i| (i % 23) as f64 / 16.0 - 0.7));
    let model = files::checkpoint(&[
        ("h.0.mlp.c_fc.weight", Dtype::F32, &[768, 3072], &values(768 * 3072)),
        ("h.0.mlp.c_fc.bias", Dtype::F32, &[3072], &values(3072)),
    ]);
    fs::write(folder.join("model.safetensors"), model).unwrap();
    fs::write(folder.join("x.npy"), files::npy("<f4", [128, 768], &values(128 * 768))).unwrap();
    fs::create_dir(folder.join("benches")).unwrap();
    fs::copy(repository("benches/suite.csv"), folder.join("benches/suite.csv")).unwrap();
}

/// Runs the example in `folder`, and says how it differs from the page.
fn difference(example: &Example, folder: &Path) -> Option<String> {
    let programs = Path::new(env!("CARGO_BIN_EXE_falchion")).parent().unwrap();
    let output = (Command::new("/bin/sh").args(["-c", &example.command]).current_dir(folder))
        .env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()))
        .env("CUDA_VISIBLE_DEVICES", "-1")
        .output()
        .unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    let is_as_shown = output.status.success() && example.shows(&out);
    (!is_as_shown).then(|| format!("$ {}\n{out}{error}", example.command))
}

#[test]
fn every_command_succeeds_and_prints_what_its_page_shows() {
    let folder = tempfile::tempdir().unwrap();
    write_inputs(folder.path());

    let mut examples = Vec::from_iter(pages().iter().flat_map(examples));
    examples.retain(|Example { command, .. }| {
        command.starts_with("falchion ") && !needs_a_gpu(command)
    });
    assert!(!examples.is_empty(), "the manual has no command");

    let differences = examples.iter().filter_map(|example| difference(example, folder.path()));
    let differences = Vec::from_iter(differences);
    assert!(differences.is_empty(), "these differ from the manual:\n\n{}", differences.join("\n"));
}
