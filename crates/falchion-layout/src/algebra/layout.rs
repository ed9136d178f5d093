//! The `Layout` value: building it, taking it apart and evaluating it.

use core::num::NonZeroU32;

use super::builder::{Brackets, Builder};
use super::{LayoutError, expect};
use crate::attempt::attempt;

/// One `size:stride` pair of a [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// How many values the leaf's digit takes.
    pub size: u64,
    /// What each step of the digit adds to the value.
    pub stride: u64,
}

/// A CuTe layout, `shape:stride`: a function from an index to an offset.
///
/// The index is written in the mixed radix of the sizes, first leaf fastest, and the value is the
/// sum of each digit times its stride. The size and the cosize of a `Layout` always fit in 64 bits.
/// Equality compares the notation, nesting included, and not the function.
///
/// ```
/// use falchion_layout::{Layout, layout};
///
/// const TILE: Layout = layout!((4, (2, 3)) : (2, (1, 8)));
/// assert_eq!((TILE.rank(), TILE.size(), TILE.cosize()), (2, 24, 24));
/// assert_eq!(TILE.at(5), 3);
/// assert_eq!(TILE.mode(1).to_string(), "(2,3):(1,8)");
/// assert_eq!("(_4,(_2,_3)):(_2,(_1,_8))".parse(), Ok(TILE));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(super) leaves: [Leaf; Self::MAX_LEAVES],
    pub(super) brackets: [Brackets; Self::MAX_LEAVES],
    pub(super) count: usize,
}

impl Layout {
    /// The most leaves that a layout can have.
    pub const MAX_LEAVES: usize = 32;
    /// The deepest that its tuples can nest.
    pub const MAX_DEPTH: usize = 16;

    /// The layout `size:stride`.
    ///
    /// # Panics
    ///
    /// Where [`try_leaf`](Self::try_leaf) returns an error.
    #[track_caller]
    pub const fn leaf(size: u64, stride: u64) -> Self {
        expect(Self::try_leaf(size, stride))
    }

    /// The layout `size:stride`, or an error if `size` is 0 or the cosize passes 64 bits.
    pub const fn try_leaf(size: u64, stride: u64) -> Result<Self, LayoutError> {
        let mut builder = Builder::new();
        attempt!(builder.push(Leaf { size, stride }));
        builder.finish()
    }

    /// The layout `(A, B, ...)` whose top-level parts are `parts`.
    pub const fn tuple(parts: &[Self]) -> Result<Self, LayoutError> {
        if parts.is_empty() {
            return Err(LayoutError::EmptyTuple);
        }
        let mut builder = Builder::new();
        attempt!(builder.open(1));
        let mut i = 0;
        while i < parts.len() {
            attempt!(builder.append(&parts[i]));
            i += 1;
        }
        builder.close(1);
        builder.finish()
    }

    /// The leaves from left to right, without their nesting.
    pub const fn leaves(&self) -> &[Leaf] {
        self.leaves.split_at(self.count).0
    }

    /// The number of top-level parts; 1 for a bare leaf.
    pub const fn rank(&self) -> usize {
        let (mut rank, mut start) = (0, 0);
        while start < self.count {
            start = self.end_of_mode(start);
            rank += 1;
        }
        rank
    }

    /// Top-level part number `index`. A bare leaf is its own part 0.
    ///
    /// # Panics
    ///
    /// If `index` is not below the rank.
    #[track_caller]
    pub const fn mode(&self, index: usize) -> Self {
        assert!(index < self.rank(), "a mode's index must be below the layout's rank");
        let (mut start, mut skipped) = (0, 0);
        while skipped < index {
            start = self.end_of_mode(start);
            skipped += 1;
        }
        let end = self.end_of_mode(start);

        let mut mode = Self::BLANK;
        while start + mode.count < end {
            mode.leaves[mode.count] = self.leaves[start + mode.count];
            mode.brackets[mode.count] = self.inner_brackets(start + mode.count);
            mode.count += 1;
        }
        mode
    }

    /// The number of indices: the product of the leaves' sizes.
    pub const fn size(&self) -> u64 {
        let (mut size, mut i) = (1, 0);
        while i < self.count {
            size *= self.leaves[i].size;
            i += 1;
        }
        size
    }

    /// One more than the largest value.
    pub const fn cosize(&self) -> u64 {
        self.at(self.size() - 1) + 1
    }

    /// The value at `index`.
    ///
    /// Past the size, the last digit takes whatever is left and the value wraps at 64 bits.
    pub const fn at(&self, index: u64) -> u64 {
        let (mut rest, mut value, mut i) = (index, 0, 0);
        while i + 1 < self.count {
            let Leaf { size, stride } = self.leaves[i];
            value += rest % size * stride;
            rest /= size;
            i += 1;
        }
        value.wrapping_add(rest.wrapping_mul(self.leaves[i].stride))
    }

    /// The low 32 bits of [`at`](Self::at), for kernels. It never panics.
    ///
    /// Call it on a constant, such as `Atom::LAYOUT` or `const { L.mode(0) }`: the layout then
    /// folds away, and sizes that are powers of two leave only shifts, masks and adds.
    #[inline(always)]
    pub const fn at32(&self, index: u32) -> u32 {
        let last = self.count.wrapping_sub(1) % Self::MAX_LEAVES;
        let (mut rest, mut value, mut i) = (index, 0u32, 0);
        while i < last {
            let Leaf { size, stride } = self.leaves[i];
            let (digit, quotient) = match NonZeroU32::new(size as u32) {
                Some(radix) if size <= u32::MAX as u64 => (rest % radix.get(), rest / radix.get()),
                _ => (rest, 0),
            };
            value = value.wrapping_add(digit.wrapping_mul(stride as u32));
            rest = quotient;
            i += 1;
        }
        value.wrapping_add(rest.wrapping_mul(self.leaves[last].stride as u32))
    }

    /// No leaves. Unused entries always keep these values, so that derived equality is right.
    pub(super) const BLANK: Self = Self {
        leaves: [Leaf { size: 1, stride: 0 }; Self::MAX_LEAVES],
        brackets: [Brackets { before: 0, after: 0 }; Self::MAX_LEAVES],
        count: 0,
    };

    /// The brackets round leaf `i`, less the outermost pair.
    const fn inner_brackets(&self, i: usize) -> Brackets {
        let Brackets { before, after } = self.brackets[i];
        Brackets {
            before: before.saturating_sub((i == 0) as u8),
            after: after.saturating_sub((i + 1 == self.count) as u8),
        }
    }

    /// The leaf after the top-level part that begins at leaf `start`.
    const fn end_of_mode(&self, start: usize) -> usize {
        let (mut depth, mut i) = (0, start);
        loop {
            let Brackets { before, after } = self.inner_brackets(i);
            depth = depth + before - after;
            i += 1;
            if depth == 0 {
                return i;
            }
        }
    }
}
