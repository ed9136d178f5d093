//! Links within the repository lead somewhere.

use falchion_test_docs::{Page, pages, repository};

fn is_broken(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
    match (target.exists(), anchor) {
        (false, _) => true,
        (true, "") => false,
        (true, _) => !Page::read(target).anchors.iter().any(|found| found == anchor),
    }
}

#[test]
fn every_relative_link_has_its_file_and_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let relative = page.links.iter().filter(|link| !link.contains("://"));
        for link in relative.filter(|link| is_broken(&page, link)) {
            broken.push(format!("{}: {link}", page.path.display()));
        }
    }
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let page = Page::read(repository("docs/layouts.md"));
    let links = ["../crates", "#layouts", "cli.md#falchion-gemm", "gone.md", "cli.md#layouts"];
    assert_eq!(links.map(|link| is_broken(&page, link)), [false, false, false, true, true]);
}

#[test]
fn anchors_are_those_of_github() {
    let page = Page::parse("# Hopper's `split_k`, 8-bit\n## Limits\n```sh\n# No\n```\n## Limits");
    assert_eq!(page.anchors, ["hoppers-split_k-8-bit", "limits", "limits-1"]);
}
