//! Registers, barriers, a warp's collectives, and plain loads and stores.

use falchion_runtime::Buffer;
use falchion_test_layers::instructions::barriers::REVERSALS;
use falchion_test_layers::instructions::memory::{EVERY_WIDTH, REGION_BYTES};
use falchion_test_layers::instructions::ported::{TILE, TRANSPOSE, Transpose};
use falchion_test_layers::instructions::registers::{POSITIONS, REBALANCE};
use falchion_test_layers::instructions::warp::{EXCHANGE, LOAD_MATRICES, STORE_MATRICES};

use crate::support::{CANARY, canaries, check, check_transfer, noises, words};

/// Every coordinate within `extent`, with x fastest.
fn coordinates([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}

#[test]
fn special_registers_give_the_place_in_a_clustered_grid() {
    const GRID: [u32; 3] = [4, 2, 6];
    let mut expected = Vec::new();
    for [x, y, z] in coordinates(GRID) {
        for (in_block, [i, j, k]) in (0..).zip(coordinates([5, 4, 3])) {
            let index = expected.len() as u32;
            expected.push([
                [i, j, k, in_block % 32],
                [x, y, z, 5 * x + i],
                [5, 4, 3, 32],
                [4, 2, 6, u32::from(index == 0)],
                [x % 2 + z % 3 * 2, x / 2, 2, index],
            ]);
        }
    }
    check("POSITIONS", &expected, |stream| {
        let mut output = canaries(stream, expected.len());
        // SAFETY: each thread writes its own record.
        unsafe { POSITIONS.launch(stream, GRID, &words(&mut output, stream)) }.unwrap();
        output.to_vec(stream).unwrap()
    });
}

#[test]
fn values_survive_a_change_of_register_budget() {
    let input: Vec<u32> = (0..384).collect();
    let expected: Vec<_> = input.iter().map(|&i| i + if i < 128 { 40 } else { 232 }).collect();
    check_transfer(&REBALANCE, &input, &expected);
}

#[test]
fn barriers_order_a_block_its_halves_and_its_warps() {
    let input = noises(128);
    let mirrors = |i: usize| [128, 64, 32].map(|run| input[i / run * run + (run - 1 - i % run)]);
    check_transfer(&REVERSALS, &input, &(0..128).map(mirrors).collect::<Vec<_>>());
}

#[test]
fn a_warp_shuffles_modulo_32_and_elects_its_first_lane() {
    let sources = noises(96);
    let record = |(i, source): (u32, &u32)| {
        [1000 + i / 32 * 32 + source % 32, i / 32, u32::from(i % 32 == 0)]
    };
    check_transfer(&EXCHANGE, &sources, &(0..).zip(&sources).map(record).collect::<Vec<_>>());
}

#[test]
fn stmatrix_puts_each_row_where_its_lane_says() {
    let slots: Vec<u32> = (0..32).map(|row| (row * 13 + 5) % 32).collect();
    let mut expected = [[0u16; 8]; 32];
    for (row, &slot) in slots.iter().enumerate() {
        expected[slot as usize] = std::array::from_fn(|column| (8 * row + column) as u16);
    }
    check_transfer(&STORE_MATRICES, &slots, &expected);
}

#[test]
fn ldmatrix_gives_each_lane_a_pair_from_a_row_or_from_a_column() {
    let input: Vec<u16> = (0..512).collect();
    let mut expected = Vec::new();
    for thread in 0..64u16 {
        let element = |matrix: u16, row: u16, column: u16| {
            let giver = thread / 32 * 32 + 8 * matrix + row;
            (13 * giver + 5) % 64 * 8 + column
        };
        let (line, pair) = (thread % 32 / 4, [0, 1].map(|half| thread % 4 * 2 + half));
        let matrices = [0, 0, 1, 0, 1, 2, 3];
        expected.extend(matrices.map(|matrix| pair.map(|column| element(matrix, line, column))));
        expected.extend(matrices.map(|matrix| pair.map(|row| element(matrix, row, line))));
    }
    check_transfer(&LOAD_MATRICES, &input, &expected);
}

#[test]
fn loads_and_stores_move_exactly_their_width() {
    let input = noises(128);
    let mut expected = vec![CANARY; 5 * REGION_BYTES as usize];
    for (region, width) in expected.chunks_mut(REGION_BYTES as usize).zip([1, 2, 4, 8, 16]) {
        let elements = bytemuck::cast_slice::<_, u8>(&input).chunks(width).take(32);
        for (index, element) in elements.enumerate() {
            region[(63 - 2 * index) * width..][..width].copy_from_slice(element);
        }
    }
    check_transfer(&EVERY_WIDTH, &input, &expected);
}

#[test]
fn a_kernel_in_the_style_of_cuda_std_transposes_a_ragged_matrix() {
    let (rows, columns) = (37, 50);
    let element = |row: u32, column: u32| (100 * row + column) as f32;
    let input: Vec<_> = coordinates([columns, rows, 1]).map(|[x, y, _]| element(y, x)).collect();
    let expected: Vec<_> = coordinates([rows, columns, 1]).map(|[x, y, _]| element(x, y)).collect();
    check("TRANSPOSE", &expected, |stream| {
        let source = Buffer::from_slice(stream, &input).unwrap();
        let mut result = canaries(stream, input.len());
        let input = source.as_slice().device_ptr(stream).unwrap();
        let output = result.as_mut_slice().device_ptr_mut(stream).unwrap();
        let grid = [columns.div_ceil(TILE), rows.div_ceil(TILE), 1];
        // SAFETY: the matrices are distinct, and have the stated extents.
        unsafe { TRANSPOSE.launch(stream, grid, &Transpose { input, output, rows, columns }) }
            .unwrap();
        result.to_vec(stream).unwrap()
    });
}
