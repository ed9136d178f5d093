//! The walk over one thread's accesses, tile after tile.

use super::space::offset;
use super::{Advance, MemorySpace, Params};
use crate::thread_map::{ThreadMap, TileCoord};

/// A thread's place in a tensor.
#[derive(Debug)]
pub(super) struct Walk<Map, Space: MemorySpace, Along> {
    /// The address of the first access in the current tile.
    address: Space::PointerMut,
    /// How much of the tensor lies at that access and beyond.
    remaining: TileCoord,
    params: Params<Map, Along>,
}

impl<Map: ThreadMap, Space: MemorySpace, Along: Advance> Walk<Map, Space, Along> {
    #[inline(always)]
    pub fn new(
        tensor: Space::PointerMut,
        params: Params<Map, Along>,
        extent: TileCoord,
        origin: TileCoord,
        thread: u32,
    ) -> Self {
        let start = Map::PARTITION.start(thread);
        let first = params.offset(origin).wrapping_add(params.offset(start));
        let remaining = extent.beyond(origin).beyond(start);
        Self { address: offset::<Space>(tensor, first), remaining, params }
    }

    /// Calls `visit` with the number, address and predicate of each access in the current tile, and
    /// returns the walk over the next tile.
    #[inline(always)]
    pub fn visit(&self, mut visit: impl FnMut(u32, Space::PointerMut, bool)) -> Self {
        let mut address = self.address;
        for access in 0..const { Map::PARTITION.accesses() } {
            visit(access, address, self.remaining.contains(Map::PARTITION.offset(access)));
            address = offset::<Space>(address, self.params.increment_after(access));
        }
        let remaining = self.remaining.beyond(Params::<Map, Along>::TILE_STEP);
        Self { address, remaining, params: self.params }
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        *self = self.visit(|_, _, _| ());
    }

    #[inline(always)]
    pub fn predicates(&self) -> u64 {
        const { assert!(Map::PARTITION.accesses() <= 64, "a mask has room for 64 accesses") };
        let mut mask = 0;
        self.visit(|access, _, is_inside| mask |= u64::from(is_inside) << access);
        mask
    }
}
