//! The outcome of a check.

use std::fmt;

use crate::tally::{Finding, Tally};

/// The outcome of a check. It prints as one line, which suits `assert!(v.passed(), "{v}")`.
#[derive(Clone, Copy, Debug)]
#[must_use = "a wrong result is not an error: ask whether the check passed"]
pub struct Verdict(Tally);

/// An element that is wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mismatch {
    /// Its row.
    pub row: usize,
    /// Its column.
    pub column: usize,
    /// Whether the values below are imaginary parts. If both parts are wrong, they are the real ones.
    pub is_imaginary: bool,
    /// What the result holds.
    pub got: f64,
    /// Its value in `f64`.
    pub expected: f64,
    /// How far apart the two may be, the rounding to the result's type included.
    pub bound: f64,
}

impl Verdict {
    pub(crate) fn new(tally: Tally) -> Self {
        Self(tally)
    }

    /// Whether every element is right.
    pub fn passed(&self) -> bool {
        self.0.wrong == 0
    }

    /// The number of elements that were compared, which is all of them.
    pub fn checked_elements(&self) -> u64 {
        self.0.checked
    }

    /// The number of elements that are wrong.
    pub fn wrong_elements(&self) -> u64 {
        self.0.wrong
    }

    /// The largest of the elements' errors, each over its own bound. It is infinite if a NaN or an
    /// infinity is out of place.
    ///
    /// Rounding to a narrow type alone can bring it close to 1.
    pub fn largest_error_ratio(&self) -> f64 {
        self.0.largest_ratio
    }

    /// The first wrong element, counting row after row.
    pub fn first_mismatch(&self) -> Option<Mismatch> {
        let Finding { row, column, part, got, expected, bound } = self.0.first_wrong;
        let (row, column) = (row as usize, column as usize);
        (!self.passed()).then_some(Mismatch {
            row,
            column,
            is_imaginary: part == 1,
            got,
            expected,
            bound,
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { checked, wrong, largest_ratio, .. } = self.0;
        match self.first_mismatch() {
            None => write!(
                f,
                "{checked} of {checked} elements right; the largest error is {largest_ratio:.3} of its bound"
            ),
            Some(first) => write!(f, "{wrong} of {checked} elements wrong; first, {first}"),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { row, column, is_imaginary, got, expected, bound } = self;
        let part = if *is_imaginary { "the imaginary part of " } else { "" };
        write!(f, "{part}({row}, {column}) is {got:?} but should be {expected:?} ± {bound:.2e}")
    }
}
