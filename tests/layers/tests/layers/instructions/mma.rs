//! `mma.sync` against a plain product of matrices, and `dp4a`.
//!
//! The emulator places elements by one rule for all instructions. Here each shape has its own.

use falchion_arch::Kernel;
use falchion_arch::constant::Constant;
use falchion_arch::mma::Operation;
use falchion_arch::sibling::SIBLING_INPUTS;
use falchion_core::ElementType::{self, *};
use falchion_core::{GemmCoord, bf16, f16};
use falchion_test_layers::instructions::Transfer;
use falchion_test_layers::instructions::mma::{
    ARCHITECTURES, DOT_PRODUCTS, FRAGMENT_WORDS, Instance, SIBLINGS, THREADS,
};

use super::truncation::{fraction, truncated_sum};
use crate::support::{CANARY, check_transfer, noise, noises, sibling_inputs};

type Fragment = [u32; FRAGMENT_WORDS];

/// The row and K of a lane's element `i` of A, and the K of its element `i` of B, whose column is `g`.
fn places(instance: &Instance, lane: usize, i: usize) -> ([usize; 2], usize) {
    let (g, t) = (lane / 4, lane % 4);
    let row = |is_upper: bool| if is_upper { g } else { g + 8 };
    let from = |first: usize, step: usize| if i >= first { step } else { 0 };
    match (instance.elements[0], instance.shape.m, instance.shape.k) {
        (F64, 8, 4) => ([g, t], t),
        (S8 | U8, 8, 16) => ([g, 4 * t + i], 4 * t + i),
        (S4 | U4, 8, 32) => ([g, 8 * t + i], 8 * t + i),
        (B1, 8, 128) => ([g, 32 * t + i], 32 * t + i),
        (F16, 16, 8) => ([row(i < 2), 2 * t + i % 2], 2 * t + i),
        (Tf32 | F64, 16, 8) => ([row(matches!(i, 0 | 2)), t + from(2, 4)], t + from(1, 4)),
        (F64, 16, 4) => ([row(i == 0), t], t),
        (F64, 16, 16) => ([row(i.is_multiple_of(2)), t + 2 * (i - i % 2)], t + 4 * i),
        (F16 | Bf16, 16, 16) => {
            let k = 2 * t + i % 2;
            ([row(matches!(i, 0..2 | 4..6)), k + from(4, 8)], k + from(2, 8))
        }
        (S8 | U8, 16, 32) => {
            let k = 4 * t + i % 4;
            ([row(matches!(i, 0..4 | 8..12)), k + from(8, 16)], k + from(4, 16))
        }
        (S4 | U4, 16, 64) => {
            let k = 8 * t + i % 8;
            ([row(matches!(i, 0..8 | 16..24)), k + from(16, 32)], k + from(8, 32))
        }
        (B1, 16, 256) => {
            let k = 32 * t + i % 32;
            ([row(matches!(i, 0..32 | 64..96)), k + from(64, 128)], k + from(32, 128))
        }
        _ => panic!("no layout is stated for {instance:?}"),
    }
}

/// Integers take their whole range, with accumulators on the edge of overflow. Floats stay exact in `f16`, unless the sums
/// `are_truncated`.
fn value(element: ElementType, seed: usize, are_truncated: bool) -> f64 {
    let (random, fraction) = (i64::from(noise(seed)), fraction(noise(seed)));
    match element {
        F16 if are_truncated => f16::from_f64(fraction).to_f64(),
        Bf16 if are_truncated => bf16::from_f64(fraction).to_f64(),
        Tf32 if are_truncated => f32::from_bits((fraction as f32).to_bits() & !0x1fff).into(),
        F32 if are_truncated => (fraction as f32).into(),
        B1 | U4 | U8 => (random % (1 << element.bits())) as f64,
        S4 | S8 => (random % (1 << element.bits()) - (1 << (element.bits() - 1))) as f64,
        S32 if random % 4 == 0 => ((i64::from(i32::MAX) - 50 + random % 101) as i32).into(),
        S32 => (random % 2001 - 1000) as f64,
        _ => (random % 17 - 8) as f64,
    }
}

/// The registers that hold `values`, lowest bits first, padded with what an output starts as.
fn pack(element: ElementType, values: impl Iterator<Item = f64>) -> Fragment {
    let (mut words, bits) = ([u32::from_ne_bytes([CANARY; 4]); FRAGMENT_WORDS], element.bits());
    for (index, value) in values.enumerate() {
        let code = match element {
            F16 => f16::from_f32(value as f32).to_bits().into(),
            Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            // The bits that the tensor cores ignore are not zero.
            Tf32 => ((value as f32).to_bits() | if value == 0.0 { 0 } else { 0x1fff }).into(),
            F32 => (value as f32).to_bits().into(),
            F64 => value.to_bits(),
            _ => value as i64 as u64,
        };
        for (from, to) in (0..bits).zip(index * bits as usize..) {
            let bit = (code >> from) as u32 & 1;
            words[to / 32] = words[to / 32] & !(1 << (to % 32)) | bit << (to % 32);
        }
    }
    words
}

