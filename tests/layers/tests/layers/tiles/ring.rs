//! Stages, skews and swizzles in shared memory.

use std::any::type_name;

use falchion_arch::{shared, thread};
use falchion_core::typenum::{U8, U16};
use falchion_core::{Array, Element, u4};
use falchion_layout::{
    AccessWidth, Coordinate, PitchLinearCoord, PitchLinearShape, TensorOpMultiplicand,
    TensorOpMultiplicandCongruous, TensorOpMultiplicandCrosswise, bank_conflicts,
};
use falchion_threadblock::thread_map::*;
use falchion_threadblock::tile_iterator::{RegularTileIterator, SharedLayout, Skewed};
use proptest::prelude::*;

use super::{emulate, seeded};

type Wide = PitchLinearStripminedThreadMap<PitchLinearShape<1024, 128>, 32>;

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn stages_follow_each_other_round_the_ring(stages in 1..6u32, steps in 0..13u32) {
        type Map = PitchLinearStripminedThreadMap<PitchLinearShape<8, 4>, 4, 2>;
        type Ring = RegularTileIterator<Map, u32, Skewed<2>>;
        prop_assert_eq!(Ring::STAGE_BYTES, 4 * 10 * 4);

        emulate::<u8>(4, &[], |thread| {
            let ring = shared::base::<u32>().offset(6);
            let [mut writer, mut reader] = [(); 2].map(|()| Ring::new(ring, stages, thread));
            for step in 0..steps {
                let fragment = Array::<u32, U8>::from_fn(|index| 100 * step + index as u32);
                writer.store_and_advance(&fragment);
                for index in 0..8 {
                    let offset = step % stages * 40 + index / 2 * 10 + 2 * thread + index % 2;
                    assert_eq!(ring.offset(offset).load(), 100 * step + index);
                }
                assert_eq!(reader.load_and_advance::<U8>(), fragment);
            }
        });
    }
}

#[test]
fn a_swizzled_stage_follows_its_named_layout() {
    type Map = PitchLinearWarpRakedThreadMap<PitchLinearShape<32, 32>, Warps<2, 4, 8>, 8>;
    type Swizzled = TensorOpMultiplicandCrosswise<16, 32>;
    emulate::<u8>(64, &[], |thread| {
        let label = |index: usize| {
            let position = Map::PARTITION.layout().at32(thread + 64 * (index as u32 / 8));
            position as u16 + index as u16 % 8
        };
        let mut ring = RegularTileIterator::<Map, u16, Swizzled>::new(shared::base(), 2, thread);
        ring.advance();
        ring.store(&Array::<u16, U16>::from_fn(label));
        thread::sync_threads();
        for position in (thread..1024).step_by(64) {
            let offset =
                Swizzled::new(32).offset(PitchLinearCoord::new(position % 32, position / 32));
            assert_eq!(shared::base::<u16>().offset(1024 + offset as u32).load(), position as u16);
        }
    });
}

fn assert_periodic<T: Element, Storage: SharedLayout<Wide, T>>() {
    let PitchLinearCoord { contiguous, strided } = Storage::PERIOD;
    for step in [PitchLinearCoord::new(contiguous, 0), PitchLinearCoord::new(0, strided)] {
        for position in PitchLinearCoord::new(512, 64).coordinates() {
            let sum = Storage::offset(position) + Storage::offset(step);
            assert_eq!(Storage::offset(position + step), sum, "{}", type_name::<Storage>());
        }
    }
}

#[test]
fn every_layout_repeats_after_its_period() {
    assert_periodic::<f32, Skewed<3>>();
    assert_periodic::<u16, TensorOpMultiplicandCrosswise<16, 8>>();
    assert_periodic::<u16, TensorOpMultiplicandCrosswise<16, 16>>();
    assert_periodic::<u16, TensorOpMultiplicandCrosswise<16, 32>>();
    assert_periodic::<u16, TensorOpMultiplicandCongruous<16, 64>>();
    assert_periodic::<f32, TensorOpMultiplicandCongruous<32, 32>>();
    assert_periodic::<u4, TensorOpMultiplicand<4, 128>>();
}

/// The bank conflicts of the first warp's first access.
fn conflicts<Map: ThreadMap, T: Element, Storage: SharedLayout<Map, T>>() -> u64 {
    let offset = |lane| Storage::offset(Map::PARTITION.start(lane).pitch_linear());
    let addresses: Vec<_> = (0..32).map(|lane| u64::from(offset(lane) * T::BITS / 8)).collect();
    bank_conflicts(&addresses, AccessWidth::Bits32)
}

#[test]
fn a_skew_spreads_a_transposing_store_over_the_banks() {
    // Eight threads along K.
    type Loaded = PitchLinearStripminedThreadMap<PitchLinearShape<8, 128>, 256>;
    type Stored = TransposePitchLinearThreadMapSimt<Loaded>;
    assert_eq!(conflicts::<Stored, f32, Skewed<0>>(), 7);
    assert_eq!(conflicts::<Stored, f32, Skewed<4>>(), 0);
}
