//! Whether an operand's conversion lost its data to underflow.
//!
//! Small values beside large ones add little to a sum, so single values are not judged. A line is:
//! a row of A or a column of B, which by itself decides a row or a column of the result. It is lost
//! if its errors add up to more than [`Precision::tolerance`] of its magnitudes. Trained weights
//! have some dead lines, so only a larger share of lost lines is refused.

use anyhow::{Result, ensure};
use falchion_core::{ElementType, c64};

use super::shape::Shape;
use super::survey::Role;
use crate::arrays::number::{Precision, magnitude};

/// A matrix may lose one line in this many.
const LINES_PER_LOSS: usize = 10;

pub struct Underflow {
    role: Role,
    target: ElementType,
    precision: Precision,
    /// The lines in each matrix.
    count: usize,
    lines: Vec<Line>,
}

#[derive(Clone, Copy, Default)]
struct Line {
    magnitudes: f64,
    errors: f64,
}

impl Underflow {
    /// `None` for an integer `target`, to which conversion is exact or fails.
    pub fn new(role: Role, shape: Shape, target: ElementType) -> Option<Self> {
        let precision = Precision::of(target)?;
        let count = shape.extent[usize::from(role == Role::B)];
        let lines = vec![Line::default(); shape.matrices() * count];
        Some(Self { role, target, precision, count, lines })
    }

    /// Takes in the element at `[matrix, row, column]`.
    #[inline]
    pub fn add(&mut self, [matrix, row, column]: [usize; 3], value: c64, rounded: c64) {
        if value.is_finite() {
            let within = if self.role == Role::B { column } else { row };
            let line = &mut self.lines[matrix * self.count + within];
            line.magnitudes += magnitude(value);
            line.errors += magnitude(value - rounded);
        }
    }

    /// Refuses an operand that lost too many lines, and describes the loss of fewer.
    pub fn judge(&self) -> Result<Option<String>> {
        let Self { role, target, precision, count, .. } = *self;
        let noun = if role == Role::B { "columns" } else { "rows" };
        let (tolerance, smallest) = (precision.tolerance(), precision.smallest_normal);
        let mut all_lost = 0;
        for (matrix, lines) in self.lines.chunks(count.max(1)).enumerate() {
            let used = lines.iter().filter(|line| line.magnitudes > 0.0).count();
            let lost = lines.iter().filter(|it| it.errors > tolerance * it.magnitudes).count();
            ensure!(
                lost * LINES_PER_LOSS <= used,
                "{}{lost} of {count} {noun} underflow {target}, which loses digits below \
                 {smallest:.1e}{}",
                if self.lines.len() > count {
                    format!("in batch {matrix}, ")
                } else {
                    String::new()
                },
                cure(role, "up", "down")
            );
            all_lost += lost;
        }
        let all = self.lines.len();
        Ok((all_lost > 0).then(|| format!("{all_lost} of {all} {noun} underflowed {target}")))
    }
}

/// The end of a message about values outside their type, which must be scaled in one direction and
/// their factor in the other.
pub fn cure(role: Role, values: &str, factor: &str) -> String {
    match role {
        Role::A | Role::B => format!("; scale it {values} and --alpha {factor}, or widen --type"),
        Role::C => format!("; scale it {values} and --beta {factor}, or widen --out-type"),
        Role::Bias => "; widen --out-type".to_owned(),
    }
}
