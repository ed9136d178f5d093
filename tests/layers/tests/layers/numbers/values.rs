//! The codes that are worth converting and computing with.

use falchion_core::ElementType::{self, *};
use falchion_core::{Float, bf16, e4m3, e5m2, f16, tf32};
use falchion_test_layers::numbers::from_code;

/// The value of a code, or `None` for an integer type.
pub fn float(element: ElementType, code: u64) -> Option<f64> {
    fn value<T: Float>(code: u64) -> Option<f64> {
        Some(from_code::<T>(code).to_f64())
    }
    match element {
        F16 => value::<f16>(code),
        Bf16 => value::<bf16>(code),
        Tf32 => value::<tf32>(code),
        F32 => value::<f32>(code),
        F64 => value::<f64>(code),
        E4m3 => value::<e4m3>(code),
        E5m2 => value::<e5m2>(code),
        _ => None,
    }
}

/// A code that looks random and depends on `index` alone.
fn noise(element: ElementType, index: u64) -> u64 {
    let mixed = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> (64 - element.bits())
}

/// Each code of a narrow type. Of a wide one, noise and those within 3 of a run of set bits, which
/// are the zeros, subnormals, powers of two, ties, limits, infinities and least NaNs.
fn codes(element: ElementType) -> Vec<u64> {
    let bits = element.bits();
    if bits <= 16 {
        return (0..1 << bits).collect();
    }
    let runs = (0..=bits).flat_map(|end| (0..=end).map(move |start| (1u128 << end) - (1 << start)));
    let near =
        runs.flat_map(|run| (-3..=3).map(move |step| (run as u64).wrapping_add_signed(step)));
    let signed = near.flat_map(|code| [code, code ^ 1 << (bits - 1)]);
    let within = signed.map(|code| code & u64::MAX >> (64 - bits));
    within.chain((0..1 << 13).map(|index| noise(element, index))).collect()
}

/// Each of the target's finite values from 0 up, with the next one even if that is out of range.
///
/// For an integer they stop at 300, and for `f32` they are a sample.
fn neighbours(target: ElementType) -> Vec<[f64; 2]> {
    let step = match target {
        Tf32 => 1 << 13,
        F32 => 65_537,
        F16 | Bf16 | E4m3 | E5m2 => 1,
        _ => return (0..300).map(|n| [n, n + 1].map(f64::from)).collect(),
    };
    let ulp = if target == F32 { 1 } else { step };
    let value = |code| float(target, code).filter(|value| value.is_finite());
    let pair = |code| {
        let low = value(code)?;
        Some([low, value(code + ulp).or_else(|| Some(2.0 * low - value(code - ulp)?))?])
    };
    (0..).step_by(step as usize).map_while(pair).collect()
}

/// The source's own codes, and for `f32` and `f64` each of the target's midpoints ± 1 ulp.
pub fn for_conversion([source, target]: [ElementType; 2]) -> Vec<u64> {
    let mut codes = codes(source);
    let encode: fn(f64) -> u64 = match source {
        F32 => |value| (value as f32).to_bits().into(),
        F64 => f64::to_bits,
        _ => return codes,
    };
    for [low, high] in neighbours(target) {
        for code in [0.5, -0.5].map(|half| encode(half * (low + high))) {
            codes.extend([code - 1, code, code + 1]);
        }
    }
    codes
}

/// Every triple of special values, and each code beside unrelated and beside similar ones.
pub fn for_arithmetic(element: ElementType) -> Vec<[u64; 3]> {
    let sign = 1 << (element.bits() - 1);
    let fraction_bits = match element {
        F16 => 10,
        Bf16 => 7,
        F32 => 23,
        F64 => 52,
        _ => 2,
    };
    let (normal, infinity) = (1 << fraction_bits, sign - (1 << fraction_bits));
    let one = (infinity / 2) & infinity;
    let magnitudes =
        [0, 1, normal - 1, normal, one, infinity - 1, infinity, infinity + 1, sign - 1];
    let special = magnitudes.map(|code| [code, code | sign]).concat();
    let mut triples = Vec::new();
    for &a in &special {
        triples.extend(special.iter().flat_map(|&b| special.iter().map(move |&c| [a, b, c])));
    }
    for (index, a) in (0..).step_by(2).zip(codes(element)) {
        let [b, c] = [index, index + 1].map(|index| noise(element, index));
        triples.extend([[a, b, c], [a, one ^ (b % normal), a ^ sign ^ (c % normal)]]);
        triples.push([a, a ^ (b % (2 * normal)), c]);
    }
    triples
}
