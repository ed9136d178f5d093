//! Seeded choices.

use std::ops::RangeInclusive;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    /// The dice of one draw, which owe nothing to the draws before it.
    pub fn new(seed: u64, index: u64) -> Self {
        let sequence = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
        Self(Xoshiro256PlusPlus::seed_from_u64(sequence ^ index))
    }

    pub fn seed(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.within(1..=100) <= percent
    }

    pub fn maybe<T>(&mut self, percent: usize, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.chance(percent).then(|| draw(self))
    }

    /// The numbers below `len`, in any order.
    pub fn shuffled(&mut self, len: usize) -> Vec<u32> {
        let mut numbers = Vec::from_iter(0..len as u32);
        numbers.shuffle(&mut self.0);
        numbers
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..=choices.len() - 1)]
    }
}
