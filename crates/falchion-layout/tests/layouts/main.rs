//! The crate's tests, as one program.

mod algebra;
mod banks;
mod named;
mod named_properties;
mod notation;
mod tensors;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
