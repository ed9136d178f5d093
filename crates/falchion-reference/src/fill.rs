//! Seeded inputs, made on all of the host's cores.
//!
//! The values depend on the seed alone: not on the number of cores, and a longer fill starts as a
//! shorter one does.
//!
//! ```
//! use falchion_core::bf16;
//! use falchion_reference::fill;
//!
//! let weights = fill::normal::<bf16>(64 * 64, 1);
//! assert_eq!(weights[..10], fill::normal(10, 1));
//! assert!(fill::integers::<f32>(100, -2..=2, 1).iter().all(|x| x.abs() <= 2.0));
//! ```

use std::ops::{Bound, RangeBounds};

use falchion_core::Float;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, StandardNormal, Uniform};
use rayon::prelude::*;

pub use crate::pattern::Pattern;

/// The elements that one generator makes.
const CHUNK: usize = 1 << 14;

/// `len` values from the normal distribution with mean 0 and variance 1, rounded to `T`.
pub fn normal<T: Float>(len: usize, seed: u64) -> Vec<T> {
    fill(len, seed, |generator| T::from_f32(StandardNormal.sample(generator)))
}

/// `len` integers drawn evenly from `range`, rounded to `T`.
///
/// # Panics
/// If the range is empty.
pub fn integers<T: Float>(len: usize, range: impl RangeBounds<i32>, seed: u64) -> Vec<T> {
    let inclusive = |bound: Bound<&i32>, inward: i64, unbounded: i32| match bound {
        Bound::Included(&end) => i64::from(end),
        Bound::Excluded(&end) => i64::from(end) + inward,
        Bound::Unbounded => i64::from(unbounded),
    };
    let lowest = inclusive(range.start_bound(), 1, i32::MIN);
    let highest = inclusive(range.end_bound(), -1, i32::MAX);
    let uniform = Uniform::new_inclusive(lowest, highest).expect("the range holds no integer");
    fill(len, seed, |generator| T::from_f64(uniform.sample(generator) as f64))
}

fn fill<T: Float>(
    len: usize,
    seed: u64,
    draw: impl Fn(&mut Xoshiro256PlusPlus) -> T + Sync,
) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec(len);
    overwrite(&mut values, 1, seed, |_, generator, value| value[0] = draw(generator));
    values
}

/// Sets each element, which takes `width` of the `units`, from its index and its chunk's generator.
pub(crate) fn overwrite<T: Send>(
    units: &mut [T],
    width: usize,
    seed: u64,
    draw: impl Fn(usize, &mut Xoshiro256PlusPlus, &mut [T]) + Sync,
) {
    let mut seeds = Xoshiro256PlusPlus::seed_from_u64(seed);
    let seeds: Vec<_> =
        (0..units.len().div_ceil(CHUNK * width)).map(|_| seeds.next_u64()).collect();
    units.par_chunks_mut(CHUNK * width).zip(seeds).enumerate().for_each(
        |(number, (chunk, seed))| {
            let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
            for (index, element) in (number * CHUNK..).zip(chunk.chunks_exact_mut(width)) {
                draw(index, &mut generator, element);
            }
        },
    );
}
