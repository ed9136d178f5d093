//! Finding a tensor by its name, in any file that holds several.

use anyhow::{Result, bail};

/// The most names that an error offers.
const SUGGESTIONS: usize = 3;

/// The entry called `name`, or the only one if there is no name. An error suggests others, with
/// preference for those that `is_matrix` accepts.
pub fn find<T>(
    entries: impl IntoIterator<Item = (String, T)>,
    name: Option<&str>,
    is_matrix: impl Fn(&T) -> bool,
) -> Result<T> {
    let mut entries = Vec::from_iter(entries);
    match (name, entries.len()) {
        (Some(name), _) if let Some(at) = entries.iter().position(|(known, _)| known == name) => {
            return Ok(entries.swap_remove(at).1);
        }
        (None, 1) => return Ok(entries.swap_remove(0).1),
        (_, 0) => bail!("the file holds no tensors"),
        _ => {}
    }
    // The best suggestions contain the name or are part of it; then come matrices, then near spellings.
    let wanted: String = name.unwrap_or_default().chars().take(200).collect();
    entries.sort_by_cached_key(|(known, entry)| {
        let distance = name.map(|_| strsim::levenshtein(&wanted, known));
        let is_related = known.contains(&wanted) || wanted.contains(known);
        (!is_related, !is_matrix(entry), distance, known.clone())
    });
    let best = Vec::from_iter(entries.iter().take(SUGGESTIONS).map(|(known, _)| &known[..]));
    let (count, best) = (entries.len(), best.join(", "));
    match name {
        Some(_) => bail!("there is no such tensor; the nearest names are: {best}"),
        None => bail!("the file holds {count} tensors; name one as FILE:TENSOR, such as: {best}"),
    }
}
