//! Every conversion, in every mode, against the oracle.

use crate::oracle::{Expected, from_bits, ladder, range, same, to_bits, value};
use crate::{for_each_real, seeded};
use falchion_core::typenum::U11;
use falchion_core::*;
use proptest::prelude::*;

/// A result of the scalar conversion and of the array conversion, as exact values.
type Results = [[f64; 2]; CHUNK];

/// Odd, and more than a register of 4-bit elements.
type Chunk = U11;
const CHUNK: usize = 11;

fn convert<S: Real, T: Real>(inputs: &[S], rounding: Rounding, saturation: Saturation) -> Results {
    let inputs = Array::<S, Chunk>::from_fn(|index| inputs[index % inputs.len()]);
    let outputs = inputs.convert_with::<T>(rounding, saturation);
    std::array::from_fn(|index| {
        [T::convert_from_with(inputs.get(index), rounding, saturation), outputs.get(index)]
            .map(value)
    })
}

fn check<S: Real, T: Real>(inputs: &[S]) {
    check_with(inputs, T::TYPE, convert::<S, T>);
}

fn check_with<S: Real>(
    inputs: &[S],
    target: ElementType,
    convert: fn(&[S], Rounding, Saturation) -> Results,
) {
    for inputs in inputs.chunks(CHUNK) {
        let expected: Vec<_> = inputs.iter().map(|&x| Expected::new(value(x), target)).collect();
        for &rounding in Rounding::ALL {
            for &saturation in Saturation::ALL {
                let results = convert(inputs, rounding, saturation);
                for ((input, expected), results) in inputs.iter().zip(&expected).zip(results) {
                    let expected = expected.get(S::TYPE, rounding, saturation);
                    assert!(
                        same(results[0], expected) && same(results[1], expected),
                        "{} {input:?} to {target}, {rounding:?}, {saturation:?}: \
                         the scalar and the array gave {results:?}, not {expected:?}",
                        S::TYPE
                    );
                }
            }
        }
    }
}

macro_rules! every_value {
    ($($test:ident: $source:ty),*) => {$(
        #[test]
        fn $test() {
            let inputs: Vec<$source> = (0..1 << <$source>::BITS).map(from_bits).collect();
            for_each_real!(check<$source>(&inputs));
        }
    )*};
}

every_value!(every_f16: f16, every_bf16: bf16, every_e4m3: e4m3, every_e5m2: e5m2);
every_value!(every_b1: b1, every_s4: s4, every_u4: u4);
every_value!(every_s8: i8, every_u8: u8, every_s16: i16, every_u16: u16);

/// Each point and its negation as an `S`, with the `S` on each side.
fn around<S: Real>(points: impl IntoIterator<Item = f64>) -> Vec<S> {
    let bits = |point: f64| match S::TYPE {
        ElementType::F64 => point.to_bits(),
        ElementType::F32 => (point as f32).to_bits().into(),
        _ => point as i64 as u64,
    };
    let centres = points.into_iter().flat_map(|point| [bits(point), bits(-point)]);
    centres
        .flat_map(|bits| [bits.wrapping_sub(1), bits, bits.wrapping_add(1)])
        .map(from_bits)
        .collect()
}

