//! A checkpoint's tensor in the host's memory.

use super::error::{Error, require};

/// A row-major matrix in the host's memory. A tensor with more axes has its last ones joined.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a, T> {
    elements: &'a [T],
    shape: [usize; 2],
}

impl<'a, T: Copy> Table<'a, T> {
    /// The matrix of this (rows, columns) `shape`, which has exactly these `elements`.
    pub fn new(elements: &'a [T], shape: [usize; 2]) -> Result<Self, Error> {
        let (has, needs) = (elements.len(), shape[0].checked_mul(shape[1]));
        require!(needs == Some(has), "{has} elements do not make a tensor of shape {shape:?}");
        Ok(Self { elements, shape })
    }

    /// Its rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub(super) fn row(&self, row: usize) -> &'a [T] {
        &self.elements[row * self.shape[1]..][..self.shape[1]]
    }

    pub(super) fn at(&self, row: usize, column: usize) -> T {
        self.elements[row * self.shape[1] + column]
    }

    /// Refuses the tensor of this `name` unless it has the shape that it `needs`, which has this `cause`.
    pub(super) fn require(
        &self,
        name: &'static str,
        needs: [usize; 2],
        cause: &str,
    ) -> Result<(), Error> {
        let (has, needs, cause) = (self.shape.to_vec(), needs.to_vec(), cause.to_owned());
        if has == needs { Ok(()) } else { Err(Error::Shape { name, has, needs, cause }) }
    }
}
