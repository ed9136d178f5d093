//! C programs on the header and the library.

mod c_program;

use std::fs;
use std::path::Path;
use std::process::Output;

fn run(source: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    let Output { status, stdout, stderr } =
        c_program::run(Path::new(source), ["falchion_c", "falchion"], folder.path(), variables);
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn the_example_verifies_both_routines() {
    assert_eq!(run("examples/example.c", &[]), (true, "SYRK is right\nGEMM is right\n".to_owned()));
}

#[test]
fn every_function_does_what_the_header_says() {
    assert_eq!(run("tests/interface.c", &[]), (true, "all passed\n".to_owned()));
    let [header, program] =
        ["include/falchion.h", "tests/interface.c"].map(|it| fs::read_to_string(it).unwrap());
    let names = Vec::from_iter(header.lines().filter_map(|line| {
        Some(line.strip_prefix("falchionStatus_t falchion")?.split_once('(')?.0)
    }));
    let is_called = |name: &str| {
        [format!("falchion{name}("), format!("##X##{}(", &name[1..])]
            .iter()
            .any(|it| program.contains(it))
    };
    assert!(names.len() > 50 && names.iter().all(|name| is_called(name)), "{names:?}");
}

#[test]
fn a_device_that_does_not_exist_is_a_status() {
    let (is_success, text) = run("examples/example.c", &[("FALCHION_DEVICE", "cuda:4096")]);
    assert!(!is_success && text.starts_with("falchionCreate: no usable GPU"), "{text}");
}
