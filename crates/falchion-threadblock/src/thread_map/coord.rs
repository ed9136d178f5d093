//! Positions in a tile.

use falchion_layout::PitchLinearCoord;

/// A position or an extent in planes, rows and elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct TileCoord {
    /// The plane.
    pub d: u32,
    /// The row, which is the strided axis.
    pub h: u32,
    /// The element in its row, which is the contiguous axis.
    pub w: u32,
}

impl TileCoord {
    /// Makes a coordinate from its components.
    #[inline(always)]
    pub const fn new(d: u32, h: u32, w: u32) -> Self {
        Self { d, h, w }
    }

    /// Whether `coord` is below this extent along every axis.
    #[inline(always)]
    pub const fn contains(self, coord: Self) -> bool {
        (coord.d < self.d) & (coord.h < self.h) & (coord.w < self.w)
    }

    /// The row and the element, without the plane.
    #[inline(always)]
    pub const fn pitch_linear(self) -> PitchLinearCoord {
        PitchLinearCoord::new(self.w, self.h)
    }

    /// This position after `count` steps.
    #[inline(always)]
    pub(crate) const fn stepped(self, count: u32, step: Self) -> Self {
        Self::new(self.d + count * step.d, self.h + count * step.h, self.w + count * step.w)
    }

    /// How much of this extent lies at `position` and beyond.
    #[inline(always)]
    pub(crate) const fn beyond(self, position: Self) -> Self {
        Self::new(
            self.d.saturating_sub(position.d),
            self.h.saturating_sub(position.h),
            self.w.saturating_sub(position.w),
        )
    }

    /// Position number `index` of this extent, counted with `w` fastest.
    #[inline(always)]
    pub(crate) const fn position(self, index: u32) -> Self {
        Self::new(index / self.w / self.h, index / self.w % self.h, index % self.w)
    }
}
