//! Load-time constants. The tests of `mma.sync` and `wgmma` have the instructions that constants choose.

use falchion_arch::Kernel;
use falchion_test_layers::instructions::Transfer;
use falchion_test_layers::instructions::constants::Combination::{self, Add, Max, Min, Xor};
use falchion_test_layers::instructions::constants::{
    COMBINATION, FACTOR, INVERTS, THREADS, TRANSFORM,
};

use crate::support::{check_transfer, noises};

#[track_caller]
fn check_variant(kernel: &Kernel<Transfer>, inverts: bool, factor: u32, combination: Combination) {
    let input = noises(2 * THREADS as usize);
    let result = |pair: &[u32]| {
        let combine = match combination {
            Add => u32::wrapping_add,
            Xor => |a, b| a ^ b,
            Max => u32::max,
            Min => u32::min,
        };
        combine(pair[0].wrapping_mul(factor), pair[1]) ^ if inverts { u32::MAX } else { 0 }
    };
    check_transfer(kernel, &input, &Vec::from_iter(input.chunks(2).map(result)));
}

#[test]
fn each_variant_gives_its_own_result() -> falchion_runtime::Result<()> {
    for inverts in [false, true] {
        for factor in [0, 2, 7, 1000] {
            for combination in [Add, Xor, Max] {
                let kernel = TRANSFORM.with(INVERTS, inverts)?.with(FACTOR, factor)?;
                check_variant(
                    &kernel.with(COMBINATION, combination)?,
                    inverts,
                    factor,
                    combination,
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_constant_has_its_first_value_until_it_is_set_and_then_the_last_one_given() {
    check_variant(&TRANSFORM, true, 7, Xor);
    let kernel = TRANSFORM.with(FACTOR, 1000).unwrap();
    check_variant(&kernel.with(FACTOR, 2).unwrap(), true, 2, Xor);
    check_variant(&kernel.with(FACTOR, 7).unwrap(), true, 7, Xor);
    check_variant(&kernel, true, 1000, Xor);
}

#[test]
fn a_value_that_is_not_declared_is_refused() {
    for (result, reason) in [
        (TRANSFORM.with(FACTOR, 1), "FACTOR is one of [7, 0, 1000, 2], and not 1"),
        (TRANSFORM.with(COMBINATION, Min), "COMBINATION is one of [Xor, Add, Max], and not Min"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains("TRANSFORM") && message.contains(reason), "{message}");
    }
}
