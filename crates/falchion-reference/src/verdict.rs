//! The outcome of a check.

use std::fmt;

use crate::tally::{Finding, Tally};

/// The outcome of a check. It prints as one line, which suits `assert!(v.passed(), "{v}")`.
#[derive(Clone, Copy, Debug)]
#[must_use = "a wrong result is not an error: ask whether the check passed"]
pub struct Verdict {
    tally: Tally,
    has_batches: bool,
}

/// An element that is wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The element's batch, which is 0 if there are none.
    pub batch: usize,
    /// The element's row.
    pub row: usize,
    /// The element's column.
    pub column: usize,
    /// Whether the values below are imaginary parts. If both parts are wrong, they are the real ones.
    pub is_imaginary: bool,
    /// What the result holds.
    pub got: f64,
    /// The element's true value, in `f64`.
    pub expected: f64,
    /// How far apart the two may be, the rounding to the result's type included.
    pub bound: f64,
}

impl Verdict {
    pub(crate) fn new(tally: Tally, has_batches: bool) -> Self {
        Self { tally, has_batches }
    }

    /// Whether every element is right.
    pub fn passed(&self) -> bool {
        self.tally.wrong == 0
    }

    /// The number of elements that were compared, which is all of them.
    pub fn checked_elements(&self) -> u64 {
        self.tally.checked
    }

    /// The number of elements that are wrong.
    pub fn wrong_elements(&self) -> u64 {
        self.tally.wrong
    }

    /// The largest of the elements' errors, each over its own bound. It is infinite if a NaN or an
    /// infinity is out of place.
    ///
    /// Rounding to a narrow type alone can bring it close to 1.
    pub fn largest_error_ratio(&self) -> f64 {
        self.tally.largest_ratio
    }

    /// The first wrong element, counting batch after batch and row after row.
    pub fn first_mismatch(&self) -> Option<Mismatch> {
        let Finding { batch, row, column, part, got, expected, bound } = self.tally.first_wrong;
        let [batch, row, column] = [batch, row, column].map(|index| index as usize);
        (!self.passed()).then_some(Mismatch {
            batch,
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
        let Tally { checked, wrong, largest_ratio, .. } = self.tally;
        match self.first_mismatch() {
            None => write!(
                f,
                "{checked} of {checked} elements right; the largest error is {largest_ratio:.3} of its bound"
            ),
            Some(first) if self.has_batches => {
                let batch = first.batch;
                write!(f, "{wrong} of {checked} elements wrong; first, in batch {batch}, {first}")
            }
            Some(first) => write!(f, "{wrong} of {checked} elements wrong; first, {first}"),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { row, column, is_imaginary, got, expected, bound, .. } = self;
        let part = if *is_imaginary { "the imaginary part of " } else { "" };
        write!(f, "{part}({row}, {column}) is {got:?} but should be {expected:?} ± {bound:.2e}")
    }
}
