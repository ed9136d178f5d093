//! Fills have the promised distribution, and depend on their seed alone.

use std::collections::BTreeSet;

use bytemuck::Pod;
use falchion_core::{Element, c32, c64};
use falchion_reference::Packed;
use falchion_reference::fill::{self, Pattern};

#[test]
fn normal_values_have_mean_0_and_variance_1_and_do_not_repeat() {
    let values = fill::normal::<f64>(100_000, 7);
    let moment = |power| values.iter().map(|x| x.powi(power)).sum::<f64>() / 1e5;
    assert!(moment(1).abs() < 0.02 && (moment(2) - 1.0).abs() < 0.02);
    assert!((moment(4) - 3.0).abs() < 0.15);

    let both = [values, fill::normal(100_000, 8)].concat();
    assert!(BTreeSet::from_iter(both.iter().map(|x| x.to_bits())).len() > 199_000);
}

#[test]
fn the_number_of_threads_does_not_matter() {
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let uniform = Pattern::Uniform { min: -8.0, max: 7.0, scale: None };
        pool.install(|| {
            (
                fill::normal::<f32>(100_000, 1),
                uniform.matrix::<c32>(200, 200, 1).unwrap(),
                uniform.packed(Packed::S4, 300, 301, 1).unwrap(),
            )
        })
    });
    assert_eq!(one, three);
}

#[test]
fn integers_cover_their_range() {
    let seen =
        |values: Vec<f32>| Vec::from_iter(BTreeSet::from_iter(values.iter().map(|&x| x as i32)));
    assert_eq!(seen(fill::integers(200, -2..=2, 1)), [-2, -1, 0, 1, 2]);
    assert_eq!(seen(fill::integers(200, -2..2, 1)), [-2, -1, 0, 1]);
}

#[test]
fn fixed_patterns_have_their_values() {
    let values = |pattern: Pattern| pattern.matrix::<i8>(2, 3, 0).unwrap();
    assert_eq!(values(Pattern::Constant(-200.0)), [-128; 6]);
    assert_eq!(values(Pattern::Identity), [1, 0, 0, 0, 1, 0]);
    assert_eq!(values(Pattern::Diagonal { diagonal: 5.0, other: -1.0 }), [5, -1, -1, -1, 5, -1]);
    let linear = Pattern::Linear { start: 1.0, per_row: 10.0, per_column: 2.0 };
    assert_eq!(values(linear), [1, 3, 5, 11, 13, 15]);
    assert_eq!(values(Pattern::Sequential { start: 0.0, delta: 0.5 }), [0, 0, 1, 2, 2, 2]);
    assert_eq!(Pattern::Identity.matrix::<c64>(1, 2, 0).unwrap(), [c64::ONE, c64::ZERO]);

    let counting = Pattern::Sequential { start: -2.0, delta: 1.0 };
    assert!(counting.matrix::<i32>(200, 200, 0).unwrap().into_iter().eq(-2..39_998));
    assert_eq!(counting.packed(Packed::S4, 2, 3, 0).unwrap(), [0xfe, 0x00, 0x21, 0x03]);
    assert_eq!(Pattern::Identity.packed(Packed::B1And, 2, 9, 0).unwrap(), [1, 0, 2, 0]);
}

#[test]
fn random_patterns_follow_their_parameters() {
    let halves = Pattern::Uniform { min: -1.0, max: 1.0, scale: Some(1) };
    let values = halves.matrix::<c32>(20, 20, 1).unwrap();
    let seen = BTreeSet::from_iter(values.iter().map(|z| [z.re, z.im].map(|x| (x * 64.0) as i32)));
    let steps = [-64, -32, 0, 32, 64];
    assert!(seen.into_iter().eq(steps.into_iter().flat_map(|re| steps.map(|im| [re, im]))));
    assert_ne!(values, halves.matrix(20, 20, 2).unwrap());

    let gaussian = Pattern::Gaussian { mean: 3.0, deviation: 2.0, scale: None };
    let values = gaussian.matrix::<f64>(100, 1000, 1).unwrap();
    let moment = |power| values.iter().map(|x| (x - 3.0).powi(power)).sum::<f64>() / 1e5;
    assert!(moment(1).abs() < 0.04 && (moment(2) - 4.0).abs() < 0.08);
}

#[test]
fn gaussian_values_come_in_complex_and_integer_types() {
    fn draws<T: Element + Pod>(value: impl Fn(T) -> f64) {
        let gaussian = Pattern::Gaussian { mean: 60.0, deviation: 10.0, scale: None };
        let values = gaussian.matrix::<T>(100, 100, 1).unwrap();
        let moment =
            |power| values.iter().map(|&x| (value(x) - 60.0).powi(power)).sum::<f64>() / 1e4;
        assert!(moment(1).abs() < 0.5 && (moment(2) - 100.0).abs() < 6.0, "{}", T::TYPE);
    }
    draws::<i8>(f64::from);
    draws::<u8>(f64::from);
    draws::<c32>(|z| z.im.into());
    draws::<c64>(|z| z.re);
}

#[test]
fn impossible_fills_are_errors() {
    let error =
        |pattern: Pattern, side| pattern.matrix::<f32>(side, side, 0).unwrap_err().to_string();
    assert!(error(Pattern::Uniform { min: 1.0, max: 0.0, scale: None }, 1).ends_with("min ≤ max"));
    assert!(error(Pattern::Uniform { min: 0.0, max: 1.0, scale: Some(65) }, 1).ends_with("64"));
    assert!(
        error(Pattern::Gaussian { mean: 0.0, deviation: -1.0, scale: None }, 1).ends_with("≥ 0")
    );
    assert!(error(Pattern::Identity, 1 << 40).starts_with("out of host memory"));
}
