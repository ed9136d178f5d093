//! Assembles a layout from left to right, and enforces its limits.

use super::{Layout, LayoutError, Leaf};
use crate::attempt::attempt;

/// How many tuples open before a leaf and close after it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Brackets {
    pub before: u8,
    pub after: u8,
}

/// A layout being written. Every tuple must get a leaf before it is closed.
pub(super) struct Builder {
    layout: Layout,
    depth: u8,
    opened_since_last_leaf: u8,
}

impl Builder {
    pub const fn new() -> Self {
        Self { layout: Layout::BLANK, depth: 0, opened_since_last_leaf: 0 }
    }

    pub const fn open(&mut self, tuples: u8) -> Result<(), LayoutError> {
        if (self.depth + tuples) as usize > Layout::MAX_DEPTH {
            return Err(LayoutError::TooDeep);
        }
        self.depth += tuples;
        self.opened_since_last_leaf += tuples;
        Ok(())
    }

    pub const fn close(&mut self, tuples: u8) {
        self.depth -= tuples;
        self.layout.brackets[self.layout.count - 1].after += tuples;
    }

    pub const fn push(&mut self, leaf: Leaf) -> Result<(), LayoutError> {
        if self.layout.count == Layout::MAX_LEAVES {
            return Err(LayoutError::TooManyLeaves);
        }
        self.layout.leaves[self.layout.count] = leaf;
        self.layout.brackets[self.layout.count].before = self.opened_since_last_leaf;
        self.opened_since_last_leaf = 0;
        self.layout.count += 1;
        Ok(())
    }

    /// Pushes `leaf` unless its size is 1, joining it to the leaf before where it continues that one.
    pub const fn push_coalesced(&mut self, leaf: Leaf) -> Result<(), LayoutError> {
        if leaf.size == 1 {
            return Ok(());
        }
        if self.layout.count > 0 {
            let previous = &mut self.layout.leaves[self.layout.count - 1];
            if previous.span() == leaf.stride as u128 {
                previous.size = attempt!(narrow(previous.size as u128 * leaf.size as u128));
                return Ok(());
            }
        }
        self.push(leaf)
    }

    /// Pushes a whole layout, nesting included.
    pub const fn append(&mut self, part: &Layout) -> Result<(), LayoutError> {
        let mut i = 0;
        while i < part.count {
            attempt!(self.open(part.brackets[i].before));
            attempt!(self.push(part.leaves[i]));
            self.close(part.brackets[i].after);
            i += 1;
        }
        Ok(())
    }

    /// The layout as written so far, unchecked.
    pub const fn written(&self) -> &Layout {
        &self.layout
    }

    pub const fn finish(self) -> Result<Layout, LayoutError> {
        let (mut size, mut cosize, mut i) = (1, 1, 0);
        while i < self.layout.count {
            let leaf = self.layout.leaves[i];
            if leaf.size == 0 {
                return Err(LayoutError::ZeroSize);
            }
            size = attempt!(narrow(size as u128 * leaf.size as u128));
            cosize = attempt!(narrow(cosize as u128 + leaf.reach()));
            i += 1;
        }
        Ok(self.layout)
    }

    /// Finishes leaves pushed without brackets: none is `1:0`, one stays bare, more make a tuple.
    pub const fn finish_flat(mut self) -> Result<Layout, LayoutError> {
        match self.layout.count {
            0 => attempt!(self.push(Leaf { size: 1, stride: 0 })),
            1 => {}
            count => {
                self.layout.brackets[0].before = 1;
                self.layout.brackets[count - 1].after = 1;
            }
        }
        self.finish()
    }
}

impl Leaf {
    /// Size times stride: the stride of a leaf that would continue this one.
    pub(super) const fn span(self) -> u128 {
        self.size as u128 * self.stride as u128
    }

    /// The largest term that this leaf adds to a value.
    pub(super) const fn reach(self) -> u128 {
        self.span() - self.stride as u128
    }
}

/// `value` in 64 bits.
pub(super) const fn narrow(value: u128) -> Result<u64, LayoutError> {
    if value > u64::MAX as u128 { Err(LayoutError::Overflow) } else { Ok(value as u64) }
}
