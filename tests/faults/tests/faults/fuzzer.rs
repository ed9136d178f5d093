//! The program behind `cargo xtask fuzz`, on the emulator.

use std::process::Command;

/// Whether the fuzzer succeeds with these arguments, and all that it prints.
fn fuzz(arguments: &str) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_fuzz")).args(arguments.split(' ')).output();
    let output = output.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn it_counts_problems_and_kernels() {
    let (has_passed, text) = fuzz("--count 5 --seed 3");
    assert!(has_passed && text.starts_with("5 problems passed"), "{text}");
    let kernels = falchion::kernels::catalogue().count();
    let (has_passed, text) = fuzz(&format!("--every-kernel --shards {kernels} --shard 0"));
    assert!(has_passed && text.contains("1 of 1 kernels were reached"), "{text}");
}

/// With no time at all, any problem that is not over at once counts as a hang.
#[test]
fn a_hang_fails_the_run_and_can_be_replayed() {
    let (has_passed, text) = fuzz("--seed 3 --jobs 1 --timeout 0");
    assert!(!has_passed && text.starts_with("HANG"), "{text}");
    let (_, arguments) = text.trim_end().split_once("replay: cargo xtask fuzz ").unwrap();

    let (has_passed, replay) = fuzz(&arguments.replace("--timeout=0", "--timeout=3600"));
    let case =
        |text: &str| text[text.find("Case {").unwrap()..text.find("flaw").unwrap()].to_owned();
    assert!(has_passed, "{replay}");
    assert_eq!(case(&replay), case(&text));
}
