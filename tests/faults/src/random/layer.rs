//! Random mixture-of-experts layers.

use anyhow::Result;
use falchion::Activation::{ClampedSwiglu, Gelu, Relu, Silu};
use falchion::numbers::ElementType::{Bf16, F16, F32};
use falchion::runtime::EmulatorOptions;
use falchion_profiler::Profiler;
use falchion_profiler::compressed::{Gate, MoeProblem, MoeTrial, Weights};

use super::dice::Dice;
use super::{Outcome, Scale};

/// A random layer, for which the library chooses the kernels.
#[derive(Clone, Copy, Debug)]
pub struct LayerDraw {
    problem: MoeProblem,
    seed: u64,
    /// The emulator to run it on, if there is no GPU.
    pub emulator: EmulatorOptions,
}

impl LayerDraw {
    /// Number `index` of the sequence that `seed` gives.
    pub fn new(scale: Scale, seed: u64, index: u64) -> Self {
        let dice = &mut Dice::new(seed, index);
        let (half, group, has_zeros) =
            (dice.pick(&[Bf16, F16]), dice.pick(&[None, Some(32), Some(128)]), dice.chance(50));
        let weights = dice.pick(&[
            Weights::Plain(half),
            Weights::Plain(half),
            Weights::Plain(F32),
            Weights::DenseFp8 { has_block_scales: true },
            Weights::Integers { bits: 4, group, has_zeros, is_reordered: false },
            Weights::Mxfp4,
        ]);
        let (most_experts, [most_tokens, longest]) = match scale {
            Scale::Small => (6, [80, 200]),
            Scale::Large if dice.chance(20) => (512, [600, 200]),
            Scale::Large => (16, [1200, 1100]),
        };
        let experts = dice.within(1..=most_experts);
        let tokens = dice.pick(&[4, most_tokens / 4, most_tokens]);
        let (tokens, top_k) = (dice.within(1..=tokens), dice.within(1..=experts.min(8)));
        let unit = dice.pick(&[1, 16, 64]).max(weights.k_unit());
        let [width, hidden] = [(); 2].map(|()| dice.within(1..=longest).next_multiple_of(unit));

        let mut problem = MoeProblem::new(weights, [tokens, width, hidden], experts, top_k);
        if !matches!(weights, Weights::Plain(_) | Weights::DenseFp8 { .. }) {
            problem.element = half;
        }
        problem.activation = dice.pick(&[Silu, Silu, ClampedSwiglu, Relu, Gelu]);
        problem.gate = dice.pick(&[Gate::Stacked, Gate::Stacked, Gate::Interleaved]);
        (problem.has_bias, problem.has_weights_on_input) = (dice.chance(40), dice.chance(25));
        problem.is_irregular = dice.chance(70);
        let (seed, multiprocessors) = (dice.seed(), dice.pick(&[4, 4, 5, 8, 24]));
        Self {
            problem,
            seed,
            emulator: EmulatorOptions::default().seed(seed).multiprocessors(multiprocessors),
        }
    }

    /// Runs the layer, and checks each of its stages.
    pub fn check(&self, profiler: &Profiler) -> Result<Outcome> {
        let [first, _] = MoeTrial::new(profiler, self.problem, self.seed)?.verify()?;
        let kernel = first.kernel().and_then(falchion::kernels::find);
        Ok(kernel.map_or(Outcome::Empty, |kernel| Outcome::Computed(kernel.description())))
    }
}
