//! What the benchmarks share. `docs/performance.md` gives their method and their results.

/// Whether the command line has no filter, or one that `name` holds.
pub fn is_selected(name: &str) -> bool {
    let mut arguments = std::env::args().skip(1);
    arguments
        .find(|argument| !argument.starts_with('-'))
        .is_none_or(|filter| name.contains(&filter))
}
