//! Random products with groups or indices, whose results the host works out exactly.

mod run;
mod stack;

use anyhow::Result;
use falchion::gemm::{Features, GemmKernel, OutputKind};
use falchion::numbers::ElementType::{Bf16, F16, F32};
use falchion::runtime::EmulatorOptions;
use falchion::{Split, Stream, bf16, f16};

use super::dice::Dice;
use super::{Outcome, Scale};
use crate::families::{is_tiled, splits};

/// D = 2·A·B − D or D = 2·A·B, for one of the [`kernels`](Self::kernels).
#[derive(Clone, Copy, Debug)]
pub struct GroupsDraw {
    kernel: &'static GemmKernel,
    groups: Groups,
    count: usize,
    /// m, n and k. They are those of all groups together, or the bounds on their shapes.
    size: [usize; 3],
    /// Whether the rows of A have indices, and whether those of D.
    has_indices: [bool; 2],
    adds_d: bool,
    /// Whether the matrices lie as the kernel needs them. Otherwise the library chooses one.
    suits_kernel: bool,
    split: Split,
    seed: u64,
    /// The emulator to run it on, if there is no GPU.
    pub emulator: EmulatorOptions,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Groups {
    None,
    Rows { are_ends: bool, has_rest: bool },
    Terms { are_ends: bool },
    Shapes,
}

impl GroupsDraw {
    /// The kernels that problems are drawn for: those with tiles and a plain epilogue, for 16-bit and 32-bit floats.
    pub fn kernels() -> Vec<&'static GemmKernel> {
        let takes = |kernel: &&GemmKernel| {
            let it = kernel.description();
            [F16, Bf16, F32].contains(&it.inputs[0])
                && [it.inputs[0], F32].contains(&it.output)
                && it.output_kind == OutputKind::LinearCombination
                && is_tiled(it)
        };
        falchion::kernels::catalogue().chain(falchion::kernels::gathering()).filter(takes).collect()
    }

    /// Number `index` of the sequence that `seed` gives, for this `kernel`.
    pub fn on(kernel: &'static GemmKernel, scale: Scale, seed: u64, index: u64) -> Self {
        let (it, dice) = (kernel.description(), &mut Dice::new(seed, index));
        let (are_ends, has_rest, suits_kernel) =
            (dice.chance(50), dice.chance(50), dice.chance(80));
        let kinds = [
            (Groups::None, Features::SCATTER),
            (Groups::Rows { are_ends, has_rest }, Features::GROUPS),
            (Groups::Rows { are_ends, has_rest }, Features::GROUPS),
            (Groups::Terms { are_ends }, Features::GROUPS_ALONG_K),
            (Groups::Terms { are_ends }, Features::GROUPS_ALONG_K),
            (Groups::Shapes, Features::GROUP_SHAPES),
        ];
        let kinds = kinds.iter().filter(|kind| !suits_kernel || it.supports.contains(kind.1));
        let groups = dice.pick(&Vec::from_iter(kinds.map(|kind| kind.0)));
        let most = match scale {
            Scale::Small => [2, 2, 5],
            Scale::Large => [5, 3, 12],
        };
        let tile = [it.tile.m, it.tile.n, it.tile.k];
        let size = [0, 1, 2].map(|axis| {
            dice.maybe(92, |dice| dice.within(1..=most[axis] * tile[axis] as usize)).unwrap_or(1)
        });
        let takes_indices = matches!(groups, Groups::None | Groups::Rows { .. });
        let mut has_indices = [(); 2]
            .map(|()| takes_indices && dice.chance(if groups == Groups::None { 80 } else { 25 }));
        has_indices[0] |= takes_indices && it.supports.contains(Features::INDEXED_ROWS);

        let mut ways = splits(it, dice.within(2..=4) as u32);
        ways.retain(|&way| {
            groups == Groups::None || way != Split::Stream && groups != Groups::Shapes
        });
        let split = if ways.is_empty() || dice.chance(60) { Split::None } else { dice.pick(&ways) };
        let count = match groups {
            Groups::None => 1,
            Groups::Rows { .. } if dice.chance(15) => {
                dice.within(6..=if matches!(scale, Scale::Small) { 20 } else { 600 })
            }
            _ => dice.within(1..=4),
        };
        let (adds_d, seed, multiprocessors) =
            (dice.chance(40), dice.seed(), dice.pick(&[4, 4, 5, 8, 24]));
        let emulator = EmulatorOptions::default().seed(seed).multiprocessors(multiprocessors);
        Self {
            kernel,
            groups,
            count,
            size,
            has_indices,
            adds_d,
            suits_kernel,
            split,
            seed,
            emulator,
        }
    }

    /// Runs the problem, and checks all of D's memory.
    pub fn check(&self, stream: &Stream) -> Result<Outcome> {
        let it = self.kernel.description();
        let kernel = match (it.inputs[0], it.output) {
            (F16, F16) => self.check_as::<f16, f16>(stream),
            (F16, _) => self.check_as::<f16, f32>(stream),
            (Bf16, Bf16) => self.check_as::<bf16, bf16>(stream),
            (Bf16, _) => self.check_as::<bf16, f32>(stream),
            _ => self.check_as::<f32, f32>(stream),
        };
        Ok(Outcome::Computed(kernel?.description()))
    }
}
