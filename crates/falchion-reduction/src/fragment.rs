//! Reducing the values that one thread holds.

use falchion_core::{Array, Element, Length};

use crate::Operation;

/// Starts from the identity, and combines it with each element from the first to the last.
///
/// To work in a wider type, [convert](Array::convert) the fragment first.
///
/// ```
/// use falchion_core::{Array, typenum::U3};
/// use falchion_reduction::{Min, Sum, fragment};
///
/// let bytes = Array::<i8, U3>::from([100, 90, 80]);
/// assert_eq!(fragment::reduce(Min, bytes), 80);
/// assert_eq!(fragment::reduce(Sum, bytes.convert::<i32>()), 270);
/// ```
#[inline(always)]
pub fn reduce<T: Element, N: Length>(operation: impl Operation<T>, fragment: Array<T, N>) -> T {
    let mut result = operation.identity();
    for index in 0..N::USIZE {
        result = operation.combine(result, fragment.get(index));
    }
    result
}
