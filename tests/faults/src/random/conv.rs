//! Random convolutions.

use anyhow::Result;
use falchion::conv::{ConvKernel, Pass};
use falchion::gemm::{Features, OutputKind};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::ElementType::{self, S32};
use falchion::runtime::EmulatorOptions;
use falchion::{Activation, Arch, Error};
use falchion_profiler::Profiler;
use falchion_profiler::conv::{Axis, Problem, Trial};

use super::dice::Dice;
use super::{Outcome, Scale};
use crate::families::splits;

/// A random problem for one of the kernels for [convolutions](falchion::kernels::conv).
#[derive(Clone, Debug)]
pub struct ConvDraw {
    problem: Problem,
    /// The kernel, unless the library chooses. It also does if that one cannot take the problem.
    kernel: Option<&'static str>,
    seed: u64,
    /// The emulator to run it on, if there is no GPU.
    pub emulator: EmulatorOptions,
}

impl ConvDraw {
    /// Number `index` of the sequence that `seed` gives, for this `kernel`.
    pub fn on(kernel: &'static dyn ConvKernel, scale: Scale, seed: u64, index: u64) -> Self {
        let (it, dice) = (kernel.description(), &mut Dice::new(seed, index));
        let ([a, b, output], is_named) = (kernel.types(), dice.chance(80));
        let takes_any = it.is_none_or(|it| !it.supports.contains(Features::SCATTER)) || !is_named;
        let pass = match it.and_then(|it| it.layouts) {
            Some([ColumnMajor, _]) => Pass::WeightGradient,
            Some([_, RowMajor]) => Pass::DataGradient,
            Some(_) => dice.pick(&[Pass::Forward, Pass::Forward, Pass::DataGradient]),
            None => dice.pick(&[Pass::Forward, Pass::DataGradient, Pass::WeightGradient]),
        };
        let is_turned = it.is_some_and(|it| it.layouts == Some([RowMajor; 2]));
        let slides = it.is_some_and(|it| it.kind.has_wgmma() && it.tile.k * a.bits() > 1024);
        let channels = if it.is_some() {
            let [c, k, groups] = channels(a, is_turned, dice);
            let is_whole = pass == Pass::WeightGradient && !takes_any;
            [if is_whole { c.next_multiple_of(64 * groups) } else { c }, k, groups]
        } else if kernel.arch() == Arch::Sm80 {
            few_channels(dice)
        } else {
            [dice.pick(&[1, 5, 32, 70, 96]); 3]
        };
        let most = if matches!(scale, Scale::Small) { 4e6 } else { dice.pick(&[1e7, 1e7, 3e8]) };
        // The 8-bit floats have no kernel past the limits of TMA.
        let goes_far = !a.is_fp8() && (!is_named || it.is_none_or(|it| !it.kind.has_wgmma()));
        let mut problem = Problem::new(pass, a, 1, channels, Vec::new());
        problem.axes = (0..dice.pick(&[1, 2, 2, 2, 3]))
            .map(|_| axis(takes_any && !slides || pass != Pass::DataGradient, goes_far, dice))
            .collect();
        // Some kernels have a way of their own for dense taps along the last axes.
        let (dense, taps) = match it {
            Some(_) => (usize::from(slides), 3),
            None => (dice.pick(&[0, 2]), dice.pick(&[3, 5, 7])),
        };
        for axis in problem.axes.iter_mut().rev().take(dense) {
            let input = usize::saturating_sub(taps, axis.padding.iter().sum()).max(1);
            *axis = Axis { input, taps, stride: 1, dilation: 1, ..*axis };
        }
        grow(&mut problem, most, dice);

        problem.types = if pass == Pass::WeightGradient { [b, a, output] } else { [a, b, output] };
        problem.is_irregular = takes_any && !is_turned && dice.chance(50);
        if dice.chance(40) {
            let any = [1.0, 1.0, -2.0, 0.0, if output == S32 { 3.0 } else { 0.25 }];
            (problem.scalars, problem.has_c) =
                ([dice.pick(&any), dice.pick(&any)], dice.chance(60));
        }
        if pass != Pass::WeightGradient && it.is_none_or(|it| it.output_kind == OutputKind::Layer) {
            (problem.has_bias, problem.has_scales) = (dice.chance(70), dice.chance(25));
            problem.activation = dice.pick(&[
                Activation::Identity,
                Activation::Relu,
                Activation::Silu,
                Activation::Gelu,
            ]);
            problem.range = dice.maybe(15, |_| [-1.5, 6.0]);
        }
        let slices = dice.within(2..=4) as u32;
        let ways = it.map_or(vec![falchion::Split::Parallel(slices)], |it| splits(it, slices));
        problem.split = dice.maybe(if is_named { 40 } else { 0 }, |dice| dice.pick(&ways));
        let (seed, multiprocessors) = (dice.seed(), dice.pick(&[4, 4, 5, 8, 24]));
        let emulator = EmulatorOptions::default().seed(seed).multiprocessors(multiprocessors);
        Self { problem, kernel: is_named.then(|| kernel.name()), seed, emulator }
    }

