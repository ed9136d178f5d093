//! Loads and stores on the emulator, against addresses that are computed from the layout alone.

use falchion_arch::shared;
use falchion_core::Array;
use falchion_core::typenum::{U4, U16};
use falchion_layout::{PitchLinearCoord, layout};
use falchion_threadblock::thread_map::{Partition, ThreadMap, TileCoord};
use falchion_threadblock::tile_iterator::*;
use proptest::prelude::*;

use super::{declare_maps, emulate, seeded};

declare_maps! {
    // Every loop runs twice.
    Solid = Partition::new(
        TileCoord::new(2, 4, 12),
        layout!(((3, 2), (2, 2, 2)) : ((2, 12), (6, 24, 48))),
        2,
    );
    Quarters = Partition::stripmined(PitchLinearCoord::new(4, 4), 4, 1);
}

const THREADS: u32 = Solid::PARTITION.threads();
const TILES: u32 = 4;
const UNTOUCHED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Tensor {
    extent: TileCoord,
    origin: TileCoord,
    strides: [u32; 3],
}

impl Tensor {
    fn len(&self) -> u32 {
        self.extent.d * self.strides[0]
    }

    /// The offset of each element of a fragment, if it is inside the tensor.
    fn offsets<Along: Advance>(&self, tile: u32, thread: u32) -> [Option<u32>; 16] {
        std::array::from_fn(|index| {
            let (access, element) = (index as u32 / 2, index as u32 % 2);
            let position = Solid::PARTITION.layout().at32(thread + THREADS * access);
            let d = self.origin.d + position / 48 + Along::UNIT.d * tile * 2;
            let h = self.origin.h + position / 12 % 4 + Along::UNIT.h * tile * 4;
            let w = self.origin.w + position % 12 + Along::UNIT.w * tile * 12;
            let offset = d * self.strides[0] + h * self.strides[1] + w / 2 * self.strides[2];
            (d < self.extent.d && h < self.extent.h && w < self.extent.w)
                .then_some(offset + element)
        })
    }
}

prop_compose! {
    fn tensors()(
        [d, h, vectors] in [0..7u32, 0..14, 0..20],
        [origin_d, origin_h, origin_vector] in [0..2u32, 0..4, 0..4],
        [gap_d, gap_h, gap_w] in [0..3u32, 0..3, 0..2],
    ) -> Tensor {
        let stride_w = 2 + 2 * gap_w;
        let stride_h = vectors * stride_w + 2 * gap_h;
        Tensor {
            extent: TileCoord::new(d, h, 2 * vectors),
            origin: TileCoord::new(origin_d, origin_h, 2 * origin_vector),
            strides: [h * stride_h + 2 * gap_d, stride_h, stride_w],
        }
    }
}

fn check_loads<Along: Advance>(tensor: Tensor) {
    let Tensor { extent, origin, strides } = tensor;
    let memory: Vec<u32> = (0..tensor.len()).collect();
    emulate(THREADS, &memory, |thread| {
        let params = Params::<Solid, Along>::from_strides(strides.map(i64::from));
        // SAFETY: the memory holds the tensor, and the emulator checks every access.
        let mut tiles = unsafe {
            TileLoadIterator::<_, Global<u32>, _>::new(
                memory.as_ptr(),
                params,
                extent,
                origin,
                thread,
            )
        };
        for tile in 0..TILES {
            let offsets = tensor.offsets::<Along>(tile, thread);
            let mask =
                (0..8).map(|access| u64::from(offsets[2 * access].is_some()) << access).sum();
            assert_eq!(tiles.predicates(), mask);

            let [mut in_place, mut advancing] = [Array::<u32, U16>::splat(UNTOUCHED); 2];
            tiles.load(&mut in_place);
            tiles.load_and_advance(&mut advancing);
            assert_eq!(in_place.as_slice(), offsets.map(|offset| offset.unwrap_or(UNTOUCHED)));
            assert_eq!(advancing, in_place);
        }
    });
}

fn check_stores<Along: Advance>(tensor: Tensor) {
    let Tensor { extent, origin, strides } = tensor;
    let label =
        |tile: u32, thread: u32, index: usize| (tile * THREADS + thread) * 16 + index as u32;
    let mut memory = vec![UNTOUCHED; tensor.len() as usize];
    let mut expected = memory.clone();
    for (tile, thread) in (0..TILES).flat_map(|tile| (0..THREADS).map(move |t| (tile, t))) {
        for (index, offset) in tensor.offsets::<Along>(tile, thread).into_iter().enumerate() {
            offset.inspect(|&offset| expected[offset as usize] = label(tile, thread, index));
        }
    }

    let params = Params::<Solid, Along>::from_strides(strides.map(i64::from));
    for thread in 0..THREADS {
        // SAFETY: the memory holds the tensor, and nothing else uses it meanwhile.
        let mut tiles = unsafe {
            let pointer = memory.as_mut_ptr();
            TileStoreIterator::<_, Generic<u32>, _>::new(pointer, params, extent, origin, thread)
        };
        for tile in 0..TILES {
            let is_first_inside = tensor.offsets::<Along>(tile, thread)[0].is_some();
            assert_eq!(tiles.predicates() & 1 == 1, is_first_inside);
            let fragment = Array::<u32, U16>::from_fn(|index| label(tile, thread, index));
            if tile % 2 == 0 {
                tiles.store_and_advance(&fragment);
            } else {
                tiles.store(&fragment);
                tiles.advance();
            }
        }
    }
    assert_eq!(memory, expected);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn loads_fill_what_is_inside_and_leave_the_rest(tensor in tensors()) {
        check_loads::<AlongD>(tensor);
        check_loads::<AlongH>(tensor);
        check_loads::<AlongW>(tensor);
    }

    #[test]
    fn stores_write_what_is_inside_and_nothing_else(tensor in tensors()) {
        check_stores::<AlongD>(tensor);
        check_stores::<AlongH>(tensor);
        check_stores::<AlongW>(tensor);
    }
}

#[test]
fn shared_memory_is_walked_alike_and_a_masked_half_of_a_word_is_kept() {
    emulate::<u8>(1, &[], |_| {
        let (memory, params) = (shared::base::<u16>(), Params::pitch_linear(10));
        let (extent, origin) = (TileCoord::new(1, 3, 8), TileCoord::default());
        type Space = Shared<u16>;
        // SAFETY: the emulator checks every access to shared memory.
        let (mut writer, mut reader) = unsafe {
            (
                TileStoreIterator::<Quarters, Space, AlongW>::new(
                    memory, params, extent, origin, 1,
                ),
                TileLoadIterator::<Quarters, Space, AlongW>::new(memory, params, extent, origin, 1),
            )
        };
        writer.store_and_advance(&Array::<u16, U4>::from([1, 2, 3, 4]));
        writer.store_and_advance(&Array::<u16, U4>::from([5, 6, 7, 8]));
        let stored = [1, 11, 21, 5, 15, 25].map(|offset| memory.offset(offset).load());
        assert_eq!(stored, [1, 2, 3, 5, 6, 7]);

        let mut fragment = Array::<u16, U4>::splat(0xabcd);
        reader.advance();
        reader.load(&mut fragment);
        assert_eq!(fragment.as_slice(), [5, 6, 7, 0xabcd]);
    });
}
