//! The library's choice of kernel, against timings that its constants were not fitted to.

use std::collections::BTreeSet;
use std::path::Path;

use falchion::gemm::internal::cost::Card;
use falchion_benches::calibration::{FOLDER, Model, Scope, load};

/// The mean share by which the choice may be slower than the fastest timing, on each card.
const MOST_LOSS: [f64; 2] = [0.035, 0.03];

#[test]
fn the_choice_is_close_to_the_fastest_timing() {
    assert_close(Scope::Plain, [200, 3000], MOST_LOSS);
}

#[test]
fn so_is_that_for_compressed_weights() {
    assert_close(Scope::Compressed, [100, 1000], [0.04; 2]);
}

#[test]
fn so_is_that_for_groups() {
    assert_close(Scope::Grouped, [60, 600], [0.04; 2]);
}

#[test]
fn so_is_that_for_convolutions() {
    assert_close(Scope::Conv, [60, 600], [0.05; 2]);
}

/// A change to the catalogue that leaves fewer than the `least` problems and timings needs new ones.
fn assert_close(scope: Scope, least: [usize; 2], most_loss: [f64; 2]) {
    let problems = load(Path::new(FOLDER), scope).unwrap();
    let model = Model::built_in(scope, &problems);
    let cards = BTreeSet::from_iter(problems.iter().map(|it| it.card));
    assert!(
        cards.len() >= if scope == Scope::Plain { 2 } else { 1 },
        "a card's timings are missing"
    );
    for (card, name) in cards.into_iter().map(|card| (card, Card::NAMES[card])) {
        let held_out = || problems.iter().filter(|it| it.card == card && it.is_held_out);
        let samples: usize = held_out().map(|problem| problem.samples.len()).sum();
        assert!(
            held_out().count() >= least[0] && samples >= least[1],
            "{name} has {samples} timings"
        );
        let loss = model.loss(held_out());
        assert!(loss <= most_loss[card], "on the {name} the choice loses {:.1}%", 100.0 * loss);
    }
}
