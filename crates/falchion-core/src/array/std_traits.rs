//! The standard traits of an array.

use crate::{Array, Element, Length};
use bytemuck::Pod;
use core::{fmt, ops};

impl<T: Element + Pod, N: Length> ops::Index<usize> for Array<T, N> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.as_slice()[index]
    }
}

impl<T: Element + Pod, N: Length> ops::IndexMut<usize> for Array<T, N> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.as_mut_slice()[index]
    }
}

/// Lengths that differ fail to build:
///
/// ```compile_fail,E0080
/// falchion_core::Array::<f32, falchion_core::typenum::U2>::from([1.0, 2.0, 3.0]);
/// ```
impl<T: Element, N: Length, const LEN: usize> From<[T; LEN]> for Array<T, N> {
    #[inline(always)]
    fn from(elements: [T; LEN]) -> Self {
        const { assert!(LEN == N::USIZE, "the two arrays must have the same length") };
        Self::from_fn(|index| elements[index])
    }
}

/// Lengths that differ fail to build.
impl<T: Element, N: Length, const LEN: usize> From<Array<T, N>> for [T; LEN] {
    #[inline(always)]
    fn from(array: Array<T, N>) -> Self {
        const { assert!(LEN == N::USIZE, "the two arrays must have the same length") };
        core::array::from_fn(|index| array.get(index))
    }
}

impl<T: Element, N: Length> Default for Array<T, N> {
    #[inline(always)]
    fn default() -> Self {
        Self::ZERO
    }
}

impl<T: Element, N: Length> PartialEq for Array<T, N> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (0..Self::LEN).all(|index| self.get(index) == other.get(index))
    }
}

impl<T: Element + Eq, N: Length> Eq for Array<T, N> {}

impl<T: Element, N: Length> fmt::Debug for Array<T, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
