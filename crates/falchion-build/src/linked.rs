//! The packages that a device build linked, as cargo reported them.

use std::path::{Path, PathBuf};

use toml::de::DeValue;

use crate::compiler::TRIPLE;
use crate::error::{Result, read};
use crate::manifest;
use crate::origin::{layers_in, packages_in};

/// A dependency of the kernel crate, as it went into the PTX.
pub(crate) struct Linked {
    pub name: String,
    /// Cargo's package ID.
    pub id: String,
    pub folder: PathBuf,
    /// The first source file of its library.
    pub root: PathBuf,
    pub features: Vec<String>,
    /// Whether it is one of Falchion's layers or is used by one. No feature of those changes a result.
    pub is_layer: bool,
}

impl Linked {
    /// From the JSON `messages` of a shim's build and its `tree`. `package` is the kernel crate's folder.
    pub fn all(messages: &str, tree: &str, package: &Path) -> Result<Vec<Self>> {
        let (packages, layers, mut all) = (packages_in(tree), layers_in(tree), Vec::new());
        for message in messages.lines() {
            let is_kind = |kind| message.contains(&format!("\"kind\":[\"{kind}\"]"));
            let is_linked =
                is_kind("proc-macro") || (message.contains(TRIPLE) && !is_kind("custom-build"));
            let fields = ["package_id", "manifest_path", "src_path"].map(|key| text(message, key));
            let (true, [Some(id), Some(manifest), Some(root)]) = (is_linked, fields) else {
                continue;
            };
            let mut folder = PathBuf::from(manifest);
            let name = package_name(&folder)?;
            folder.pop();
            // The tree omits the shim, and the macros of build dependencies.
            if canonical(&folder) != canonical(package) && packages.iter().any(|it| it.0 == name) {
                let (root, features) = (canonical(root.as_ref()), features_in(message));
                all.push(Self {
                    is_layer: layers.contains(&*name),
                    name,
                    id,
                    folder,
                    root,
                    features,
                });
            }
        }
        Ok(all)
    }
}

/// `path` without links or `..`, if it exists.
pub(crate) fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The features in cargo's `json`: an array in a message, and a quoted array in a fingerprint.
pub(crate) fn features_in(json: &str) -> Vec<String> {
    let list = json.split_once(r#""features":"#).and_then(|(_, rest)| rest.split_once(']'));
    let words = list.unwrap_or_default().0.split(['[', '\\', '"', ',', ' ']);
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The string at `key` in `json`. The escapes that cargo writes are also TOML's.
fn text(json: &str, key: &str) -> Option<String> {
    let (_, rest) = json.split_once(&format!("\"{key}\":"))?;
    let value = rest.match_indices('"').find_map(|(end, _)| DeValue::parse(&rest[..=end]).ok())?;
    value.get_ref().as_str().map(String::from)
}

fn package_name(manifest: &Path) -> Result<String> {
    let text = read(manifest)?;
    let tables = manifest::parse(&text, manifest)?;
    let name = tables.get("package").and_then(|package| package.get_ref().get("name"));
    Ok(name.and_then(|name| name.get_ref().as_str()).unwrap_or_default().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_features_are_read_from_json() {
        let message =
            r#"{"src_path":"C:\\a \"b\"","required-features":["x"],"features":["a-b","c"]}"#;
        assert_eq!(text(message, "src_path").as_deref(), Some(r#"C:\a "b""#));
        assert_eq!(features_in(message), ["a-b", "c"]);
        assert_eq!(features_in(r#"{"features":"[\"a\", \"b\"]","other":[1]}"#), ["a", "b"]);
    }
}
