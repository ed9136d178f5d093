//! A short run of the random problems of `cargo xtask fuzz`.

use falchion_test_faults::random::{Draw, Outcome, Scale};
use falchion_test_support::device_with;

use crate::*;

#[test]
fn random_problems() {
    let catalogue = Vec::from_iter(falchion::kernels::catalogue().step_by(11));
    // A GPU would spend its time compiling, so it gets the kernels of the other tests.
    let kernels = scaled([all_families(), layer_families()].concat(), catalogue);
    let mut computed = 0;
    for number in 0..kernels.len() as u64 {
        let draw = Draw::new(&kernels, scaled(Scale::Large, Scale::Small), 1, number);
        let _watchdog = common::watch(&draw.case);
        let outcome = draw.check(&device_with(draw.emulator).new_stream().unwrap());
        let outcome = outcome.unwrap_or_else(|error| panic!("{error:#}\n{draw:?}"));
        computed += usize::from(matches!(outcome, Outcome::Computed(_)));
    }
    assert!(2 * computed > kernels.len(), "only {computed} problems were computed");
}
