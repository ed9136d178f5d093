//! A Rust block either runs as a doctest, or quotes word for word a source that is compiled.

use std::fs;

use falchion_test_docs::{Block, Page, files, pages, repository};

/// The blocks that are Rust, as rustdoc takes one without tags to be, and that it does not run.
fn quotations(page: &Page) -> impl Iterator<Item = &Block> {
    (page.blocks.iter())
        .filter(|block| block.tags.is_empty() || block.tags.starts_with("rust"))
        .filter(|block| !page.has_doctests() || block.tags.contains("ignore"))
}

/// Whether `code` is whole neighbouring lines of `source`, after any comment that names its file.
fn is_excerpt(code: &str, source: &str) -> bool {
    let is_caption = |line: &&str| line.starts_with("// ") && line.ends_with(".rs");
    let wanted: Vec<&str> = code.lines().map(str::trim).skip_while(is_caption).collect();
    let lines: Vec<&str> = source.lines().map(str::trim).collect();
    !wanted.is_empty() && lines.windows(wanted.len()).any(|window| window == wanted)
}

#[test]
fn every_rust_block_is_a_doctest_or_an_excerpt() {
    let sources = ["crates", "tests"].map(|folder| files(&repository(folder), "rs")).concat();
    let sources = Vec::from_iter(sources.iter().map(|file| fs::read_to_string(file).unwrap()));
    let mut unchecked = Vec::new();
    for page in pages() {
        for Block { code, .. } in quotations(&page) {
            if !sources.iter().any(|source| is_excerpt(code, source)) {
                unchecked.push(format!("{}:\n{code}", page.path.display()));
            }
        }
    }
    assert!(
        unchecked.is_empty(),
        "no source has these blocks. Quote one, or list the page in `src/doctests.rs` and drop \
         any `ignore`:\n\n{}",
        unchecked.join("\n")
    );
}

#[test]
fn only_a_listed_page_runs_its_blocks() {
    let markdown = "```rust\na\n```\n```rust,ignore\nb\n```\n```sh\nc\n```\n```\nd\n```";
    let quoted = |path| {
        let page = Page { path: repository(path), ..Page::parse(markdown) };
        String::from_iter(quotations(&page).map(|block| block.code.trim()))
    };
    assert_eq!([quoted("README.md"), quoted("docs/new.md")], ["b", "abd"]);
}

#[test]
fn an_excerpt_is_whole_neighbouring_lines_at_any_indentation() {
    let source = "{\n    a();\n    b();\n    c();\n}";
    let blocks = ["a();\nb();", "// main.rs\nc();", "a();\nc();", "b(", ""];
    assert_eq!(blocks.map(|code| is_excerpt(code, source)), [true, true, false, false, false]);
}
