//! The strides of a tensor, and the pointer moves of a walk over it.

use core::fmt;
use core::marker::PhantomData;

use super::sealed::Sealed;
use crate::thread_map::{ThreadMap, TileCoord};

/// The dimension along which the next tile lies. The trait is sealed.
pub trait Advance: Sealed {
    /// One step along that dimension.
    const UNIT: TileCoord;
}

macro_rules! advances {
    ($($(#[$doc:meta])* $name:ident = $unit:tt;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl Sealed for $name {}

        impl Advance for $name {
            const UNIT: TileCoord = TileCoord::new $unit;
        }
    )*};
}

advances! {
    /// The next tile is in the following planes.
    AlongD = (1, 0, 0);
    /// The next tile is in the following rows.
    AlongH = (0, 1, 0);
    /// The next tile is further along the same rows.
    AlongW = (0, 0, 1);
}

/// Three strides that place a thread at its start, and four increments that walk it from there.
///
/// All count elements. Exactly one increment follows each access, so each undoes the moves of the
/// loops inside it. The value can be computed on the host and passed to a kernel.
#[repr(C)]
pub struct Params<Map, Along = AlongH> {
    /// The distance between planes.
    pub stride_d: i64,
    /// The distance between rows.
    pub stride_h: i64,
    /// The distance between neighbouring *vectors* of a row.
    pub stride_w: i64,
    /// The move at the end of the h loop.
    pub inc_d: i64,
    /// The move at the end of the w loop.
    pub inc_h: i64,
    /// The move within the w loop.
    pub inc_w: i64,
    /// The move from a tile's last access to the next tile's first.
    pub inc_advance: i64,
    walk: PhantomData<fn() -> (Map, Along)>,
}

impl<Map: ThreadMap, Along: Advance> Params<Map, Along> {
    /// From a tile to the next.
    pub(super) const TILE_STEP: TileCoord = {
        let (tile, unit) = (Map::PARTITION.tile(), Along::UNIT);
        TileCoord::new(tile.d * unit.d, tile.h * unit.h, tile.w * unit.w)
    };

    /// All seven values, unchanged.
    #[inline(always)]
    pub const fn new(
        [stride_d, stride_h, stride_w]: [i64; 3],
        [inc_d, inc_h, inc_w, inc_advance]: [i64; 4],
    ) -> Self {
        Self { stride_d, stride_h, stride_w, inc_d, inc_h, inc_w, inc_advance, walk: PhantomData }
    }

    /// The strides along d, h and w, with the increments that follow from them.
    #[inline(always)]
    pub const fn from_strides(strides: [i64; 3]) -> Self {
        let (tensor, count) = (Self::new(strides, [0; 4]), Map::PARTITION.iterations());
        let [d, h, w] = Map::PARTITION.delta();
        let increments = [
            tensor.distance(Map::PARTITION.offset(count.h * count.w - 1), d),
            tensor.distance(Map::PARTITION.offset(count.w - 1), h),
            tensor.offset(w),
            tensor.distance(Map::PARTITION.offset(Map::PARTITION.accesses() - 1), Self::TILE_STEP),
        ];
        Self::new(strides, increments)
    }

    /// For a matrix whose rows have no gaps and start `ld` elements apart.
    #[inline(always)]
    pub const fn pitch_linear(ld: u64) -> Self {
        Self::from_strides([0, ld as i64, Map::PARTITION.vector() as i64])
    }

    /// Where the vector that starts at `position` is stored.
    #[inline(always)]
    pub(super) const fn offset(&self, position: TileCoord) -> i64 {
        let vector = position.w / Map::PARTITION.vector();
        (self.stride_d.wrapping_mul(position.d as i64))
            .wrapping_add(self.stride_h.wrapping_mul(position.h as i64))
            .wrapping_add(self.stride_w.wrapping_mul(vector as i64))
    }

    /// The move that follows access number `access`.
    #[inline(always)]
    pub(super) const fn increment_after(&self, access: u32) -> i64 {
        let count = Map::PARTITION.iterations();
        match count.position(access + 1) {
            TileCoord { d, .. } if d == count.d => self.inc_advance,
            TileCoord { h: 0, w: 0, .. } => self.inc_d,
            TileCoord { w: 0, .. } => self.inc_h,
            _ => self.inc_w,
        }
    }

    #[inline(always)]
    const fn distance(&self, from: TileCoord, to: TileCoord) -> i64 {
        self.offset(to).wrapping_sub(self.offset(from))
    }
}

/// `stride_w` is 1 and the rest are 0.
impl<Map: ThreadMap, Along: Advance> Default for Params<Map, Along> {
    #[inline(always)]
    fn default() -> Self {
        Self::new([0, 0, 1], [0; 4])
    }
}

impl<Map, Along> Clone for Params<Map, Along> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<Map, Along> Copy for Params<Map, Along> {}

impl<Map, Along> fmt::Debug for Params<Map, Along> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_tuple("Params"))
            .field(&[self.stride_d, self.stride_h, self.stride_w])
            .field(&[self.inc_d, self.inc_h, self.inc_w, self.inc_advance])
            .finish()
    }
}
