//! CUTLASS's thread maps, as types.

use core::marker::PhantomData;

use falchion_layout::{PitchLinearCoord, PitchLinearShape};

use super::{Partition, ThreadMap};

/// `COUNT` warps, each with its 32 lanes in `STRIDED` rows of `CONTIGUOUS`.
#[derive(Clone, Copy, Debug)]
pub struct Warps<const COUNT: u32, const CONTIGUOUS: u32, const STRIDED: u32>;

/// [`Partition::stripmined`] for a [`PitchLinearShape`].
#[derive(Clone, Copy, Debug)]
pub struct PitchLinearStripminedThreadMap<Tile, const THREADS: u32, const VECTOR: u32 = 1>(
    PhantomData<Tile>,
);

impl<const W: u32, const H: u32, const THREADS: u32, const VECTOR: u32> ThreadMap
    for PitchLinearStripminedThreadMap<PitchLinearShape<W, H>, THREADS, VECTOR>
{
    const PARTITION: Partition = Partition::stripmined(extent(W, H), THREADS, VECTOR);
}

/// [`Partition::warp_raked`] for a [`PitchLinearShape`] and some [`Warps`].
#[derive(Clone, Copy, Debug)]
pub struct PitchLinearWarpRakedThreadMap<Tile, Threads, const VECTOR: u32 = 1>(
    PhantomData<(Tile, Threads)>,
);

impl<const W: u32, const H: u32, const N: u32, const C: u32, const S: u32, const VECTOR: u32>
    ThreadMap for PitchLinearWarpRakedThreadMap<PitchLinearShape<W, H>, Warps<N, C, S>, VECTOR>
{
    const PARTITION: Partition = Partition::warp_raked(extent(W, H), N, extent(C, S), VECTOR);
}

/// [`Partition::warp_striped`] for a [`PitchLinearShape`] and some [`Warps`].
#[derive(Clone, Copy, Debug)]
pub struct PitchLinearWarpStripedThreadMap<Tile, Threads, const VECTOR: u32 = 1>(
    PhantomData<(Tile, Threads)>,
);

impl<const W: u32, const H: u32, const N: u32, const C: u32, const S: u32, const VECTOR: u32>
    ThreadMap for PitchLinearWarpStripedThreadMap<PitchLinearShape<W, H>, Warps<N, C, S>, VECTOR>
{
    const PARTITION: Partition = Partition::warp_striped(extent(W, H), N, extent(C, S), VECTOR);
}

/// [`Partition::patches_transposed`], with the new lanes as a [`PitchLinearShape`].
///
/// It stores an interleaved operand, whose K runs down the tile in global memory, with K contiguous.
#[derive(Clone, Copy, Debug)]
pub struct TransposePitchLinearThreadMap<Map, Lanes>(PhantomData<(Map, Lanes)>);

impl<Map: ThreadMap, const C: u32, const S: u32> ThreadMap
    for TransposePitchLinearThreadMap<Map, PitchLinearShape<C, S>>
{
    const PARTITION: Partition = Map::PARTITION.patches_transposed(extent(C, S));
}

/// [`Partition::transposed`]: storing with it what was loaded with `Map` transposes the tile.
#[derive(Clone, Copy, Debug)]
pub struct TransposePitchLinearThreadMapSimt<Map>(PhantomData<Map>);

impl<Map: ThreadMap> ThreadMap for TransposePitchLinearThreadMapSimt<Map> {
    const PARTITION: Partition = Map::PARTITION.transposed();
}

/// [`Partition::narrowed`]: the fragments of `Map`, for memory that is less aligned.
#[derive(Clone, Copy, Debug)]
pub struct NarrowedThreadMap<Map, const VECTOR: u32 = 1>(PhantomData<Map>);

impl<Map: ThreadMap, const VECTOR: u32> ThreadMap for NarrowedThreadMap<Map, VECTOR> {
    const PARTITION: Partition = Map::PARTITION.narrowed(VECTOR);
}

const fn extent(contiguous: u32, strided: u32) -> PitchLinearCoord {
    PitchLinearCoord::new(contiguous, strided)
}
