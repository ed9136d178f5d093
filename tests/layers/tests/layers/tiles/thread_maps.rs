use std::panic::catch_unwind;

use falchion_layout::{PitchLinearCoord, PitchLinearShape, layout};
use falchion_threadblock::thread_map::*;
use proptest::prelude::*;

use super::seeded;

const fn extent(contiguous: u32, strided: u32) -> PitchLinearCoord {
    PitchLinearCoord::new(contiguous, strided)
}

/// The first element of each of a thread's accesses, as (contiguous, strided).
fn accesses(partition: &Partition, thread: u32) -> Vec<(u32, u32)> {
    let start = partition.start(thread);
    let offsets = (0..partition.accesses()).map(|access| partition.offset(access));
    offsets.map(|offset| (start.w + offset.w, start.h + offset.h)).collect()
}

/// Where each element of a thread's fragment lies.
fn elements(partition: &Partition, thread: u32) -> Vec<(u32, u32)> {
    let vector = |(w, h)| (0..partition.vector()).map(move |index| (w + index, h));
    accesses(partition, thread).into_iter().flat_map(vector).collect()
}

fn assert_covers_once(partition: &Partition) {
    let (tile, threads, layout) = (partition.tile(), partition.threads(), partition.layout());
    let mut visits = vec![0; (tile.h * tile.w) as usize];
    for thread in 0..threads {
        for (w, h) in elements(partition, thread) {
            assert!(w < tile.w && h < tile.h, "{layout} leaves its tile");
            visits[(h * tile.w + w) as usize] += 1;
        }
        for ((w, h), access) in accesses(partition, thread).into_iter().zip(0..) {
            assert_eq!(layout.at32(thread + threads * access), h * tile.w + w);
        }
    }
    assert!(visits.iter().all(|&count| count == 1), "{layout} does not cover {tile:?} once");
}

#[test]
fn stripmined_threads_fill_rows_or_step_along_them() {
    type Narrow = PitchLinearStripminedThreadMap<PitchLinearShape<16, 8>, 8, 4>;
    assert_eq!(accesses(&Narrow::PARTITION, 5), [(4, 1), (4, 3), (4, 5), (4, 7)]);
    type Wide = PitchLinearStripminedThreadMap<PitchLinearShape<16, 2>, 8>;
    assert_eq!(accesses(&Wide::PARTITION, 5), [(5, 0), (13, 0), (5, 1), (13, 1)]);
    assert_eq!(Wide::PARTITION.iterations(), TileCoord::new(1, 2, 2));
    let delta = [TileCoord::default(), TileCoord::new(0, 1, 0), TileCoord::new(0, 0, 8)];
    assert_eq!(Wide::PARTITION.delta(), delta);
}

#[test]
fn a_grid_wider_than_its_tile_is_refolded() {
    let refolded = Partition::grid(extent(8, 16), extent(16, 2), 1);
    assert_eq!(refolded, Partition::grid(extent(8, 16), extent(8, 4), 1));
}

#[test]
fn raked_warps_keep_together_and_striped_warps_take_turns() {
    type Tile = PitchLinearShape<128, 16>;
    type Raked = PitchLinearWarpRakedThreadMap<Tile, Warps<2, 8, 4>, 8>;
    type Striped = PitchLinearWarpStripedThreadMap<Tile, Warps<2, 8, 4>, 8>;
    assert_eq!(accesses(&Raked::PARTITION, 41), [(8, 9), (72, 9), (8, 13), (72, 13)]);
    assert_eq!(accesses(&Striped::PARTITION, 41), [(8, 5), (72, 5), (8, 13), (72, 13)]);
}

#[test]
fn warps_that_outnumber_the_rows_of_patches_share_the_columns() {
    let striped = Partition::warp_striped(extent(64, 8), 4, extent(8, 4), 1);
    let starts = [0, 32, 64, 96].map(|thread| accesses(&striped, thread)[0]);
    assert_eq!(starts, [(0, 0), (32, 0), (0, 4), (32, 4)]);
    assert_covers_once(&striped);
}

#[test]
fn an_interleaved_operand_is_stored_with_k_contiguous() {
    // 64 rows by 64 of K, interleaved by 32: two lines that each hold 32 of K for every row.
    type Interleaved =
        PitchLinearWarpRakedThreadMap<PitchLinearShape<2048, 2>, Warps<4, 32, 1>, 16>;
    type Crosswise = TransposePitchLinearThreadMap<Interleaved, PitchLinearShape<2, 16>>;
    assert_eq!(Crosswise::PARTITION.tile(), TileCoord::new(1, 64, 64));
    for thread in 0..128 {
        let loaded = elements(&Interleaved::PARTITION, thread).into_iter();
        let k_and_row: Vec<_> = loaded.map(|(w, h)| (32 * h + w % 32, w / 32)).collect();
        assert_eq!(elements(&Crosswise::PARTITION, thread), k_and_row);
    }
}

