//! What an operand's values were before their conversion, for judging the result by.

use falchion_core::c64;

use super::shape::Shape;
use crate::arrays::number::magnitude;

/// The part that an operand plays in the product.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    A,
    B,
    C,
    Bias,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::A => "A",
            Self::B => "B",
            Self::C => "C",
            Self::Bias => "the bias",
        }
    }
}

/// The least finite kind of value among some.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Finite,
    Infinite,
    Nan,
}

pub struct Survey {
    /// The largest finite magnitude of a real or an imaginary part.
    pub largest: f64,
    /// What the conversion lost, if that was too little to refuse it.
    pub warning: Option<String>,
    role: Role,
    shape: Shape,
    /// One for each [group](Self::group), but none as long as all values are finite.
    classes: Vec<Class>,
}

impl Survey {
    /// The survey of an operand with no values yet.
    pub fn new(role: Role, shape: Shape) -> Self {
        Self { largest: 0.0, warning: None, role, shape, classes: Vec::new() }
    }

    /// Takes in the operand's element at `[matrix, row, column]`.
    #[inline]
    pub fn add(&mut self, position: [usize; 3], value: c64) {
        if value.is_finite() {
            self.largest = self.largest.max(magnitude(value));
        } else {
            let (group, groups) = self.group(position);
            self.classes.resize(groups, Class::Finite);
            let class = if value.is_nan() { Class::Nan } else { Class::Infinite };
            self.classes[group] = self.classes[group].max(class);
        }
    }

    /// The class of the values that go into the result's element at `[matrix, row, column]`.
    pub fn class_for(&self, position: [usize; 3]) -> Class {
        if self.classes.is_empty() { Class::Finite } else { self.classes[self.group(position).0] }
    }

    /// The number of a group of values that reach the same elements of the result, and how many
    /// groups there are. A group is a row of A, a column of B or of the bias, or an element of C.
    fn group(&self, [matrix, row, column]: [usize; 3]) -> (usize, usize) {
        let (matrices, [rows, columns]) = (self.shape.matrices(), self.shape.extent);
        let (within, each) = match self.role {
            Role::A => (row, rows),
            Role::B | Role::Bias => (column, columns),
            Role::C => (row * columns + column, rows * columns),
        };
        // A single matrix serves every batch.
        (matrix % matrices * each + within, matrices * each)
    }
}