/// For each lane of one warp, its fragments of A, B and C, and that of the result.
fn problem(instance: &Instance, seed: usize) -> Vec<([Fragment; 3], Fragment)> {
    let GemmCoord { m, n, k } = instance.shape;
    let counts = [m * k, k * n, m * n].map(|count| count as usize / 32);
    let are_truncated = instance.elements[2] == F32;
    let matrix = |operand: usize, row: usize, column: usize| {
        value(
            instance.elements[operand],
            ((3 * seed + operand) * 256 + row) * 256 + column,
            are_truncated,
        )
    };
    let term = |(a, b): (f64, f64)| match instance.operation {
        Operation::Xor => f64::from(a != b),
        _ => a * b,
    };
    let result = |[row, column]: [usize; 2]| {
        let factors = (0..k as usize).map(|k| (matrix(0, row, k), matrix(1, k, column)));
        let (c, (a, b)): (_, (Vec<_>, Vec<_>)) = (matrix(2, row, column), factors.clone().unzip());
        match are_truncated {
            true => truncated_sum(c, &a, &b, instance.elements[0]),
            false => factors.map(term).fold(c, |sum, term| sum + term),
        }
    };
    let fragments = |lane: usize| {
        let in_c = |i: usize| [lane / 4 + if i < 2 { 0 } else { 8 }, 2 * (lane % 4) + i % 2];
        let operands = [0, 1, 2].map(|operand| {
            let element = |i| {
                let (in_a, k_of_b) = places(instance, lane, i);
                let [row, column] = [in_a, [k_of_b, lane / 4], in_c(i)][operand];
                matrix(operand, row, column)
            };
            let bits = counts[operand] * instance.elements[operand].bits() as usize;
            assert_eq!(bits, 8 * instance.bytes[operand], "{instance:?}");
            pack(instance.elements[operand], (0..counts[operand]).map(element))
        });
        (operands, pack(instance.elements[2], (0..counts[2]).map(in_c).map(result)))
    };
    (0..32).map(fragments).collect()
}

/// Asserts that `kernel` gives the stated products of these instructions.
fn check_products<'a>(kernel: &Kernel<Transfer>, instances: impl Iterator<Item = &'a Instance>) {
    let (mut seeds, mut lanes) = (0.., Vec::new());
    for instance in instances {
        assert_eq!(instance.arch, kernel.resources().arch, "{instance:?}");
        let warps = seeds.by_ref().take(THREADS as usize / 32);
        lanes.extend(warps.flat_map(|seed| problem(instance, seed)));
    }
    let (input, expected): (Vec<_>, Vec<_>) = lanes.into_iter().unzip();
    check_transfer(kernel, &input, &expected);
}

#[test]
fn every_mma_gives_the_exact_or_the_truncated_product() {
    for (kernel, instances) in ARCHITECTURES {
        check_products(kernel, instances.iter());
    }
}

#[test]
fn every_variant_of_a_sibling_mma_is_its_fixed_counterpart() {
    for &value in SIBLING_INPUTS::VALUES {
        let counterpart = |default: &Instance| {
            let [a, b] = sibling_inputs(default.elements[0], value);
            let mut fixed = ARCHITECTURES.iter().flat_map(|(_, instances)| *instances);
            fixed
                .find(|it| it.shape == default.shape && it.elements == [a, b, default.elements[2]])
                .unwrap()
        };
        for (kernel, instances) in SIBLINGS {
            let variant = kernel.with(SIBLING_INPUTS, value).unwrap();
            check_products(&variant, instances.iter().map(counterpart));
        }
    }
}

#[test]
fn dp4a_takes_each_pair_of_signs_and_wraps() {
    let mut input = noises(3 * THREADS as usize);
    input[..6].copy_from_slice(&[0x8080_8080, 0x8080_8080, i32::MAX as u32, !0, !0, !0]);
    let sums = |record: &[u32]| {
        let byte = |word: u32, i: usize, is_signed: bool| {
            let byte = i64::from(word >> (8 * i) & 0xff);
            if is_signed && byte >= 128 { byte - 256 } else { byte }
        };
        [(true, true), (true, false), (false, true), (false, false)].map(|signs| {
            let terms = (0..4).map(|i| byte(record[0], i, signs.0) * byte(record[1], i, signs.1));
            (i64::from(record[2]) + terms.sum::<i64>()) as u32
        })
    };
    check_transfer(&DOT_PRODUCTS, &input, &input.chunks(3).map(sums).collect::<Vec<_>>());
}
