//! Random products with packed weights or block scales.

use anyhow::{Context, Result};
use falchion::gemm::{Features, GemmKernel, OutputKind};
use falchion::numbers::ElementType::{Bf16, E4m3, F16, F32};
use falchion::packed::GgufKind;
use falchion::runtime::EmulatorOptions;
use falchion::{Activation, Split};
use falchion_profiler::Profiler;
use falchion_profiler::compressed::{Gate, Members, Problem, Trial, Weights};

use super::dice::Dice;
use super::{Outcome, Scale};
use crate::families::{splits, takes_groups};

/// So many problems in a row differ only in sizes, strides and splits, which spares the driver's compiler.
const RUN: u64 = 10;

/// A random problem for one of the [`compressed`](falchion::kernels::compressed) kernels.
#[derive(Clone, Copy, Debug)]
pub struct CompressedDraw {
    problem: Problem,
    kernel: &'static GemmKernel,
    split: Split,
    seed: u64,
    /// The emulator to run it on, if there is no GPU.
    pub emulator: EmulatorOptions,
}

impl CompressedDraw {
    /// The kernels that problems are drawn for: all whose B is a packed weight or `e4m3`.
    pub fn kernels() -> Vec<&'static GemmKernel> {
        let takes = |kernel: &&GemmKernel| {
            kernel.description().packed.is_some() || kernel.description().inputs[1] == E4m3
        };
        falchion::kernels::compressed().filter(takes).collect()
    }

    /// Number `index` of the sequence that `seed` gives. Each run of problems suits the next of `kernels`.
    pub fn new(kernels: &[&'static GemmKernel], scale: Scale, seed: u64, index: u64) -> Self {
        let turn = seed.wrapping_add(index / RUN) % kernels.len() as u64;
        Self::on(kernels[turn as usize], scale, seed, index)
    }

    /// Number `index` of the sequence that `seed` gives, for this `kernel`.
    pub fn on(kernel: &'static GemmKernel, scale: Scale, seed: u64, index: u64) -> Self {
        let (it, shared, dice) =
            (kernel.description(), &mut Dice::new(!seed, index / RUN), &mut Dice::new(seed, index));
        let weights = match it.packed {
            Some(room) if room.is_sparse => Weights::Sparse(it.inputs[1]),
            Some(_) => quantized(shared),
            None => {
                Weights::DenseFp8 { has_block_scales: it.supports.contains(Features::BLOCK_SCALES) }
            }
        };
        let [tiles, k_tiles] = match scale {
            Scale::Small => [2, 6],
            Scale::Large => {
                if dice.chance(90) {
                    [4, 16]
                } else {
                    [12, 8]
                }
            }
        };
        let [m, n, k] =
            [(it.tile.m, tiles), (it.tile.n, tiles), (it.tile.k, k_tiles)].map(|(tile, most)| {
                let (whole, any) =
                    (tile as usize * dice.within(1..=most), dice.within(1..=tile as usize * most));
                dice.pick(&[
                    whole,
                    whole - 1,
                    whole + 1,
                    whole + 8,
                    any,
                    any,
                    any.next_multiple_of(16),
                ])
            });
        let mut problem = Problem::new(
            weights,
            [
                m,
                n.next_multiple_of(1 + usize::from(it.is_paired)),
                k.next_multiple_of(weights.k_unit()),
            ],
        );
        (problem.input, problem.output, problem.math) = (it.inputs[0], it.output, it.math);
        (problem.scales, problem.is_irregular) = (shared.pick(&[F16, Bf16, F32]), dice.chance(50));
        problem.has_residual = !it.is_paired && shared.chance(30);
        if it.output_kind == OutputKind::Layer {
            problem.activation =
                Some(shared.pick(&[Activation::Identity, Activation::Relu, Activation::Silu]));
            problem.gate = it.is_paired.then(|| shared.pick(&[Gate::Interleaved, Gate::Stacked]));
            problem.has_bias = shared.chance(60);
        }
        let mut ways = splits(it, dice.within(2..=4) as u32);
        if takes_groups(it) && shared.chance(30) {
            problem.members = Members::Groups(dice.within(1..=5));
            ways.retain(|&way| way != Split::Stream);
        } else if dice.chance(20) {
            problem.members = Members::Batches(dice.within(2..=3));
        }
        let split = if ways.is_empty() || dice.chance(50) { Split::None } else { dice.pick(&ways) };
        let (seed, multiprocessors) = (dice.seed(), dice.pick(&[4, 4, 5, 8, 24]));
        let emulator = EmulatorOptions::default().seed(seed).multiprocessors(multiprocessors);
        Self { problem, kernel, split, seed, emulator }
    }

    /// Runs the problem on its kernel, or on the library's choice if the kernel does not take it.
    pub fn check(&self, profiler: &Profiler) -> Result<Outcome> {
        let mut trial = Trial::new(profiler, self.problem, self.seed)?;
        let name = self.kernel.description().name;
        let is_taken =
            trial.candidates()?.iter().any(|(kernel, _)| kernel.description().name == name);
        let (kernel, split) = if is_taken { (self.kernel, self.split) } else { trial.choice()? };
        trial
            .verify((kernel, split))
            .with_context(|| format!("on {} with {split:?}", kernel.description().name))?;
        Ok(Outcome::Computed(kernel.description()))
    }
}

fn quantized(dice: &mut Dice) -> Weights {
    let group =
        dice.pick(&[None, Some(16), Some(32), Some(64), Some(128), Some(128), Some(256), Some(24)]);
    let (bits, has_zeros, is_reordered) = (dice.pick(&[4, 4, 8]), dice.chance(50), dice.chance(15));
    let integers = Weights::Integers { bits, group, has_zeros, is_reordered };
    let gguf = Weights::Gguf(dice.pick(&[
        GgufKind::Q4_0,
        GgufKind::Q8_0,
        GgufKind::Q4_K,
        GgufKind::Q6_K,
        GgufKind::MXFP4,
    ]));
    dice.pick(&[
        integers,
        integers,
        integers,
        gguf,
        gguf,
        gguf,
        Weights::Fp8 { group },
        Weights::Mxfp4,
        Weights::Nvfp4,
    ])
}
