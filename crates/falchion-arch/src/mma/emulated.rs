//! The meaning of `mma.sync`.
//!
//! An `f64` holds every element, every product of narrower elements and every sum of integers
//! exactly. So one routine serves most instructions, and rounds or wraps once, at the end. Sums in `f32` are
//! [truncated](accumulate::add_truncating).

use std::array::from_fn;
use std::slice;

use bytemuck::{Pod, bytes_of, cast_slice_mut};
use falchion_core::{ConvertFrom, Element, ElementType, Real, b1, bf16, f16, s4, tf32, u4};
use falchion_emulator::collective::execute;

use super::{Mma, Operation};
use crate::{accumulate, sparsity};

/// One lane's registers.
struct Lane<I: Mma> {
    a: I::RegistersA,
    b: I::RegistersB,
    c: I::RegistersC,
}

#[track_caller]
pub(super) fn multiply_add<I: Mma<ElementA: Factor, ElementB: Factor, ElementC: Accumulator>>(
    name: &'static str,
    a: I::RegistersA,
    b: I::RegistersB,
    c: I::RegistersC,
) -> I::RegistersC {
    execute(name, 32, Lane::<I> { a, b, c }, product).c
}

fn product<I: Mma<ElementA: Factor, ElementB: Factor, ElementC: Accumulator>>(
    lanes: &mut [&mut Lane<I>],
) {
    let (eights, packed) = (I::SHAPE.m as usize / 8, 32u32.div_ceil(I::ElementA::BITS) as usize);
    let mut accumulators = [[0.0; 8]; 16];
    for_each_accumulator(lanes, |c, row, column| accumulators[row][column] = f64::convert_from(*c));
    let is_truncated = I::ElementC::TYPE == ElementType::F32;
    let (mut columns_of_a, mut rows_of_b) = (Vec::new(), Vec::new());
    for k in 0..I::SHAPE.k as usize {
        let (register, t, i) = (k / packed / 4, k / packed % 4, k % packed);
        let b: [f64; 8] = from_fn(|g| I::ElementB::get(&lanes[4 * g + t].b, register * packed + i));
        for (row, accumulators) in accumulators[..8 * eights].iter_mut().enumerate() {
            let index = (register * eights + row / 8) * packed + i;
            let a = I::ElementA::get(&lanes[row % 8 * 4 + t].a, index);
            match is_truncated {
                true => columns_of_a.push(a as f32),
                false => *accumulators = from_fn(|at| add_term::<I>(accumulators[at], a, b[at])),
            }
        }
        if is_truncated {
            rows_of_b.extend(b.map(|b| b as f32));
        }
    }
    if is_truncated {
        let mut sums = accumulators.map(|row| row.map(|sum| sum as f32));
        let (rows, factors) = (8 * eights, [&columns_of_a[..], &rows_of_b]);
        accumulate::add_truncating(
            sums[..rows].as_flattened_mut(),
            rows,
            factors,
            I::ElementA::TYPE,
        );
        accumulators = sums.map(|row| row.map(f64::from));
    }
    for_each_accumulator(lanes, |c, row, column| {
        *c = Accumulator::narrow(accumulators[row][column])
    });
}

/// A lane's A, metadata, B and C.
type SparseLane<C> = ([u32; 4], u32, [u32; 4], [C; 4]);

