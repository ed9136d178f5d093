//! Whole numbers on the command line.

use std::fmt::{self, Display};
use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use anyhow::{Result, anyhow};

/// An unsigned number. Spaces round it, and the `_` before CuTe's static integers, are ignored.
pub fn number<T: FromStr<Err = ParseIntError>>(text: &str) -> Result<T> {
    let text = text.trim();
    text.strip_prefix('_').unwrap_or(text).parse().map_err(|error: ParseIntError| {
        match error.kind() {
            IntErrorKind::PosOverflow => {
                anyhow!("a number must fit in {} bits", 8 * size_of::<T>())
            }
            _ => anyhow!("expected a whole number that is not negative, found {text:?}"),
        }
    })
}

/// Unsigned numbers separated by commas.
#[derive(Clone, Default)]
pub struct Numbers<T>(pub Vec<T>);

impl<T: FromStr<Err = ParseIntError>> FromStr for Numbers<T> {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().split_terminator(',').map(number).collect::<Result<_>>().map(Self)
    }
}

impl<T: Display> Display for Numbers<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(T::to_string).collect::<Vec<_>>().join(","))
    }
}
