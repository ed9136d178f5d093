//! Worked examples. Each element of memory holds its own offset, so a fragment lists addresses.

use falchion_core::typenum::U4;
use falchion_core::{Array, GemmCoord};
use falchion_layout::{ColumnMajor, PitchLinearCoord, RowMajor, layout};
use falchion_threadblock::thread_map::{Partition, TileCoord};
use falchion_threadblock::tile_iterator::*;

use super::{declare_maps, emulate};

const GRID: PitchLinearCoord = PitchLinearCoord::new(8, 4);

declare_maps! {
    Wide = Partition::grid(PitchLinearCoord::new(16, 8), GRID, 1);
    Tall = Partition::grid(PitchLinearCoord::new(8, 16), GRID, 1);
    RowPairs = Partition::new(
        TileCoord::new(1, 16, 8),
        layout!(((8, 4), (1, 2, 2)) : ((1, 16), (0, 8, 64))),
        1,
    );
}

const STRIDES: [i64; 3] = [5000, 100, 1];

fn values<Map, Along>(params: Params<Map, Along>) -> ([i64; 3], [i64; 4]) {
    let Params { stride_d, stride_h, stride_w, inc_d, inc_h, inc_w, inc_advance, .. } = params;
    ([stride_d, stride_h, stride_w], [inc_d, inc_h, inc_w, inc_advance])
}

/// The first two walks of the thread that starts at row 1, element 2.
fn walks<Along: Advance>(params: Params<Wide, Along>) -> [[u32; 4]; 2] {
    let memory: Vec<u32> = (0..10_000).collect();
    let (extent, origin) = (TileCoord::new(2, 50, 100), TileCoord::default());
    // SAFETY: the memory holds the extent, and the tests' increments stay inside it.
    let mut tiles = unsafe {
        TileLoadIterator::<_, Generic<u32>, _>::new(memory.as_ptr(), params, extent, origin, 10)
    };
    [(); 2].map(|()| {
        let mut fragment = Array::<u32, U4>::ZERO;
        tiles.load_and_advance(&mut fragment);
        bytemuck::cast(fragment)
    })
}

#[test]
fn the_three_initialisers() {
    assert_eq!(values(Params::<Wide>::new([1, 2, 3], [4, 5, 6, 7])), ([1, 2, 3], [4, 5, 6, 7]));
    assert_eq!(values(Params::<Wide>::default()), ([0, 0, 1], [0; 4]));
    assert_eq!(values(Params::<Wide>::from_strides(STRIDES)), (STRIDES, [-408, 392, 8, 392]));
}

#[test]
fn a_walk_ends_on_the_next_tile() {
    const FIRST: [u32; 4] = [102, 110, 502, 510];
    assert_eq!(walks::<AlongH>(Params::from_strides(STRIDES)), [FIRST, [902, 910, 1302, 1310]]);
    assert_eq!(walks::<AlongW>(Params::from_strides(STRIDES)), [FIRST, [118, 126, 518, 526]]);
    assert_eq!(walks::<AlongD>(Params::from_strides(STRIDES)), [FIRST, [5102, 5110, 5502, 5510]]);
}

#[test]
fn given_increments_are_followed() {
    let stuck = Params::new(STRIDES, [0, 392, 8, 0]);
    assert_eq!(walks::<AlongH>(stuck), [[102, 110, 502, 510], [510, 518, 910, 918]]);
}

#[test]
fn increments_of_an_operand() {
    let k_contiguous = Params::<Tall, AlongW>::pitch_linear(100);
    assert_eq!((k_contiguous.inc_h, k_contiguous.inc_advance), (400, -1192));
    assert_eq!(Params::<Tall, AlongH>::pitch_linear(100).inc_advance, 400);
    assert_eq!(values(Params::<RowPairs, AlongH>::pitch_linear(100)).1, [700, 100, 0, 700]);
    assert_eq!(values(Params::<RowPairs, AlongW>::pitch_linear(100)).1, [700, 100, 0, -892]);
}

#[test]
fn an_operand_is_walked_along_k_and_its_residue_is_zeroed() {
    let memory: Vec<u32> = (0..1600).collect();
    let (problem, origin) = (GemmCoord::new(16, 1, 22), GemmCoord::default());
    emulate(1, &memory, |_| {
        // SAFETY: the memory holds 16 rows of 100.
        let [mut fifth, mut sixth] = [5, 6].map(|thread| unsafe {
            type A = GemmGlobalIterator<Tall, u32, OperandA<RowMajor>>;
            A::new(memory.as_ptr(), 100, problem, origin, thread)
        });
        assert_eq!(fifth.load_and_advance::<U4>().as_slice(), [5, 405, 805, 1205]);
        assert_eq!(fifth.load_and_advance::<U4>().as_slice(), [13, 413, 813, 1213]);
        assert_eq!(fifth.load::<U4>().as_slice(), [21, 421, 821, 1221]);
        sixth.advance();
        assert_eq!(sixth.predicates(), 0b1111);
        sixth.advance();
        assert_eq!((sixth.predicates(), sixth.load::<U4>()), (0, Array::ZERO));
    });
}

#[test]
fn offsets_pass_32_bits() {
    const LD: usize = 3 << 30;
    let (problem, origin) = (GemmCoord::new(8, 1, u32::MAX), GemmCoord::new(0, 0, 1 << 20));
    // SAFETY: the iterator only computes addresses here.
    let mut operand = unsafe {
        type A = GemmGlobalIterator<Tall, u16, OperandA<ColumnMajor>>;
        A::new(std::ptr::null(), LD as u64, problem, origin, 9)
    };
    operand.advance();
    let mut visited = Vec::new();
    operand.for_each_access(|access, address, is_inside| {
        visited.push((access, address.addr(), is_inside));
    });
    let address = |access: u32| 2 * (((1 << 20) + 17 + 4 * access as usize) * LD + 1);
    assert_eq!(visited, [0, 1, 2, 3].map(|access| (access, address(access), true)));
}
