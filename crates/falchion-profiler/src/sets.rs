//! The copies of one operand that calls rotate through.

use falchion::layout::Matrix;
use falchion::numbers::ElementType;
use falchion::{Buffer, Stream};
use falchion_reference::AnyMatrix;
use falchion_reference::fill::Pattern;

use crate::error::{Error, Result};
use crate::fill::Fill;
use crate::options::Rotation;
use crate::problem::{MOST_BYTES, Problem};

/// Each set starts at a multiple of this many bytes, as an allocation of its own would.
pub const ALIGNMENT: usize = 256;

/// Where D dwarfs the inputs, it is D that drives them out of L2, and the sets end at this size.
const ENOUGH_BYTES: u128 = 4 << 30;
/// A graph has a call for each set, so this bounds it for inputs of less than 6 kB.
const MOST_SETS: u128 = 1 << 15;

/// How many sets a timed contest has.
pub fn count(problem: &Problem, rotation: Rotation) -> Result<usize> {
    let [a, b, d] = problem.bytes();
    let most = MOST_SETS.min(MOST_BYTES / (a + b + d)) as usize;
    match rotation {
        Rotation::Bytes(bytes) => {
            let sets = u128::from(bytes).div_ceil(a + b).min(ENOUGH_BYTES.div_ceil(a + b + d));
            Ok(sets.clamp(1, MOST_SETS) as usize)
        }
        Rotation::Sets(sets) if sets.get() <= most => Ok(sets.get()),
        Rotation::Sets(sets) => Err(Error::InvalidProblem(format!(
            "{sets} sets of its matrices are too many: the limit is {most}"
        ))),
    }
}

/// The bytes to write before each timed replay, where this many `sets` are too few to fill L2.
pub fn eviction_bytes(problem: &Problem, rotation: Rotation, sets: usize) -> usize {
    let touched = problem.bytes().iter().sum::<u128>() * sets as u128;
    match rotation {
        Rotation::Bytes(bytes) if touched < u128::from(bytes).min(ENOUGH_BYTES) => {
            u128::from(bytes).min(ENOUGH_BYTES) as usize
        }
        _ => 0,
    }
}

/// Sets of one operand, each of which has all its batches.
pub struct Sets {
    pub buffer: Buffer<u8>,
    /// The elements from one set to the next.
    pub stride: usize,
    element: ElementType,
    order: Matrix,
    lines: [usize; 2],
}

impl Sets {
    /// `operand` is 0 for A, 1 for B and 2 for D.
    pub fn zeros(stream: &Stream, problem: &Problem, operand: usize, count: usize) -> Result<Self> {
        let bytes = (problem.bytes()[operand] as usize).next_multiple_of(ALIGNMENT);
        let element = problem.stored_types()[operand];
        Ok(Self {
            buffer: Buffer::zeros(stream, count * bytes)?,
            stride: bytes / element.unit_bytes(),
            element,
            order: problem.orders[operand],
            lines: problem.lines()[operand],
        })
    }

    /// Fills every set, and returns the way to do it again.
    pub fn fill(&mut self, pattern: Pattern, seed: u64, stream: &Stream) -> Result<Fill> {
        let count = self.buffer.len() / self.start(1);
        let fill = Fill::new(self.element, (pattern, seed), self.lines, count, self.stride)?;
        fill.write(&mut self.buffer, stream)?;
        Ok(fill)
    }

    /// A set's first batch, over the memory from there on.
    pub fn view(&self, set: usize) -> Result<AnyMatrix<'_>> {
        let rest = self.buffer.as_slice().range(self.start(set)..self.buffer.len())?;
        let [lines, length] = self.lines;
        let view = AnyMatrix::row_major(self.element, rest, lines, length, length)?;
        Ok(if self.order == Matrix::RowMajor { view } else { view.t() })
    }

    /// The address of a whole set, for work on `stream` that reads it.
    pub fn device_ptr(&self, set: usize, stream: &Stream) -> Result<*const u8> {
        let bytes = self.start(set)..self.start(set + 1);
        Ok(self.buffer.as_slice().range(bytes)?.device_ptr(stream)?)
    }

    /// The address of a whole set, for work on `stream` that writes it.
    pub fn device_ptr_mut(&mut self, set: usize, stream: &Stream) -> Result<*mut u8> {
        let bytes = self.start(set)..self.start(set + 1);
        Ok(self.buffer.as_mut_slice().range(bytes)?.device_ptr_mut(stream)?)
    }

    /// The byte of the buffer at which a set starts.
    fn start(&self, set: usize) -> usize {
        set * self.stride * self.element.unit_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_rotate_through_200_megabytes_unless_they_are_tiny_or_d_is_huge() {
        let count =
            |size| count(&Problem::new(ElementType::Bf16, size), Rotation::default()).unwrap();
        assert_eq!([[8192; 3], [4096; 3], [512; 3], [1, 64, 64]].map(count), [1, 3, 191, 24_039]);
        assert_eq!([[16384, 16384, 64], [8; 3]].map(count), [8, 1 << 15]);
    }

    #[test]
    fn l2_is_overwritten_only_where_the_sets_cannot_fill_it() {
        let evicted = |size, rotation| {
            let problem = Problem::new(ElementType::Bf16, size);
            eviction_bytes(&problem, rotation, count(&problem, rotation).unwrap())
        };
        let sizes = [[8; 3], [1, 64, 64], [512; 3], [16384, 16384, 64]];
        assert_eq!(sizes.map(|size| evicted(size, Rotation::default())), [200_000_000, 0, 0, 0]);
        assert_eq!(evicted([8; 3], Rotation::Bytes(0)), 0);
        assert_eq!(evicted([8; 3], Rotation::Sets(1.try_into().unwrap())), 0);
    }

    #[test]
    fn a_rotation_that_is_asked_for_is_kept_or_refused() {
        let problem = Problem::new(ElementType::Bf16, [4096; 3]);
        let sets = |sets: usize| Rotation::Sets(sets.try_into().unwrap());
        let rotations = [Rotation::Bytes(0), Rotation::Bytes(1 << 30), sets(5), sets(1000)];
        let counts = rotations.map(|rotation| count(&problem, rotation).ok());
        assert_eq!(counts, [Some(1), Some(16), Some(5), None]);
    }
}
