//! Adding one fragment to another of a type that may be wider.

use core::marker::PhantomData;

use falchion_core::{Array, ConvertFrom, Length};

/// Adds a fragment of `Element`s to a fragment of `Accumulator`s, place by place.
///
/// This is the step that combines the partial products of a split-K GEMM. It does not sum along
/// the fragment. Both types are real, or both are complex.
///
/// ```
/// use falchion_core::{Array, f16, typenum::U2};
/// use falchion_reduction::ReduceAdd;
///
/// let sums = Array::<f32, U2>::from([2048.0, 0.5]);
/// let sums = ReduceAdd::<f32, f16>::apply(sums, Array::splat(f16::ONE));
/// assert_eq!(sums.as_slice(), [2049.0, 1.5]); // An f16 cannot hold 2049.
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct ReduceAdd<Accumulator, Element = Accumulator>(PhantomData<(Accumulator, Element)>);

impl<Accumulator, Element> ReduceAdd<Accumulator, Element>
where
    Accumulator: ConvertFrom<Element>,
    Element: falchion_core::Element,
{
    /// `accumulator[i] + elements[i]`, with each element [converted](ConvertFrom::convert_from)
    /// first. A float sum rounds to nearest even, and an integer sum wraps.
    #[inline(always)]
    #[must_use]
    pub fn apply<N: Length>(
        accumulator: Array<Accumulator, N>,
        elements: Array<Element, N>,
    ) -> Array<Accumulator, N> {
        accumulator + elements.convert()
    }
}
