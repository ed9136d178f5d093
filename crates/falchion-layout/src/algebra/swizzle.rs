//! Swizzles, and layouts followed by one.

use super::{Layout, LayoutError};

/// CuTe's `Sw<B,M,S>`: XORs the `B` bits from bit `M + S` up into the `B` bits from bit `M` up.
///
/// A swizzle is its own inverse.
///
/// ```
/// use falchion_layout::Swizzle;
///
/// // On byte offsets, TMA's 128-byte swizzle.
/// const SWIZZLE: Swizzle = Swizzle::new(3, 4, 3);
/// assert_eq!(SWIZZLE.apply(3 * 128), 3 * 128 + 3 * 16);
/// assert_eq!(SWIZZLE.to_string(), "Sw<3,4,3>");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzle {
    bits: u32,
    base: u32,
    shift: u32,
}

impl Swizzle {
    /// The swizzle that changes nothing, `Sw<0,0,0>`.
    pub const IDENTITY: Self = Self::new(0, 0, 0);

    /// `Sw<bits,base,shift>`.
    ///
    /// # Panics
    ///
    /// Where [`try_new`](Self::try_new) returns an error.
    #[track_caller]
    pub const fn new(bits: u32, base: u32, shift: u32) -> Self {
        match Self::try_new(bits, base, shift) {
            Ok(swizzle) => swizzle,
            Err(error) => panic!("{}", error.rule()),
        }
    }

    /// `Sw<bits,base,shift>`, or an error if `shift < bits` or the three sum to more than 64.
    pub const fn try_new(bits: u32, base: u32, shift: u32) -> Result<Self, LayoutError> {
        if shift < bits {
            Err(LayoutError::SwizzleOverlap)
        } else if bits.saturating_add(base).saturating_add(shift) > u64::BITS {
            Err(LayoutError::SwizzleTooWide)
        } else {
            Ok(Self { bits, base, shift })
        }
    }

    /// `B`, the number of bits that change.
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// `M`, the lowest bit that changes.
    pub const fn base(self) -> u32 {
        self.base
    }

    /// `S`, the distance from the bits that change up to the bits that are read.
    pub const fn shift(self) -> u32 {
        self.shift
    }

    /// The swizzled offset.
    #[inline(always)]
    pub const fn apply(self, offset: u64) -> u64 {
        offset ^ (offset.unbounded_shr(self.shift) & self.mask())
    }

    /// [`apply`](Self::apply) in 32 bits, for kernels. It never panics.
    #[inline(always)]
    pub const fn apply32(self, offset: u32) -> u32 {
        offset ^ (offset.unbounded_shr(self.shift) & self.mask() as u32)
    }

    /// The bits that change.
    #[inline(always)]
    const fn mask(self) -> u64 {
        (!u64::MAX.unbounded_shl(self.bits)).unbounded_shl(self.base)
    }
}

/// `Sw<B,M,S> o A`: a swizzle applied to the values of a layout.
///
/// ```
/// use falchion_layout::{Swizzle, SwizzledLayout, layout};
///
/// const TILE: SwizzledLayout =
///     SwizzledLayout::new(Swizzle::new(3, 3, 3), layout!((8, 64) : (64, 1)));
/// assert_eq!(TILE.at(1), 64 + 8);
/// assert_eq!("Sw<3,3,3> o (8,64):(64,1)".parse(), Ok(TILE));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SwizzledLayout {
    swizzle: Swizzle,
    layout: Layout,
}

impl SwizzledLayout {
    /// `swizzle o layout`.
    pub const fn new(swizzle: Swizzle, layout: Layout) -> Self {
        Self { swizzle, layout }
    }

    /// The swizzle.
    #[inline(always)]
    pub const fn swizzle(&self) -> Swizzle {
        self.swizzle
    }

    /// The layout under the swizzle.
    #[inline(always)]
    pub const fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The number of indices.
    pub const fn size(&self) -> u64 {
        self.layout.size()
    }

    /// How many elements to allocate: the layout's cosize, rounded up to a whole number of the
    /// blocks inside which the swizzle moves values. It saturates at 64 bits.
    pub const fn capacity(&self) -> u64 {
        let Swizzle { bits, base, shift } = self.swizzle;
        let largest = self.layout.cosize() - 1;
        if bits == 0 || largest >> (base + shift) == 0 {
            return largest + 1;
        }
        (largest | ((1 << (base + bits)) - 1)).saturating_add(1)
    }

    /// The value at `index`.
    pub const fn at(&self, index: u64) -> u64 {
        self.swizzle.apply(self.layout.at(index))
    }

    /// [`at`](Self::at) for kernels, where the values fit in 32 bits. See [`Layout::at32`].
    #[inline(always)]
    pub const fn at32(&self, index: u32) -> u32 {
        self.swizzle.apply32(self.layout.at32(index))
    }
}

impl From<Layout> for SwizzledLayout {
    fn from(layout: Layout) -> Self {
        Self::new(Swizzle::IDENTITY, layout)
    }
}
