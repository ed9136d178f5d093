//! Atomic counts, fences and coherent accesses between blocks.

use falchion_runtime::Buffer;
use falchion_test_layers::instructions::handover::{Handover, SUM_IN_LAST_BLOCK, THREADS, part};

use crate::support::{canaries, check};

const BLOCKS: u32 = 300;
const ROUNDS: u32 = 4;

#[test]
fn the_last_block_to_arrive_sees_what_all_blocks_wrote() {
    let mut expected = Vec::new();
    for round in 0..ROUNDS {
        let sum = |thread| {
            (0..BLOCKS).flat_map(|block| part(block * THREADS + thread, round)).sum::<u32>()
        };
        expected.extend((0..THREADS).rev().map(sum).chain([3 * BLOCKS]));
    }
    check("sums and counts", &expected, |stream| {
        let mut counter = canaries::<u32>(stream, 1);
        let mut parts = canaries(stream, (BLOCKS * THREADS) as usize);
        let mut sums = Buffer::zeros(stream, THREADS as usize).unwrap();
        let mut got = Vec::new();
        for round in 0..ROUNDS {
            let params = Handover {
                counter: counter.as_mut_slice().device_ptr_mut(stream).unwrap(),
                parts: parts.as_mut_slice().device_ptr_mut(stream).unwrap(),
                sums: sums.as_mut_slice().device_ptr_mut(stream).unwrap(),
                round,
            };
            // SAFETY: the buffers have the sizes that the kernel documents.
            unsafe {
                stream.write_zeros(params.counter.cast(), size_of::<u32>()).unwrap();
                SUM_IN_LAST_BLOCK.launch(stream, [BLOCKS, 1, 1], &params).unwrap();
            }
            got.extend(sums.to_vec(stream).unwrap());
            got.extend(counter.to_vec(stream).unwrap());
        }
        got
    });
}
