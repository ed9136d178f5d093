//! Products of a warpgroup against sums in `f64`.

mod case;
mod short_accumulator;
mod siblings;

use falchion_arch::shared::SwizzleMode;
use falchion_core::ElementType::{S8, U8};

use self::case::{Case, encode};
use super::truncation::{fraction, truncated_sum};
use crate::support::{check, noise, on_both};

const SWIZZLES: [SwizzleMode; 4] =
    [SwizzleMode::None, SwizzleMode::Bytes32, SwizzleMode::Bytes64, SwizzleMode::Bytes128];

fn is_integer(case: &Case) -> bool {
    matches!(case.instance.elements[0], S8 | U8)
}

/// Each call gives the next number of [`noise`].
fn generator() -> impl FnMut() -> u32 {
    let mut index = 0;
    move || {
        index += 1;
        noise(index)
    }
}

fn products<'a>(a: &'a [f64], b: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
    a.iter().zip(b).map(|(a, b)| a * b)
}

fn check_every_layout(mut case: Case, expected: &[u32]) {
    for (index, k_first) in (0..4).flat_map(|index| [(index, false), (index, true)]) {
        case.swizzles = [SWIZZLES[index], SWIZZLES[(index + usize::from(k_first)) % 4]];
        case.k_first = k_first;
        let name = format!("{:?} {:?}, K first: {k_first}", case.instance, case.swizzles);
        check(&name, expected, |stream| case.run(stream));
    }
}

#[test]
fn floats_that_are_small_integers_are_exact_in_every_layout() {
    let mut random = generator();
    for mut case in Case::all().filter(|case| !is_integer(case)) {
        case.fill(|element, _| encode(element, f64::from(random() % 15) - 7.0));
        case.registers.fill_with(|| ((random() % 200) as f32).to_bits());
        let expected = case.map(|start, a, b| {
            (f32::from_bits(start) + products(a, b).sum::<f64>() as f32).to_bits()
        });
        check_every_layout(case, &expected);
    }
}

#[test]
fn integers_are_exact_and_wrap_in_every_layout() {
    let mut random = generator();
    for mut case in Case::all().filter(is_integer) {
        case.fill(|_, _| random());
        case.registers.fill_with(|| (1 << 31) - 1000 + random() % 2000);
        let expected =
            case.map(|start, a, b| start.wrapping_add_signed(products(a, b).sum::<f64>() as i32));
        check_every_layout(case, &expected);
    }
}

#[test]
fn products_of_fractions_are_within_their_bound() {
    let mut random = generator();
    for mut case in Case::all().filter(|case| !is_integer(case)) {
        case.fill(|element, _| encode(element, f64::from(random() as i32) / f64::from(1 << 29)));
        // Each of the K additions may truncate.
        let is_short = case.instance.elements[0].bits() == 8;
        let unit = if is_short { 1.0 / 8192.0 } else { f64::from(f32::EPSILON) };
        let expected = case.map(|_, a, b| {
            let magnitude: f64 = products(a, b).map(f64::abs).sum();
            (products(a, b).sum::<f64>(), a.len() as f64 * unit * magnitude)
        });
        for results in on_both(|stream| case.run(stream)) {
            for (result, (exact, bound)) in results.into_iter().map(f32::from_bits).zip(&expected) {
                let error = (f64::from(result) - exact).abs();
                assert!(error <= *bound, "{:?}: {result}, not {exact}", case.instance);
            }
        }
    }
}

#[test]
fn sums_of_wider_floats_are_truncated() {
    let mut random = generator();
    for mut case in Case::all().filter(|case| case.instance.elements[0].bits() > 8) {
        case.fill(|element, _| encode(element, fraction(random())));
        case.registers.fill_with(|| (fraction(random()) as f32).to_bits());
        let (element, depth) =
            (case.instance.elements[0], 256 / case.instance.elements[0].bits() as usize);
        let expected = case.map(|start, a, b| {
            let steps = a.chunks(depth).zip(b.chunks(depth));
            (steps.fold(f32::from_bits(start).into(), |d, (a, b)| truncated_sum(d, a, b, element))
                as f32)
                .to_bits()
        });
        check(&format!("{:?}", case.instance), &expected, |stream| case.run(stream));
    }
}
