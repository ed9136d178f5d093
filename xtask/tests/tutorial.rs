//! The tutorial quotes the examples word for word, so its code is compiled and tested with them.

use std::fs;
use std::path::{Path, PathBuf};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Every file beneath `folder` with this extension.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}

/// The Rust blocks of a page, each as its lines without their indentation.
fn rust_blocks(page: &str) -> Vec<Vec<&str>> {
    let (mut lines, mut blocks) = (page.lines().map(str::trim), Vec::new());
    while lines.any(|line| line.starts_with("```rust")) {
        blocks.push(lines.by_ref().take_while(|&line| line != "```").collect());
    }
    blocks
}

fn is_excerpt(block: &[&str], source: &str) -> bool {
    let lines: Vec<&str> = source.lines().map(str::trim).collect();
    !block.is_empty() && lines.windows(block.len()).any(|window| window == block)
}

#[test]
fn every_rust_block_of_a_numbered_page_is_an_excerpt_of_the_examples() {
    let sources: Vec<String> = (["src", "tests"].iter())
        .flat_map(|folder| files(&repository("crates/falchion-examples").join(folder), "rs"))
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    let mut pages = files(&repository("docs/tutorial"), "md");
    pages.retain(|page| page.file_name().unwrap().as_encoded_bytes()[0].is_ascii_digit());
    assert!(!pages.is_empty(), "the tutorial has no numbered page");

    for page in pages {
        let (text, page) = (fs::read_to_string(&page).unwrap(), page.display());
        let blocks = rust_blocks(&text);
        assert!(!blocks.is_empty(), "{page} has no Rust block");
        for block in blocks {
            let is_found = sources.iter().any(|source| is_excerpt(&block, source));
            assert!(is_found, "{page} has a block that no example has:\n{}", block.join("\n"));
        }
    }
}

#[test]
fn an_excerpt_is_whole_neighbouring_lines_at_any_indentation() {
    let page = "```rust\na();\nb();\n```\n```sh\nb();\n```\n\
                ```rust,ignore\na();\nc();\n```\n```rust\nb(\n```\n```rust\n```";
    let source = "{\n    a();\n    b();\n    c();\n}";
    let found: Vec<bool> =
        rust_blocks(page).iter().map(|block| is_excerpt(block, source)).collect();
    assert_eq!(found, [true, false, false, false]);
}
