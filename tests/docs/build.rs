//! Makes a doctest that names every path in the second column of `docs/cutlass.md`.

use std::path::Path;
use std::{env, fs};

const PAGE: &str = "../../docs/cutlass.md";

fn main() {
    println!("cargo::rerun-if-changed={PAGE}");
    let page = fs::read_to_string(PAGE).unwrap();
    let (present, _) = page.split_once("## What is absent").unwrap();
    let cells = present.lines().filter_map(|line| line.strip_prefix('|')?.split('|').nth(1));
    let paths = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let statements: String = paths.map(naming).collect();
    assert!(!statements.is_empty(), "{PAGE} has no table of paths");

    let file = Path::new(&env::var_os("OUT_DIR").unwrap()).join("cutlass_paths.md");
    fs::write(file, format!("```\n{statements}```\n")).unwrap();
}

/// A statement that compiles only if `path` is public.
fn naming(path: &str) -> String {
    let root = if path.starts_with("falchion_") { "" } else { "falchion::" };
    match path.strip_suffix("()") {
        Some(method) => format!("let _ = {root}{method};\n"),
        None => format!("{{ use {root}{}; }}\n", path.trim_end_matches('!')),
    }
}
