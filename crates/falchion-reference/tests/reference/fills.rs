//! Fills have the promised distribution, and depend on their seed alone.

use std::collections::BTreeSet;

use falchion_reference::fill;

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
        pool.install(|| fill::normal::<f32>(100_000, 1))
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
