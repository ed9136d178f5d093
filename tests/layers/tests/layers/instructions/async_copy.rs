//! Copies from global to shared memory.

use falchion_test_layers::instructions::async_copy::{COPY_EVERY_WIDTH, UNTOUCHED};
use falchion_test_layers::instructions::memory::REGION_BYTES;

use crate::support::{check_transfer, noises};

#[test]
fn cp_async_moves_exactly_its_width_and_fills_with_zeros() {
    let input = noises(128);
    let mut expected = vec![UNTOUCHED; 6 * REGION_BYTES as usize];
    for (pair, width) in expected.chunks_mut(2 * REGION_BYTES as usize).zip([4, 8, 16]) {
        let (whole, cut) = pair.split_at_mut(REGION_BYTES as usize);
        let elements = bytemuck::cast_slice::<_, u8>(&input).chunks(width).take(32);
        for (index, element) in elements.enumerate() {
            let start = (63 - 2 * index) * width;
            whole[start..][..width].copy_from_slice(element);
            cut[start..][..width].copy_from_slice(element);
            cut[start..][..width][index % (width + 1)..].fill(0);
        }
    }
    check_transfer(&COPY_EVERY_WIDTH, &input, &expected);
}