    /// Runs the problem, and checks all of the result's memory.
    pub fn check(&self, profiler: &Profiler) -> Result<Outcome> {
        let ranked = |problem, kernel| -> Result<_, falchion_profiler::Error> {
            let mut trial = Trial::new(profiler, problem, self.seed)?;
            Ok((trial.plans(kernel)?, trial))
        };
        // No other kernel need have the split that was drawn for this one.
        let is_refusal = |error: &Error| match (error, self.kernel) {
            (Error::Unsupported(_), Some(name)) => {
                name.ends_with("halo") || self.problem.split.is_some()
            }
            _ => matches!(error, Error::Unsuited { .. }),
        };
        let (plans, mut trial) = match ranked(self.problem.clone(), self.kernel) {
            Err(falchion_profiler::Error::Gemm(error)) if is_refusal(&error) => {
                let mut problem = self.problem.clone();
                problem.split = None;
                ranked(problem, None)?
            }
            outcome => outcome?,
        };
        // The plans of one kernel differ in their splits, and in whether they fold the taps.
        let plan = plans[self.kernel.map_or(0, |_| self.seed as usize % plans.len())];
        trial.verify(&plan)?;
        Ok(plan.kernel().map_or(Outcome::Empty, Outcome::Convolved))
    }
}

/// The channels of x and of y, and their groups. A filter that `is_turned` is read in place.
fn channels(element: ElementType, is_turned: bool, dice: &mut Dice) -> [usize; 3] {
    let (line, groups) = (128 / element.unit_bytes(), dice.pick(&[1, 1, 1, 1, 2, 3]));
    let each = |dice: &mut Dice| match dice.within(0..=5) {
        _ if is_turned && groups > 1 => line,
        _ if is_turned => 8 * dice.within(1..=20),
        0 => dice.within(1..=4),
        1 => dice.within(1..=2 * line),
        2 => 8 * dice.within(1..=36) / groups,
        3 => line / 8 * dice.within(1..=3),
        _ => line * dice.within(1..=2),
    };
    [each(dice) * groups, each(dice) * groups, groups]
}

/// The same for the halo kernel: a stem, few outputs, narrow groups, or groups of whole chunks.
fn few_channels(dice: &mut Dice) -> [usize; 3] {
    let (groups, narrow) = (dice.within(2..=11), dice.pick(&[1, 1, 2, 4]));
    match dice.within(0..=3) {
        0 => [dice.within(1..=4), dice.pick(&[5, 16, 24, 64, 100]), 1],
        1 => [dice.pick(&[6, 16, 40, 128]), dice.pick(&[1, 3, 8, 32]), 1],
        2 => [narrow, narrow, 1].map(|it| it * groups * (1 + groups % 4)),
        _ => [dice.pick(&[8, 8, 16, 24]) * groups, dice.pick(&[8, 16, 32]) * groups, groups],
    }
}

/// An axis with one window, which `may_stride`. One that `goes_far` may pass the limits of TMA.
fn axis(may_stride: bool, goes_far: bool, dice: &mut Dice) -> Axis {
    let (taps, dilation) =
        (dice.pick(&[1, 1, 2, 3, 3, 3, 4, 5, 7]), dice.pick(&[1, 1, 1, 1, 2, 2]));
    let stride = if may_stride { dice.pick(&[1, 1, 1, 2, 2, 3, taps]) } else { 1 };
    let mut padding = dice.pick(&[[0; 2], [taps / 2 * dilation; 2]]);
    if dice.chance(25) {
        padding = [dice.within(0..=3), dice.within(0..=3)];
    }
    let mut axis = Axis { input: 0, taps, stride, padding, dilation };
    match dice.within(if goes_far { 0..=30 } else { 4..=4 }) {
        0 if may_stride => axis.stride = dice.within(9..=16),
        1 if may_stride => {
            (axis.taps, axis.stride, axis.dilation, axis.padding) = (16, 16, 1, [0; 2])
        }
        2 => axis.padding[dice.within(0..=1)] = 17,
        3 => (axis.taps, axis.dilation) = (2, dice.within(3..=40)),
        _ => {}
    }
    axis.input =
        ((axis.taps - 1) * axis.dilation + 1).saturating_sub(axis.padding.iter().sum()).max(1);
    axis
}

/// Adds images and pixels, while that keeps it below a number of operations and elements that is at most about `most`.
fn grow(problem: &mut Problem, most: f64, dice: &mut Dice) {
    let most = most / dice.pick(&[1.0, 1.0, 1.0, 10.0]);
    let work = |it: &Problem| it.operations() + 10.0 * it.bytes().iter().sum::<usize>() as f64;
    for _ in 0..40 {
        let (mut larger, which) = (problem.clone(), dice.within(0..=2 * problem.axes.len()));
        let side =
            larger.axes.get_mut(which / 2).map_or(&mut larger.images, |axis| &mut axis.input);
        *side += dice.within(1..=*side);
        if work(&larger) <= most {
            *problem = larger;
        }
    }
    if dice.chance(2) {
        problem.images = 0;
    }
}
