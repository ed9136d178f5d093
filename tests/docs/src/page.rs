//! What the tests need of a Markdown page.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::{doctests, repository};

/// A Markdown file.
#[derive(Debug, Default)]
pub struct Page {
    /// The page's file.
    pub path: PathBuf,
    /// The page's code blocks.
    pub blocks: Vec<Block>,
    /// The targets of its links and images.
    pub links: Vec<String>,
    /// The anchors that GitHub gives its headings.
    pub anchors: Vec<String>,
}

/// A code block.
#[derive(Debug)]
pub struct Block {
    /// What follows the opening fence, such as `rust,ignore`.
    pub tags: String,
    /// The block's lines.
    pub code: String,
}

impl Page {
    /// Reads the page at `path`.
    pub fn read(path: PathBuf) -> Self {
        Self { path: path.clone(), ..Self::parse(&fs::read_to_string(path).unwrap()) }
    }

    /// Reads a page that has no file.
    pub fn parse(markdown: &str) -> Self {
        let (mut page, mut text) = (Self::default(), String::new());
        let mut tags = String::new();
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    tags = match kind {
                        CodeBlockKind::Fenced(tags) => tags.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Text(more) | Event::Code(more) => text.push_str(&more),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push(Block { tags: tags.clone(), code: text.clone() });
                }
                _ => {}
            }
        }
        page
    }

    /// Whether rustdoc runs its Rust blocks.
    pub fn has_doctests(&self) -> bool {
        doctests::PAGES.iter().any(|path| repository(path) == self.path)
    }

    /// A heading that repeats gets a number.
    fn add_anchor(&mut self, heading: &str) {
        let mut stem = heading.to_lowercase().replace(' ', "-");
        stem.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let numbered = (1..).map(|number| format!("{stem}-{number}"));
        let mut candidates = [stem.clone()].into_iter().chain(numbered);
        self.anchors.extend(candidates.find(|anchor| !self.anchors.contains(anchor)));
    }
}
