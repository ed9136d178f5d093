//! The library's choice of kernel, against timings that its constants were not fitted to.

use std::path::Path;

use falchion::gemm::internal::cost::Card;
use falchion_benches::calibration::{FOLDER, Model, load};

/// The mean share by which the choice may be slower than the fastest timing, on each card.
const MOST_LOSS: [f64; 2] = [0.035, 0.03];

#[test]
fn the_choice_is_close_to_the_fastest_timing() {
    let problems = load(Path::new(FOLDER)).unwrap();
    let model = Model::built_in(&problems);
    for (card, name) in Card::NAMES.into_iter().enumerate() {
        let held_out = || problems.iter().filter(|it| it.card == card && it.is_held_out);
        // A change to the catalogue that leaves few of the timings valid needs new ones.
        let samples: usize = held_out().map(|problem| problem.samples.len()).sum();
        assert!(held_out().count() >= 200 && samples >= 3000, "{name} has {samples} timings");
        let loss = model.loss(held_out());
        assert!(loss <= MOST_LOSS[card], "on the {name} the choice loses {:.1}%", 100.0 * loss);
    }
}
