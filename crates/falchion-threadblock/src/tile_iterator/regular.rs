//! A ring of whole tiles in shared memory.

use core::marker::PhantomData;

use falchion_arch::shared::SharedPtr;
use falchion_core::{Array, Element, Length};
use falchion_layout::PitchLinearCoord;

use super::space::offset;
use super::vector::Vector;
use super::{Shared, SharedLayout};
use crate::thread_map::ThreadMap;

/// Loads and stores one thread's share of the tiles in a ring of stages in shared memory.
///
/// The tiles are whole and their shape is a constant, so there are no predicates and no `Params`.
/// Iterators with different thread maps can share a ring, with a barrier between writing and reading.
///
/// ```
/// use falchion_core::f16;
/// use falchion_layout::{PitchLinearShape, TensorOpMultiplicandCrosswise};
/// use falchion_threadblock::thread_map::{PitchLinearWarpRakedThreadMap, Warps};
/// use falchion_threadblock::tile_iterator::{RegularTileIterator, Skewed};
///
/// type Map = PitchLinearWarpRakedThreadMap<PitchLinearShape<32, 128>, Warps<4, 4, 8>, 8>;
/// type Swizzled = TensorOpMultiplicandCrosswise<16, 32>;
/// assert_eq!(RegularTileIterator::<Map, f16, Swizzled>::STAGE_BYTES, 128 * 32 * 2);
/// assert_eq!(RegularTileIterator::<Map, f16, Skewed<8>>::STAGE_BYTES, 128 * 40 * 2);
/// ```
#[derive(Debug)]
pub struct RegularTileIterator<Map, T, Storage> {
    /// The address of the thread's first access in the current stage.
    first: SharedPtr<T>,
    stage: u32,
    stages: u32,
    start: PitchLinearCoord,
    tile: PhantomData<(Map, Storage)>,
}

impl<Map, T, Storage> RegularTileIterator<Map, T, Storage>
where
    Map: ThreadMap,
    T: Element,
    Storage: SharedLayout<Map, T>,
{
    /// The shared memory that one stage takes.
    pub const STAGE_BYTES: u32 = {
        assert!(Map::PARTITION.tile().d == 1, "a stage must be a tile of one slice");
        Storage::CAPACITY / Map::PARTITION.vector() * (Vector::<Map, Shared<T>>::BITS / 8)
    };

    /// The iterator of `thread`, at the first of `stages` tiles that lie end to end from `ring` on.
    ///
    /// `ring` must be aligned to a vector, and to 128 bytes for a swizzle to avoid bank conflicts.
    #[inline(always)]
    pub fn new(ring: SharedPtr<T>, stages: u32, thread: u32) -> Self {
        // A tile that does not suit its storage stops compilation here.
        let _ = Self::STAGE_BYTES;
        let start = Map::PARTITION.start(thread).pitch_linear();
        let first = offset::<Shared<T>>(ring, Storage::offset(start).into());
        Self { first, stage: 0, stages, start, tile: PhantomData }
    }

    /// Loads the current stage.
    #[inline(always)]
    #[track_caller]
    pub fn load<N: Length>(&self) -> Array<T, N> {
        let mut fragment = Array::ZERO;
        for access in 0..const { Map::PARTITION.accesses() } {
            let address = self.address(access);
            // SAFETY: any access to shared memory is safe.
            unsafe { Vector::<Map, Shared<T>>::load(&mut fragment, access, address, true) };
        }
        fragment
    }

    /// Stores the current stage.
    #[inline(always)]
    #[track_caller]
    pub fn store<N: Length>(&self, fragment: &Array<T, N>) {
        for access in 0..const { Map::PARTITION.accesses() } {
            // SAFETY: any access to shared memory is safe.
            unsafe { Vector::<Map, Shared<T>>::store(fragment, access, self.address(access)) };
        }
    }

    /// Loads the current stage and moves to the next.
    #[inline(always)]
    #[track_caller]
    pub fn load_and_advance<N: Length>(&mut self) -> Array<T, N> {
        let fragment = self.load();
        self.advance();
        fragment
    }

    /// Stores the current stage and moves to the next.
    #[inline(always)]
    #[track_caller]
    pub fn store_and_advance<N: Length>(&mut self, fragment: &Array<T, N>) {
        self.store(fragment);
        self.advance();
    }

    /// Moves to the next stage, and from the last back to the first.
    #[inline(always)]
    pub fn advance(&mut self) {
        let next = if self.stage + 1 < self.stages { self.stage + 1 } else { 0 };
        let bytes = next.wrapping_sub(self.stage).wrapping_mul(Self::STAGE_BYTES);
        (self.first, self.stage) = (self.first.byte_offset(bytes), next);
    }

    /// Where access number `access` lies in the current stage.
    #[inline(always)]
    pub fn address(&self, access: u32) -> SharedPtr<T> {
        let step = Map::PARTITION.offset(access).pitch_linear();
        let periods = step / Storage::PERIOD * Storage::PERIOD;
        let place = |position| i64::from(Storage::offset(position));
        // This part is the same for many accesses, and the rest is a constant.
        let within_period = place(self.start + step - periods) - place(self.start);
        offset::<Shared<T>>(self.first, within_period + place(periods))
    }
}
