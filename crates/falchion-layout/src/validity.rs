//! The error of a parameter, extent, stride or view that breaks a rule.

use core::fmt;

/// A parameter, extent, stride or view that breaks a rule. It prints the rule and both numbers.
///
/// ```
/// use falchion_layout::{MatrixCoord, RowMajor};
///
/// let error = RowMajor::new(4).validate(MatrixCoord::new(5, 7)).unwrap_err();
/// assert_eq!(
///     error.to_string(),
///     "the stride must be at least its packed value: expected at least 7, found 4"
/// );
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValidityError {
    rule: &'static str,
    expected: Expected,
    found: u64,
}

impl ValidityError {
    /// The rule that was broken, without the numbers.
    pub const fn rule(&self) -> &'static str {
        self.rule
    }
}

impl fmt::Display for ValidityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.rule)?;
        match self.expected {
            Expected::Exactly(value) => write!(f, "expected {value}"),
            Expected::AtLeast(least) => write!(f, "expected at least {least}"),
            Expected::AtMost(most) => write!(f, "expected at most {most}"),
            Expected::MultipleOf(unit) => write!(f, "expected a multiple of {unit}"),
            Expected::PowerOfTwo { least, most } => {
                write!(f, "expected a power of two from {least} to {most}")
            }
            Expected::Unsaturated => return write!(f, "it reaches {}", self.found),
        }?;
        write!(f, ", found {}", self.found)
    }
}

impl core::error::Error for ValidityError {}

/// What a rule asks of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    Exactly(u64),
    AtLeast(u64),
    AtMost(u64),
    MultipleOf(u64),
    PowerOfTwo { least: u64, most: u64 },
    Unsaturated,
}

/// An error naming `rule`, unless `found` is as `expected`.
pub(crate) const fn require(
    found: u64,
    expected: Expected,
    rule: &'static str,
) -> Result<(), ValidityError> {
    let holds = match expected {
        Expected::Exactly(value) => found == value,
        Expected::AtLeast(least) => found >= least,
        Expected::AtMost(most) => found <= most,
        Expected::MultipleOf(unit) => found.is_multiple_of(unit),
        Expected::PowerOfTwo { least, most } => {
            found.is_power_of_two() && least <= found && found <= most
        }
        Expected::Unsaturated => found < u64::MAX,
    };
    if holds { Ok(()) } else { Err(ValidityError { rule, expected, found }) }
}

/// Capacities saturate, so this refuses every layout whose offsets could wrap.
pub(crate) const fn require_capacity_fits(capacity: u64) -> Result<(), ValidityError> {
    require(capacity, Expected::Unsaturated, "the capacity must stay below the 64-bit limit")
}
