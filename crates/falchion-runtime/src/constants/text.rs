//! Writing the values of load-time constants into PTX.
//!
//! As compiled, a module has each constant's first value, behind a comment that marks it:
//!
//! | Marker | Replaces |
//! |---|---|
//! | `/*falchion-constant ID COUNT*/` | The next `0`, with the index of the value |
//! | `/*falchion-constant ID first\|second\|…*/` | The next `first`, with the word at that index |

const MARKER: &str = "/*falchion-constant ";

/// `ptx` without its markers. `index_of` is given a constant's id and its number of values, and chooses one.
pub fn specialize(ptx: &str, mut index_of: impl FnMut(u32, u32) -> u32) -> String {
    let mut parts = ptx.split(MARKER);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (marker, code) = part.split_once("*/").expect("a marker is a comment");
        let (id, values) = marker.split_once(' ').expect("a marker has an id and values");
        let id = id.parse().expect("an id is a number");
        text += &match values.parse() {
            Ok(count) => code.replacen('0', &index_of(id, count).to_string(), 1),
            Err(_) => {
                let words = Vec::from_iter(values.split('|'));
                code.replacen(words[0], words[index_of(id, words.len() as u32) as usize], 1)
            }
        };
    }
    text
}