/// Where rounding to nearest changes its answer: halfway between neighbours, subnormals and the
/// step to overflow included.
fn midpoints(target: ElementType) -> Vec<f64> {
    match range(target) {
        Some((_, max)) => (0..max.min(65_536.0) as u32 + 3).map(|n| f64::from(n) + 0.5).collect(),
        None => ladder(target).windows(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect(),
    }
}

fn check_midpoints<S: Real, T: Real>() {
    check::<S, T>(&around(midpoints(T::TYPE)));
}

/// Where the directed roundings change their answers.
fn check_exact_values<S: Real, T: Real>() {
    match range(T::TYPE) {
        Some(_) => check::<S, T>(&around(midpoints(T::TYPE).into_iter().map(f64::floor))),
        None => check::<S, T>(&around(ladder(T::TYPE).iter().copied())),
    }
}

#[test]
fn f32_at_every_midpoint() {
    for_each_real!(check_midpoints<f32>());
}

#[test]
fn f32_at_every_value_of_the_target() {
    for_each_real!(check_exact_values<f32>());
}

#[test]
fn f64_at_every_midpoint() {
    for_each_real!(check_midpoints<f64>());
}

#[test]
fn wide_types_at_powers_of_two_and_the_ties_beside_them() {
    // The offsets are the ties of every fraction width, above and below the power.
    let offsets = [0, 3, 4, 8, 11, 24].map(|bits| 2f64.powi(-bits));
    let factors = offsets.iter().flat_map(|tie| [1.0 + tie, 1.0 + 3.0 * tie, 1.0 - tie / 2.0]);
    let points: Vec<f64> = factors
        .flat_map(|factor| (-152..130).map(move |exponent| factor * 2f64.powi(exponent)))
        .chain([0.0, f64::MIN_POSITIVE, f64::MAX, f64::INFINITY, f64::NAN])
        .collect();
    for_each_real!(check<f32>(&around(points.clone())));
    for_each_real!(check<f64>(&around(points.clone())));
    let integers = points.into_iter().filter(|point| (1.0..5e9).contains(point));
    for_each_real!(check<i32>(&around(integers.clone())));
    for_each_real!(check<u32>(&around(integers.clone())));
}

#[test]
fn every_tf32_widens_whatever_its_padding() {
    for bits in (0..1 << 19).flat_map(|code| [code << 13, code << 13 | 0x1fff]) {
        let input = tf32::from_bits(bits);
        assert!(same(input.to_f64(), value(input)), "{bits:#x}");
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn wide_types_at_random(bits in any::<[u64; 32]>()) {
        for_each_real!(check<tf32>(&bits.map(from_bits)));
        for_each_real!(check<f32>(&bits.map(from_bits)));
        for_each_real!(check<f64>(&bits.map(from_bits)));
        for_each_real!(check<i32>(&bits.map(from_bits)));
        for_each_real!(check<u32>(&bits.map(from_bits)));
    }
}

/// Ties the oracle's reading of the formats to that of another library.
#[test]
fn the_oracle_agrees_with_half() {
    for bits in 0..=u16::MAX {
        assert!(same(value(f16::from_bits(bits)), f16::from_bits(bits).to_f64()));
        assert!(same(value(bf16::from_bits(bits)), bf16::from_bits(bits).to_f64()));
    }
}

#[test]
fn narrow_outputs_round_to_even_and_saturate_by_default() {
    let inputs = Array::<f32, typenum::U5>::from([200.0, -200.0, 0.5, 1.5, 2.5]);
    assert_eq!(inputs.convert::<i8>(), [127, -128, 0, 2, 2].into());
    assert_eq!(u8::convert_from(-1_i32), 0);
    assert_eq!(e4m3::from_f32_pair([1e9, -17.0]).map(e4m3::to_f32), [448.0, -16.0]);
    assert_eq!(e5m2::from_f32(f32::INFINITY).to_f32(), 57_344.0);
    assert_eq!(f16::from_f32_pair([65_520.0, 65_519.0]), [f16::INFINITY, f16::MAX]);
    assert_eq!(to_bits(tf32::from_f32(1.0 + 3.0 / 4096.0)), 0x3f80_2000);
}

#[test]
fn f64_is_rounded_once() {
    let just_past_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-50);
    assert_eq!(<f16 as Float>::from_f64(just_past_a_tie).to_bits(), 0x3c01);
}

#[test]
fn complex_numbers_convert_part_by_part() {
    let wide = Array::<c64, typenum::U1>::splat(c64::new(1.0 + 1e-12, -1e300));
    assert_eq!(wide.convert::<c32>()[0], c32::new(1.0, f32::NEG_INFINITY));
    let narrow = wide.convert_with::<c32>(Rounding::Up, Saturation::Clamp)[0];
    assert_eq!(narrow, c32::new(1.0 + f32::EPSILON, f32::MIN));
}
