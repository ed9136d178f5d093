//! `mma.sp` and `wgmma.sp` against the dense product, with every ascending pair of positions.

use falchion_arch::constant::Constant;
use falchion_arch::sibling::SIBLING_INPUTS;
use falchion_core::ElementType::{self, E4m3, F16, F32, S8, S32};
use falchion_core::{Saturation, c64};
use falchion_test_layers::instructions::sparse::*;

use crate::support::{check_transfer, noise, sibling_inputs, swizzle};

/// The positions that four elements can keep.
const PAIRS: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];

/// The matrices of one instruction, which is 64 bytes deep.
struct Operands {
    /// The types of A and B.
    elements: [ElementType; 2],
    seed: usize,
}

impl Operands {
    /// The elements in a word.
    fn packed(&self) -> usize {
        4 / self.elements[0].unit_bytes()
    }

    fn sum(&self) -> ElementType {
        if self.elements[0].is_integer() { S32 } else { F32 }
    }

    fn noise(&self, matrix: usize, line: usize, k: usize) -> usize {
        noise(((4 * self.seed + matrix) * 64 + line) * 64 + k) as usize
    }

    /// Kept value number `k` of a row of A, or element `k` of a column of B. Every float holds these, and their sums.
    fn value(&self, operand: usize, line: usize, k: usize) -> i64 {
        let [least, most] = self.elements[operand].integer_range().unwrap_or([-4, 4]);
        least + self.noise(operand, line, k) as i64 % (most - least + 1)
    }

    fn positions(&self, row: usize, four: usize) -> [usize; 2] {
        PAIRS[self.noise(2, row, four) % PAIRS.len()]
    }

    fn product(&self, [row, column]: [usize; 2]) -> i64 {
        let term = |kept: usize| {
            let k = kept / 2 * 4 + self.positions(row, kept / 2)[kept % 2];
            self.value(0, row, kept) * self.value(1, column, k)
        };
        (0..8 * self.packed()).map(term).sum()
    }

    /// Word number `index` of a row of A's kept values, or of a column of B.
    fn word(&self, operand: usize, line: usize, index: usize) -> u32 {
        let values = (index * self.packed()..).map(|k| self.value(operand, line, k));
        encode(self.elements[operand], values)
    }

    /// A `thread`'s four registers of A, and its metadata.
    fn fragment(&self, thread: usize) -> [u32; 5] {
        let (upper, t) = (thread / 32 * 16 + thread % 32 / 4, thread % 4);
        let nibbles = |row: usize, fours: std::ops::Range<usize>| {
            let pairs = fours.rev().map(|four| self.positions(row, four));
            pairs.fold(0, |word, [first, second]| word << 4 | (second << 2 | first) as u32)
        };
        let metadata = match (self.packed(), t) {
            (2, 0 | 1) => {
                nibbles(upper, 4 * t..4 * t + 4) | nibbles(upper + 8, 4 * t..4 * t + 4) << 16
            }
            // Equal positions would be undefined, if these lanes counted.
            (2, _) => 0,
            _ => nibbles(upper + 8 * (t % 2), t / 2 * 8..t / 2 * 8 + 8),
        };
        let values = |row, index| self.word(0, row, index);
        let lower = upper + 8;
        [values(upper, t), values(lower, t), values(upper, t + 4), values(lower, t + 4), metadata]
    }
}

/// The word that holds the first of these `values`, lowest bits first.
fn encode(element: ElementType, values: impl IntoIterator<Item = i64>) -> u32 {
    let mut word = [0; 4];
    for (bytes, value) in word.chunks_mut(element.unit_bytes()).zip(values) {
        element.encode(c64::new(value as f64, 0.0), Saturation::Clamp, bytes);
    }
    u32::from_le_bytes(word)
}

/// The row and the column of a `thread`'s accumulator with this `index`.
fn place(thread: usize, index: usize) -> [usize; 2] {
    let row = thread / 32 * 16 + thread % 32 / 4 + index / 2 % 2 * 8;
    [row, index / 4 * 8 + thread % 4 * 2 + index % 2]
}

#[test]
fn a_warp_s_sparse_product_is_the_dense_one() {
    for (kernel, element) in [(&SPARSE_MMA_F16, F16), (&SPARSE_MMA_S8, S8)] {
        for (seed, &siblings) in SIBLING_INPUTS::VALUES.iter().enumerate() {
            let it = Operands { elements: sibling_inputs(element, siblings), seed };
            let c = |[row, column]: [usize; 2]| it.noise(3, row, column) as i64 % 2001 - 1000;
            let (mut input, mut expected) = (Vec::new(), Vec::new());
            for lane in 0..32 {
                let places = [0, 1, 2, 3].map(|index| place(lane, index));
                input.extend(it.fragment(lane));
                input.extend((0..4).map(|index| it.word(1, lane / 4, 4 * index + lane % 4)));
                input.extend(places.map(|at| encode(it.sum(), [c(at)])));
                expected.extend(places.map(|at| encode(it.sum(), [c(at) + it.product(at)])));
            }
            check_transfer(&kernel.with(SIBLING_INPUTS, siblings).unwrap(), &input, &expected);
        }
    }
}

#[test]
fn a_warpgroup_s_sparse_products_are_the_dense_ones() {
    let kernels = [(&SPARSE_WGMMA_F16, F16), (&SPARSE_WGMMA_E4M3, E4m3), (&SPARSE_WGMMA_S8, S8)];
    for (kernel, element) in kernels {
        for (seed, &siblings) in SIBLING_INPUTS::VALUES.iter().enumerate() {
            let elements = sibling_inputs(element, siblings);
            let both = [2 * seed, 2 * seed + 1].map(|seed| Operands { elements, seed });
            let (mut input, mut expected) = (vec![0; COLUMNS * LINE_BYTES / 4], Vec::new());
            for index in 0..input.len() {
                let (column, it) = (4 * index / LINE_BYTES, &both[index / 16 % 2]);
                input[swizzle(4 * index, LINE_BYTES) / 4] = it.word(1, column, index % 16);
            }
            for thread in 0..128 {
                input.extend(both.iter().flat_map(|it| it.fragment(thread)));
                let sum = |index| both.iter().map(|it| it.product(place(thread, index))).sum();
                expected.extend((0..COLUMNS / 2).map(|index| encode(both[0].sum(), [sum(index)])));
            }
            check_transfer(&kernel.with(SIBLING_INPUTS, siblings).unwrap(), &input, &expected);
        }
    }
}
