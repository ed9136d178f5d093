//! The compiler leaves a collective in one place.

use falchion_test_layers::instructions::convergence::TEMPTING;

use crate::support::{canaries, check, launch, words};

#[test]
fn a_barrier_between_divergent_branches_is_passed() {
    check("TEMPTING", &[1u32, 3], |stream| {
        let mut output = canaries(stream, 2);
        launch(&TEMPTING, stream, &words(&mut output, stream));
        output.to_vec(stream).unwrap()
    });
}

#[cfg(feature = "cuda")]
#[test]
fn no_collective_is_copied_into_the_branches() {
    for (kernel, mnemonic) in falchion_test_layers::instructions::convergence::ALL {
        let ptx = kernel.ptx().expect("the `cuda` feature embeds PTX");
        assert_eq!(ptx.matches(mnemonic).count(), 1, "{mnemonic} in {}", kernel.name());
    }
}
