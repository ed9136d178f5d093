//! The short accumulator of 8-bit floats, bit for bit.

use falchion_core::ElementType::{self, E4m3, E5m2};

use super::case::{Case, decode};
use super::{generator, products};
use crate::instructions::truncation::{cut, exponent};
use crate::support::check;

const NAN: u32 = 0x7fff_ffff;

/// What one instruction makes of one element of the accumulator.
fn step(d: f64, a: &[f64], b: &[f64], elements: [ElementType; 2]) -> f64 {
    let plain = d + products(a, b).sum::<f64>();
    if !plain.is_finite() {
        return plain;
    }
    let least = elements.map(|element| if element == E4m3 { -6 } else { -14 });
    let of_product = |(&a, &b)| Some(exponent(a, least[0])? + exponent(b, least[1])?);
    let largest = a.iter().zip(b).map(of_product).fold(exponent(d, -126), Option::max);
    let sum = products(a, b).chain([d]).fold(0.0, |sum, term| sum + cut(term, largest, 13));
    cut(sum, exponent(sum, -126), 13)
}

/// Makes an element from its type, its K and random bits.
type Elements = fn(ElementType, usize, u32) -> u32;

fn finite(element: ElementType, code: u32) -> u32 {
    if decode(element, code).is_finite() { code } else { code & 0x80 }
}

const ELEMENTS: &[(&str, Elements)] = &[
    ("finite", |element, _, random| finite(element, random)),
    ("of one instruction", |element, k, random| if k >= 96 { finite(element, random) } else { 0 }),
    ("positive", |element, _, random| finite(element, random & 0x7f)),
    ("alike", |_, _, random| random & 0x8f | 0x30),
    ("alike and positive", |_, _, random| random & 0x07 | 0x38),
    ("tiny", |_, _, random| random & 0x8f),
    ("sparse", |element, _, random| if random >> 29 == 0 { finite(element, random) } else { 0 }),
    ("subnormal or not", |element, _, random| {
        finite(element, random & [0x83, 0xff, 0x80, 0x80, 0x80, 0x80, 0, 0][random as usize >> 29])
    }),
    ("zeros", |_, _, random| random & 0x80),
    ("any", |_, _, random| if random >> 30 == 0 { random } else { random & 0xbf }),
];

/// Makes an accumulator from random bits.
type Start = fn(u32) -> u32;

const STARTS: &[(&str, Start)] = &[
    ("zeros", |random| random & 1 << 31),
    ("moderate", |random| (random & 0x8fff_ffff) + (112 << 23)),
    ("any", |random| random),
    ("extreme", |random| {
        let tiny = random & 0x807f_ffff;
        [
            tiny,
            tiny >> 12,
            tiny | 1 << 23,
            tiny | 254 << 23,
            tiny | 255 << 23,
            0x7f80_0000,
            0xff80_0000,
            0x7f7f_ffff,
        ][random as usize >> 24 & 7]
    }),
];

#[test]
fn sums_of_8_bit_floats_keep_13_bits_below_the_largest_exponent() {
    let mut random = generator();
    for mut case in Case::all().filter(|case| matches!(case.instance.elements[0], E4m3 | E5m2)) {
        for (elements, code) in ELEMENTS {
            for (starts, start) in STARTS {
                case.fill(|element, k| code(element, k, random()));
                case.registers.fill_with(|| start(random()));
                let expected = case.map(|start, a, b| {
                    let steps = a.chunks(32).zip(b.chunks(32));
                    let start = f32::from_bits(start).into();
                    let d = steps.fold(start, |d, (a, b)| step(d, a, b, case.instance.elements));
                    if d.is_nan() { NAN } else { (d as f32).to_bits() }
                });
                let name = format!("{:?}, elements {elements}, from {starts}", case.instance);
                check(&name, &expected, |stream| case.run(stream));
            }
        }
    }
}
