//! The trait of all that has a value for each element.

use bytemuck::Pod;
use falchion_core::{Array, Real};
use falchion_reduction::Operation;

use super::parameter::Outputs;
use super::{ColumnPairs, Map, MatrixMut, Reduce, Store, VectorMut, Zip};
use crate::operand::Use;
use crate::{Projection, Share};

/// A value for each element of the output. Only this crate can implement the trait.
pub trait Values: Copy {
    /// The type of one element's value.
    type Item: Copy;

    /// Whether there is one value for each pair of columns of A·B, or `None` if it can be either way.
    #[doc(hidden)]
    const IS_PAIRED: Option<bool> = None;
    #[doc(hidden)]
    const READS_C: bool = false;
    /// The reductions and stores in this chain.
    #[doc(hidden)]
    const OUTPUTS: Outputs = Outputs::NONE;

    /// Does all loads and stores for a thread's share, and returns the value at each index.
    #[doc(hidden)]
    fn evaluate<B: Block>(self, block: &B, is_paired: bool) -> impl Fn(u32) -> Self::Item;

    /// Names the vectors and matrices that the chain uses, in the order that they were written in.
    #[doc(hidden)]
    #[inline(always)]
    fn operands(&self, _is_paired: bool, _visit: &mut impl FnMut(Use<'_>)) {}

    /// Applies `function` to each value.
    #[doc(alias = "Sm90Compute")]
    #[inline(always)]
    fn map<U: Copy, F: Fn(Self::Item) -> U + Copy>(self, function: F) -> Map<Self, F> {
        Map(self, function)
    }

    /// Pairs each value with that of `other`.
    #[inline(always)]
    fn zip<Other: Values>(self, other: Other) -> Zip<Self, Other> {
        Zip(self, other)
    }

    /// Makes one element of columns 2j and 2j + 1, as gated activations need.
    ///
    /// All that follows has half the columns: D and C, and the vectors, matrices and coordinates that
    /// are zipped with the pairs.
    #[inline(always)]
    fn column_pairs(self) -> ColumnPairs<Self> {
        ColumnPairs(self)
    }

    /// Also writes each value to `matrix`, rounded as D is, and passes it on unrounded.
    #[doc(alias = "Sm90AuxStore")]
    #[inline(always)]
    fn store<T: Real + Pod>(self, matrix: MatrixMut<'_, T>) -> Store<'_, Self, T>
    where
        Self::Item: Real,
    {
        Store(self, matrix)
    }

    /// Also combines each row's values with what its entry in `vector` holds, and passes them on.
    ///
    /// So start the vector at the operation's identity. A value has 4 or 8 bytes. Blocks add their
    /// parts atomically as they finish, so the operation must be commutative, and a sum of floats
    /// differs from run to run in its last bits.
    ///
    /// Use the result exactly once: a fusion that drops it or uses it twice does not compile. To use the
    /// values twice, `map` each to both results at once.
    #[doc(alias = "Sm90ColReduction")]
    #[inline(always)]
    fn reduce_rows<O>(self, operation: O, vector: VectorMut<'_, Self::Item>) -> Reduce<'_, Self, O>
    where
        Self::Item: Pod,
        O: Operation<Self::Item>,
    {
        Reduce { values: self, operation, vector, at: Projection::PER_ROW }
    }

    /// As [`reduce_rows`](Self::reduce_rows), for each column.
    #[doc(alias = "Sm90RowReduction")]
    #[inline(always)]
    fn reduce_columns<O>(
        self,
        operation: O,
        vector: VectorMut<'_, Self::Item>,
    ) -> Reduce<'_, Self, O>
    where
        Self::Item: Pod,
        O: Operation<Self::Item>,
    {
        Reduce { values: self, operation, vector, at: Projection::PER_COLUMN }
    }
}

/// [`Values`] that are single numbers, and so can be D.
#[diagnostic::on_unimplemented(
    message = "an epilogue must end in one number for each element",
    note = "after `zip` or `column_pairs`, use `map` to make a number of the tuple"
)]
pub trait Epilogue: Values<Item = <Self as Epilogue>::Number> {
    /// The type of those numbers.
    type Number: Real;
}

#[diagnostic::do_not_recommend]
impl<V: Values<Item: Real>> Epilogue for V {
    type Number = V::Item;
}

/// A thread's share, with its accumulators.
pub trait Block {
    type Output: Real + Pod;
    type Share: Share<Self::Output>;

    fn share(&self) -> &Self::Share;
    fn sums<U: Real>(&self) -> Array<U, Len<Self>>;
}

pub type Len<B> = <<B as Block>::Share as Share<<B as Block>::Output>>::Len;

/// A place to write `#[inline(always)]` on a closure. An index that is no constant would move the
/// arrays behind it out of registers.
#[inline(always)]
pub(super) fn by_index<Item>(value: impl Fn(u32) -> Item) -> impl Fn(u32) -> Item {
    value
}
