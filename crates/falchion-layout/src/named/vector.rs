//! The layout of a vector.

use super::LayoutFamily;
use super::axes::Axes;
use super::define::implement_named_layout;
use super::dynamic::Formula;
use super::family::exactly;
use crate::ValidityError;
use crate::formula::Vector;

/// Element `i` is at offset `i`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PackedVectorLayout;

impl PackedVectorLayout {
    /// The layout, which is the same for every length.
    #[inline(always)]
    pub const fn packed(_length: u32) -> Self {
        Self
    }

    /// Always `[1]`.
    #[inline(always)]
    pub const fn stride(&self) -> [u64; 1] {
        [1]
    }

    /// Where element `index` is stored.
    #[inline(always)]
    pub const fn offset(&self, index: u32) -> u64 {
        Vector.offset(self.stride(), index)
    }

    /// The element stored at `offset`.
    #[inline(always)]
    pub const fn inverse(&self, offset: u64) -> u32 {
        Vector.inverse(self.stride(), offset)
    }

    /// How many elements to allocate.
    #[inline(always)]
    pub const fn capacity(&self, length: u32) -> u64 {
        Vector.capacity(self.stride(), length)
    }

    /// Every length is valid.
    pub const fn validate(&self, length: u32) -> Result<(), ValidityError> {
        Vector.check(self.stride(), length)
    }
}

implement_named_layout!(PackedVectorLayout, u32, 1, |length| Self::packed(length));

const AXES: Axes = Axes { names: &["index"], exchanged: false };

pub(super) const FAMILIES: &[LayoutFamily] = &[LayoutFamily {
    name: "PackedVectorLayout",
    parameters: &[],
    axes: AXES.names,
    strides: 1,
    build: |parameters, _| exactly(parameters).map(|[]| (Formula::Vector(Vector), AXES)),
}];
