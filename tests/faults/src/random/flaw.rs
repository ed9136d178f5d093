//! Ways to spoil a valid problem, each of which must be refused.

use falchion::gemm::Problem;
use falchion::numbers::c64;
use falchion::{Activation, BatchStrides, Split};

use super::dice::Dice;
use crate::{Batches, Case};

#[derive(Clone, Copy, Debug)]
pub struct Flaw {
    pub spoil: Spoil,
    /// A part of the error's text.
    pub reason: &'static str,
}

type Spoil = fn(Problem<'_>) -> Problem<'_>;

const NO_STRIDES: BatchStrides = BatchStrides { a: 0, b: 0, c: 0, d: 0 };

impl Flaw {
    pub fn draw(dice: &mut Dice, case: &Case) -> Self {
        let is_grouped = matches!(case.batches, Batches::Groups(_));
        let is_strided = matches!(case.batches, Batches::Strided(_));
        let is_gated = case.layer.is_some_and(|layer| layer.is_gated);
        let flaws: [(bool, Spoil, &str); _] = [
            (true, |it| it.split(Split::Serial(0)), "at least 1 slice"),
            (true, |it| it.split(Split::Cluster(0)), "at least 1 slice"),
            (true, |it| it.multiprocessors(0), "must be at least 1"),
            (true, |it| it.clamp(1.0, -1.0), "the lower one first"),
            (is_strided, |it| it.batched(usize::MAX, NO_STRIDES), "batches are too many"),
            (is_strided && !case.is_empty(), |it| it.batched(2, NO_STRIDES), "of D overlap"),
            (!case.types[2].is_complex(), |it| it.beta(c64::I), "must be real"),
            (is_grouped, |it| it.split(Split::Stream), "cannot be split"),
            (is_grouped, |it| it.batched(1, NO_STRIDES), "cannot be both"),
            (is_gated, |it| it.activation(Activation::Relu), "has one activation"),
            (is_gated, |it| it.beta(1), "has no C"),
        ];
        let fitting = Vec::from_iter(flaws.into_iter().filter(|&(fits, ..)| fits));
        let (_, spoil, reason) = dice.pick(&fitting);
        Self { spoil, reason }
    }
}
