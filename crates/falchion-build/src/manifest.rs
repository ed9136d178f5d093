//! Reading and writing the little TOML that the shim needs.

use std::fmt::Write;
use std::io;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Result, at};

/// Parses the `text` of the file at `path`.
pub(crate) fn parse<'a>(text: &'a str, path: &Path) -> Result<DeValue<'a>> {
    let table = DeTable::parse(text).map_err(|error| at(path)(io::Error::other(error)))?;
    Ok(DeValue::Table(table.into_inner()))
}

/// `text` as a TOML string.
pub(crate) fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | '\0'..' ' | '\x7f' => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The `[patch]` tables in the `text` of the manifest at `path`, with their paths made absolute.
pub(crate) fn patches(text: &str, path: &Path) -> Result<String> {
    let (manifest, root) = (parse(text, path)?, path.parent().unwrap_or(path));
    let mut tables = String::new();
    for (source, packages) in manifest.get("patch").into_iter().flat_map(entries) {
        for (name, dependency) in entries(packages) {
            _ = writeln!(tables, "\n[patch.{}.{}]", quoted(source), quoted(name));
            if let Some(version) = dependency.get_ref().as_str() {
                _ = writeln!(tables, "version = {}", quoted(version));
            }
            for (key, value) in entries(dependency) {
                let value = match (key, value.get_ref().as_str()) {
                    ("path", Some(folder)) => &quoted(&root.join(folder).to_string_lossy()),
                    _ => &text[value.span()],
                };
                _ = writeln!(tables, "{} = {value}", quoted(key));
            }
        }
    }
    Ok(tables)
}

/// The items of the array at `key`, if there is one.
pub(crate) fn items<'a, 'text>(
    table: &'a DeValue<'text>,
    key: &str,
) -> impl Iterator<Item = &'a DeValue<'text>> + use<'a, 'text> {
    let array = table.get(key).and_then(|array| array.get_ref().as_array());
    array.into_iter().flatten().map(Spanned::get_ref)
}

fn entries<'a, 'text>(
    table: &'a Spanned<DeValue<'text>>,
) -> impl Iterator<Item = (&'a str, &'a Spanned<DeValue<'text>>)> {
    table.get_ref().as_table().into_iter().flatten().map(|(key, value)| (&**key.get_ref(), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn patches_keep_every_key_and_get_absolute_paths() {
        let manifest = r#"
            patch.'https://example.com/a.git'.a.path = "../a"
            [patch.crates-io]
            b2 = { git = 'https://example.com/b', tag = "v2", package = "b", features = ["x"] }
            c = "1.2"
        "#;
        let expected = r#"
[patch."crates-io"."b2"]
"features" = ["x"]
"git" = 'https://example.com/b'
"package" = "b"
"tag" = "v2"

[patch."crates-io"."c"]
version = "1.2"

[patch."https://example.com/a.git"."a"]
"path" = "/root/../a"
"#;
        // The order of the keys depends on the features of `toml`.
        let sorted = |text: &str| {
            let mut lines: Vec<String> = text.lines().map(String::from).collect();
            lines.sort();
            lines
        };
        let tables = patches(manifest, Path::new("/root/Cargo.toml")).unwrap();
        assert_eq!(sorted(&tables), sorted(expected));
    }

    #[test]
    fn any_text_survives_quoting() {
        let text: String = ('\0'..='\u{400}').chain(['\u{200b}', '🗡']).collect();
        let document = format!("key = {}", quoted(&text));
        let parsed = parse(&document, Path::new("")).unwrap();
        assert_eq!(parsed.get("key").unwrap().get_ref().as_str(), Some(&*text));
    }
}