/// A row whose metadata is undefined gets NaN, or for integers 0.
#[track_caller]
pub(super) fn multiply_sparse<A: Factor, B: Factor, C: Accumulator>(
    a: [u32; 4],
    metadata: u32,
    b: [u32; 4],
    c: [C; 4],
) -> [C; 4] {
    let packed = 32 / A::BITS as usize;
    let product = |lanes: &mut [&mut SparseLane<C>]| {
        let metadata = Vec::from_iter(lanes.iter().map(|lane| lane.1));
        // The lane of a quad and the element that hold a position along K, in so many registers of a line.
        let place = |k: usize, line: usize, lines: usize| {
            (k / packed % 4, (k / packed / 4 * lines + line) * packed + k % packed)
        };
        for row in 0..16 {
            let positions = sparsity::positions(&metadata, row, A::BITS);
            for column in 0..8 {
                let factors = |(kept, &k): (usize, &usize)| {
                    let ((of_a, in_a), (of_b, in_b)) = (place(kept, row / 8, 2), place(k, 0, 1));
                    let a = A::get(&lanes[row % 8 * 4 + of_a].0, in_a);
                    (a as f32, B::get(&lanes[column * 4 + of_b].2, in_b) as f32)
                };
                let (a, b): (Vec<_>, Vec<_>) = match &positions {
                    Some(positions) => positions.iter().enumerate().map(factors).unzip(),
                    None => (vec![f32::NAN], vec![0.0]),
                };
                let c = &mut lanes[row % 8 * 4 + column / 2].3[row / 8 * 2 + column % 2];
                let (before, mut truncated) =
                    (f64::convert_from(*c), [f64::convert_from(*c) as f32]);
                *c = C::narrow(if C::TYPE == ElementType::F32 {
                    accumulate::add_truncating(&mut truncated, 1, [&a, &b], A::TYPE);
                    truncated[0].into()
                } else {
                    before + a.iter().zip(b).map(|(&a, b)| f64::from(a) * f64::from(b)).sum::<f64>()
                });
            }
        }
    };
    execute("mma.sp", 32, (a, metadata, b, c), product).3
}

fn add_term<I: Mma>(sum: f64, a: f64, b: f64) -> f64 {
    match const { (I::OPERATION, I::ElementC::TYPE) } {
        (Operation::Xor, _) => sum + (a - b).abs(),
        (_, ElementType::F64) => a.mul_add(b, sum),
        _ => sum + a * b,
    }
}

/// Visits each element of C with its row and column.
fn for_each_accumulator<I: Mma<ElementC: Accumulator>>(
    lanes: &mut [&mut Lane<I>],
    mut visit: impl FnMut(&mut I::ElementC, usize, usize),
) {
    for (lane, registers) in lanes.iter_mut().enumerate() {
        for (i, c) in cast_slice_mut(slice::from_mut(&mut registers.c)).iter_mut().enumerate() {
            visit(c, lane / 4 + 8 * (i / 2), 2 * (lane % 4) + i % 2);
        }
    }
}

/// An element of A or B.
pub(super) trait Factor: Real {
    /// The element in the low bits of `code`.
    fn from_low_bits(code: u64) -> Self;

    fn get(registers: &impl Pod, index: usize) -> f64 {
        let (bit, length) = (index * Self::BITS as usize, Self::BITS.div_ceil(8) as usize);
        let mut bytes = [0; 8];
        bytes[..length].copy_from_slice(&bytes_of(registers)[bit / 8..][..length]);
        f64::convert_from(Self::from_low_bits(u64::from_le_bytes(bytes) >> (bit % 8)))
    }
}

macro_rules! factors {
    ($($type:ty: $make:expr),*) => {$(
        impl Factor for $type {
            fn from_low_bits(code: u64) -> Self {
                $make(code as _)
            }
        }
    )*};
}

factors! {
    f16: f16::from_bits, bf16: bf16::from_bits, tf32: tf32::from_bits, f64: f64::from_bits,
    i8: u8::cast_signed, u8: i8::cast_unsigned, s4: s4::from_bits, u4: u4::from_bits, b1: b1::from_bits
}

/// An element of C.
pub(super) trait Accumulator: Real + Pod {
    fn narrow(sum: f64) -> Self {
        Self::convert_from(sum)
    }
}

impl Accumulator for f16 {}
impl Accumulator for f32 {}
impl Accumulator for f64 {}

impl Accumulator for i32 {
    fn narrow(sum: f64) -> Self {
        sum as i64 as Self
    }
}
