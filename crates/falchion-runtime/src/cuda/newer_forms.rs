//! Instructions that have a faster form in a newer PTX than the oldest supported driver takes.
//!
//! A module has the old form, behind a comment `/*falchion-ptx-8.6 NEW*/` that holds what replaces it.

const MARKER: &str = "/*falchion-ptx-8.6 ";
const VERSION: &str = ".version ";

/// CUDA 12.7, which came with driver 565, is the first to take PTX 8.6.
const FIRST_DRIVER: i32 = 12_070;

/// `ptx` with the newest forms that a driver for this version of CUDA takes.
pub(super) fn for_driver(ptx: String, driver: i32) -> String {
    if driver < FIRST_DRIVER || !ptx.contains(MARKER) {
        return ptx;
    }
    let mut parts = ptx.split(MARKER);
    let (head, rest) =
        parts.next().and_then(|it| it.split_once(VERSION)).expect("PTX has a version");
    let text =
        format!("{head}{VERSION}8.6{}", rest.trim_start_matches(|it: char| !it.is_whitespace()));
    parts.fold(text, |text, part| {
        let (new, code) = part.split_once("*/").expect("a marker is a comment");
        let (_, rest) = code.split_once(';').expect("an instruction follows a marker");
        format!("{text}{new};{rest}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_driver_that_takes_the_new_form_gets_it() {
        let ptx = ".version 8.0\n/*falchion-ptx-8.6 fence; arrive.relaxed*/arrive; wait;";
        assert_eq!(for_driver(ptx.to_owned(), 12_060), ptx);
        assert_eq!(
            for_driver(ptx.to_owned(), 12_070),
            ".version 8.6\nfence; arrive.relaxed; wait;"
        );
        assert_eq!(for_driver(".version 8.0\nret;".to_owned(), 13_000), ".version 8.0\nret;");
    }
}
