//! Mbarriers guard a stage through several phases.

use falchion_arch::tma::TensorMap;
use falchion_runtime::{Buffer, TensorMapBuilder};
use falchion_test_layers::instructions::mbarriers::{BROADCAST, Broadcast, HAND_OVER};

use crate::support::{canaries, check, check_transfer, launch, noises, words};

#[test]
fn local_arrivals_hand_a_stage_back_and_forth() {
    let input = noises(32 * 7);
    let expected: Vec<u32> = input.chunks(32).flat_map(|line| line.iter().rev()).copied().collect();
    check_transfer(&HAND_OVER, &input, &expected);
}

#[test]
fn remote_arrivals_and_bytes_pace_a_broadcast() {
    let input = noises(32 * 5);
    for leader in 0..4 {
        check(&format!("leader {leader}"), &input.repeat(4), |stream| {
            let tensor = Buffer::from_slice(stream, &input).unwrap();
            let pointer = tensor.as_slice().device_ptr(stream).unwrap();
            let builder = TensorMapBuilder::new(pointer, [32, 5], 32, [32, 1]);
            let map = TensorMap::new(stream.device(), &builder).unwrap();
            let mut copies = canaries(stream, 4 * input.len());
            let output = words(&mut copies, stream);
            launch(&BROADCAST, stream, &Broadcast { map, output, lines: 5, leader });
            copies.to_vec(stream).unwrap()
        });
    }
}