#[test]
fn a_tile_of_slices_is_transposed_slice_by_slice() {
    let layout = layout!(((3, 2), (2, 2, 2)) : ((1, 6), (3, 12, 24)));
    let transposed = Partition::new(TileCoord::new(2, 4, 6), layout, 1).transposed();
    assert_eq!(transposed.tile(), TileCoord::new(2, 6, 4));
    assert_eq!(transposed.start(5), TileCoord::new(0, 2, 1));
    assert_eq!(transposed.offset(7), TileCoord::new(1, 3, 2));
}

#[test]
fn a_broken_rule_is_named() {
    const TILE: TileCoord = TileCoord::new(1, 2, 6);
    type Build = fn() -> Partition;
    let cases: [(Build, &str); 12] = [
        (|| Partition::stripmined(extent(30, 8), 8, 4), "rows must be whole vectors"),
        (|| Partition::stripmined(extent(32, 8), 8, 0), "rows must be whole vectors"),
        (|| Partition::stripmined(extent(12, 8), 8, 1), "multiple of the threads along it"),
        (|| Partition::stripmined(extent(12, 8), 32, 1), "must fill whole rows"),
        (|| Partition::stripmined(extent(8, 6), 32, 1), "rows that the threads cover at once"),
        (|| Partition::stripmined(extent(64, 64), 2048, 1), "at most 1024 threads"),
        (|| Partition::warp_raked(extent(8, 12), 2, extent(8, 4), 1), "patches equally"),
        (|| Partition::warp_striped(extent(8, 8), 2, extent(4, 4), 1), "32 lanes"),
        (|| Partition::stripmined(extent(32, 8), 8, 4).narrowed(3), "must divide the vector"),
        (|| Partition::new(TILE, layout!((6, 2) : (1, 6)), 1), "one leaf for each loop"),
        (|| Partition::new(TILE, layout!((6, (2, 1, 1)) : (1, (5, 0, 0))), 1), "exactly once"),
        (|| Partition::new(TILE, layout!((4, (3, 1, 1)) : (1, (4, 0, 0))), 1), "must not wrap"),
    ];
    for (build, rule) in cases {
        let panic = catch_unwind(build).expect_err(rule);
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap();
        assert!(message.contains(rule), "`{message}` does not say `{rule}`");
    }
}

fn vectors() -> impl Strategy<Value = u32> {
    (0..4u32).prop_map(|log| 1 << log)
}

fn lanes() -> impl Strategy<Value = PitchLinearCoord> {
    (0..6u32).prop_map(|log| extent(1 << log, 32 >> log))
}

prop_compose! {
    fn grids()(vector in vectors(), [c, s, across, down] in [1..7u32, 1..7, 1..4, 1..4]) -> Partition {
        Partition::grid(extent(c * across * vector, s * down), extent(c, s), vector)
    }
}

prop_compose! {
    fn by_warps()(
        vector in vectors(), lanes in lanes(), is_striped: bool,
        [warps_across, warps_down, across, down] in [1..3u32, 1..4, 1..4, 1..4],
    ) -> Partition {
        let down = if warps_across > 1 { 1 } else { down };
        let tile = lanes * extent(warps_across * across * vector, warps_down * down);
        let arrange = if is_striped { Partition::warp_striped } else { Partition::warp_raked };
        arrange(tile, warps_across * warps_down, lanes, vector)
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_map_covers_its_tile_once(partition in prop_oneof![grids(), by_warps()]) {
        assert_covers_once(&partition);
    }

    #[test]
    fn narrowing_and_transposing_keep_each_fragment(partition in prop_oneof![grids(), by_warps()]) {
        let (narrowed, transposed) = (partition.narrowed(1), partition.transposed());
        assert_covers_once(&transposed);
        for thread in 0..partition.threads() {
            let original = elements(&partition, thread);
            prop_assert_eq!(&elements(&narrowed, thread), &original);
            let swapped: Vec<_> = original.into_iter().map(|(w, h)| (h, w)).collect();
            prop_assert_eq!(elements(&transposed, thread), swapped);
        }
    }

    #[test]
    fn transposed_patches_cover_their_tile_once(partition in by_warps(), lanes in lanes()) {
        assert_covers_once(&partition.patches_transposed(lanes));
    }
}
