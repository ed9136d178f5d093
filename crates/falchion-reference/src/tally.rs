//! The running count of one thread, on the host or the device.

use bytemuck::{Pod, Zeroable};

use crate::format::Format;
use crate::matrix::{Matrix, Number};
use crate::rule::Expectation;

/// What was found in some elements. Merging gives the same tally in any order.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    pub checked: u64,
    pub wrong: u64,
    pub largest_ratio: f64,
    /// Means nothing while `wrong` is 0.
    pub first_wrong: Finding,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Finding {
    pub batch: u64,
    pub row: u64,
    pub column: u64,
    /// 0 for the real part, 1 for the imaginary.
    pub part: u64,
    pub got: f64,
    pub expected: f64,
    pub bound: f64,
}

impl Tally {
    /// The tally of the one element of `d` at this batch, row and column.
    #[inline(always)]
    pub fn of(
        d: &Matrix,
        position: (u64, u64, u64),
        got: Number,
        expected: [Expectation; 2],
    ) -> Self {
        let real = Self::of_part(d.format, position, 0, got[0], expected[0]);
        if !d.is_complex {
            return real;
        }
        let both = real.merge(Self::of_part(d.format, position, 1, got[1], expected[1]));
        Self { checked: 1, wrong: both.wrong.min(1), ..both }
    }

    #[inline(always)]
    pub fn of_part(
        format: Format,
        (batch, row, column): (u64, u64, u64),
        part: u64,
        got: f64,
        expected: Expectation,
    ) -> Self {
        let comparison = expected.compare(got, format);
        let (expected, bound) = (expected.value, comparison.bound);
        Self {
            checked: 1,
            wrong: u64::from(!comparison.is_right),
            largest_ratio: comparison.ratio,
            first_wrong: Finding { batch, row, column, part, got, expected, bound },
        }
    }

    #[inline(always)]
    pub fn merge(mut self, other: Self) -> Self {
        let position = |Self { first_wrong: at, .. }: &Self| (at.batch, at.row, at.column);
        if other.wrong > 0 && (self.wrong == 0 || position(&other) < position(&self)) {
            self.first_wrong = other.first_wrong;
        }
        self.checked += other.checked;
        self.wrong += other.wrong;
        self.largest_ratio = self.largest_ratio.max(other.largest_ratio);
        self
    }
}
