//! A program that calls the library as Fortran does. `cargo xtask test-blas` runs BLAS's own test programs.

#[path = "../../falchion-c/tests/c_program/mod.rs"]
mod c_program;

use std::path::Path;

/// The program's exit code, standard output and standard error.
fn run(variable: (&str, &str)) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    let output = c_program::run(
        Path::new("tests/caller.c"),
        ["falchion_fortran", "falchion_blas"],
        folder.path(),
        &[variable],
    );
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn errors_reach_the_program_and_only_the_triangle_is_written() {
    let (code, output, trace) = run(("FALCHION_TRACE", "1"));
    assert_eq!((code, &*output), (Some(0), "'DSYRK ' 7\n1 2 -7 -8 4 -9, 21 10\n"), "{trace}");
    let calls = Vec::from_iter(trace.lines().map(|line| line.split_once(" by ").unwrap().0));
    assert_eq!(calls, ["falchion: DSYRK 2x2 on emulator", "falchion: DTRMM 2x1 on emulator"]);
}

#[test]
fn without_a_device_the_program_stops() {
    for (device, cause) in
        [("cuda:4096", "no usable GPU"), ("gpu", "must be cuda, cuda:N or emulator")]
    {
        let (code, output, error) = run(("FALCHION_DEVICE", device));
        assert_eq!((code, &*output), (Some(1), "'DSYRK ' 7\n"));
        assert!(
            error.starts_with("falchion: DSYRK cannot run: ") && error.contains(cause),
            "{error}"
        );
    }
}
