//! Operands in each order through a swizzled ring, on the device under test.

use falchion_arch::Kernel;
use falchion_arch::runtime::Buffer;
use falchion_core::GemmCoord;
use falchion_test_layers::tiles::staging::*;
use falchion_test_support::device;
use proptest::prelude::*;

use super::seeded;

struct Instance {
    kernel: &'static Kernel<Staging>,
    bits: u32,
    vector: u32,
    is_k_contiguous: bool,
}

const INSTANCES: [Instance; 4] = [
    Instance { kernel: &STAGE_A_ROWS_F16, bits: 16, vector: 8, is_k_contiguous: true },
    Instance { kernel: &STAGE_A_COLUMNS_U8, bits: 8, vector: 1, is_k_contiguous: false },
    Instance { kernel: &STAGE_B_ROWS_F32, bits: 32, vector: 2, is_k_contiguous: false },
    Instance { kernel: &STAGE_B_COLUMNS_U4, bits: 4, vector: 8, is_k_contiguous: true },
];

/// `extent` and `origin` are along M or N, and along K.
fn check(instance: &Instance, extent: [u32; 2], origin: [u32; 2], padding: u32, tiles: u32) {
    let Instance { kernel, bits, vector, is_k_contiguous } = *instance;
    // To (strided, contiguous), and equally back.
    let arranged = |[other, k]: [u32; 2]| if is_k_contiguous { [other, k] } else { [k, other] };
    let in_vectors = |[h, w]: [u32; 2]| [h, w.next_multiple_of(vector)];
    let coord = |pair| {
        let [other, k] = arranged(pair);
        let is_a = kernel.name().starts_with("STAGE_A");
        if is_a { GemmCoord::new(other, 0, k) } else { GemmCoord::new(0, other, k) }
    };
    let (extent, origin) = (in_vectors(arranged(extent)), in_vectors(arranged(origin)));
    let (bytes, ld) = (|elements: u32| elements * bits / 8, extent[1] + padding * vector);

    let len = extent[0].saturating_sub(1) * bytes(ld) + bytes(extent[1]);
    let data: Vec<u8> = (0..len).map(|index| (index % 251 + 1) as u8).collect();
    let [height, width] = arranged([TILE, tiles * TILE]);
    let mut expected = Vec::new();
    for row in origin[0]..origin[0] + height {
        expected.extend((bytes(origin[1])..bytes(origin[1] + width)).map(|byte| {
            let is_inside = row < extent[0] && byte < bytes(extent[1]);
            if is_inside { data[(row * bytes(ld) + byte) as usize] } else { 0 }
        }));
    }

    let stream = device().new_stream().unwrap();
    let operand = Buffer::from_slice(&stream, &data).unwrap();
    let mut copy = Buffer::from_slice(&stream, &vec![0xffu8; expected.len()]).unwrap();
    let job = Staging {
        operand: operand.as_slice().device_ptr(&stream).unwrap(),
        ld: ld.into(),
        copy: copy.as_mut_slice().device_ptr_mut(&stream).unwrap(),
        problem: coord(extent),
        origin: coord(origin),
        tiles,
    };
    // SAFETY: the buffers hold the operand and the copy, in whole vectors.
    unsafe { kernel.launch(&stream, [1, 1, 1], &job) }.unwrap();
    assert!(copy.to_vec(&stream).unwrap() == expected, "{} is wrong", kernel.name());
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn edges_and_residues_come_out_as_zeros(
        extent in [0..140u32, 0..330], origin in [0..70u32, 0..70], padding in 0..3u32, tiles in 1..6u32,
    ) {
        for instance in &INSTANCES {
            check(instance, extent, origin, padding, tiles);
        }
    }
}
