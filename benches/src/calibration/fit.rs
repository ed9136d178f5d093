//! Fitting the model to timings, by Levenberg and Marquardt's method.
//!
//! An error is the logarithm of the expected time over the measured one. Only the order of one problem's samples
//! decides a choice, so an error counts mostly by how far it lies from its problem's mean, and counts more the
//! nearer its sample is to being the fastest or the chosen one.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use falchion::gemm::internal::cost::Correction;

use super::least_squares::NormalEquations;
use super::model::{Model, Problem, Sample, Scope};

const ROUNDS: usize = 24;
/// Before these rounds, each entry tries so many more blocks on an SM.
const RESIDENCY_ROUNDS: [usize; 2] = [6, 14];
const MORE_RESIDENT: [i32; 6] = [0, 1, -1, 2, -2, 3];

/// A sample's weight falls by e where it is slower than the best by this share, down to the least weight.
const REACH: f64 = 0.12;
const LEAST_WEIGHT: f64 = 0.03;
/// Errors beyond this count by their size, and not by its square.
const LARGE_ERROR: f64 = 0.03;
/// The weight of a problem's mean error, beside those of its samples' distances from it.
const MEAN_WEIGHT: f64 = 0.05;

/// The cost of the square of an unknown: for a constant, and for the three parts of a correction.
const CONSTANT_PRIOR: f64 = 0.002;
const CORRECTION_PRIORS: [f64; 3] = [1.0, 0.1, 0.05];
/// The nanoseconds in one unit of a correction's last part.
const CORRECTION_UNIT: f64 = 1000.0;

/// The step over which derivatives are taken.
const DELTA: f64 = 1e-3;

/// The threads of a fit. The number is fixed, so that sums have the same order on every machine.
const PARTS: usize = 16;

/// A problem with the weights of its samples.
type Weighted<'a> = (&'a Problem, Vec<f64>);

/// The model that best predicts those `problems` that are not held out.
pub fn fit(scope: Scope, problems: &[Problem]) -> Model {
    let problems = Vec::from_iter(problems.iter().filter(|it| !it.is_held_out).cloned());
    let mut space = Space::new(Model::guess(scope, &problems));
    let (mut unknowns, mut damping) = (vec![0.0; space.len()], 10.0);
    for round in 0..ROUNDS {
        if RESIDENCY_ROUNDS.contains(&round) {
            for (entry, more) in residencies(space.model(&unknowns), &problems) {
                space.guess.corrections.entry(entry).and_modify(|it| it.more_resident = more);
            }
            damping = 1.0;
        }
        let model = space.model(&unknowns);
        let weighted = Vec::from_iter(problems.iter().map(|it| (it, weights(&model, it))));
        let objective = |unknowns: &[f64]| {
            let model = space.model(unknowns);
            let errors = in_parts(&weighted, |part| -> f64 {
                part.iter().map(|(it, weights)| squares(&errors(&model, it), weights)).sum()
            });
            let priors =
                unknowns.iter().enumerate().map(|(at, value)| space.prior(at) * value * value);
            errors.into_iter().chain(priors).sum::<f64>()
        };
        let (mut equations, before) = (space.priors(&unknowns), objective(&unknowns));
        for part in in_parts(&weighted, |part| space.linearize(&unknowns, part)) {
            equations.join(&part);
        }
        while damping < 1e6 {
            let moved = Vec::from_iter(
                unknowns.iter().zip(equations.solve(damping)).map(|(x, step)| x + step),
            );
            if objective(&moved) < before {
                (unknowns, damping) = (moved, damping / 4.0);
                break;
            }
            damping *= 4.0;
        }
    }
    space.model(&unknowns)
}

fn in_parts<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(PARTS).max(1));
        let threads = Vec::from_iter(parts.map(|part| scope.spawn(|| work(part))));
        threads.into_iter().map(|it| it.join().expect("a part has not panicked")).collect()
    })
}

/// For each entry whose registers may bound its blocks on an SM, the number beyond the declared one that fits best.
fn residencies(mut model: Model, problems: &[Problem]) -> Vec<(&'static str, i32)> {
    let mut timed_on = BTreeMap::<_, Vec<_>>::new();
    for problem in problems {
        let kernels =
            problem.samples.iter().map(|it| it.demand.kernel).filter(|it| !it.kind.has_wgmma());
        for entry in BTreeSet::from_iter(kernels.map(|kernel| kernel.entry)) {
            timed_on.entry(entry).or_default().push((problem, weights(&model, problem)));
        }
    }
    let mut cost = |entry, more, problems: &[Weighted<'_>]| -> f64 {
        model.corrections.entry(entry).and_modify(|it| it.more_resident = more);
        problems.iter().map(|(problem, weights)| squares(&errors(&model, problem), weights)).sum()
    };
    let best = |(entry, problems): (_, Vec<_>)| {
        let costs = MORE_RESIDENT.map(|more| (cost(entry, more, &problems), more));
        let (_, more) = costs.into_iter().min_by(|first, second| first.0.total_cmp(&second.0))?;
        cost(entry, more, &[]);
        Some((entry, more))
    };
    timed_on.into_iter().filter_map(best).collect()
}

fn errors(model: &Model, problem: &Problem) -> Vec<f64> {
    let error = |it: &Sample| (model.nanoseconds(it, problem.card) / it.nanoseconds).ln();
    problem.samples.iter().map(error).collect()
}

fn mean(errors: &[f64], weights: &[f64]) -> f64 {
    errors.iter().zip(weights).map(|(error, weight)| error * weight).sum::<f64>()
        / weights.iter().sum::<f64>()
}

fn squares(errors: &[f64], weights: &[f64]) -> f64 {
    let mean = mean(errors, weights);
    let square = |(error, weight): (&f64, &f64)| {
        weight * ((error - mean).powi(2) + MEAN_WEIGHT * mean * mean)
    };
    errors.iter().zip(weights).map(square).sum()
}

/// How much each sample of `problem` counts in the next round.
fn weights(model: &Model, problem: &Problem) -> Vec<f64> {
    let (best, chosen) = (problem.best(), model.nanoseconds(model.choice(problem), problem.card));
    let nearness = Vec::from_iter(problem.samples.iter().map(|sample| {
        let slowness =
            (sample.nanoseconds / best).min(model.nanoseconds(sample, problem.card) / chosen);
        LEAST_WEIGHT + slowness.powf(-1.0 / REACH)
    }));
    let errors = errors(model, problem);
    let mean = mean(&errors, &nearness);
    let robust = |(near, error): (&f64, &f64)| near * (LARGE_ERROR / (error - mean).abs()).min(1.0);
    nearness.iter().zip(&errors).map(robust).collect()
}

/// The unknowns: the logarithm of each constant over its guess, and then three for each entry's correction.
struct Space {
    guess: Model,
    constants: usize,
    /// Each entry's first unknown.
    entries: BTreeMap<&'static str, usize>,
}

impl Space {
    fn new(mut guess: Model) -> Self {
        let constants = guess.constants().len();
        let entries = guess.corrections.keys().copied().zip((constants..).step_by(3)).collect();
        Self { guess, constants, entries }
    }

    fn len(&self) -> usize {
        self.constants + 3 * self.entries.len()
    }

    fn prior(&self, unknown: usize) -> f64 {
        unknown.checked_sub(self.constants).map_or(CONSTANT_PRIOR, |at| CORRECTION_PRIORS[at % 3])
    }

    fn model(&self, unknowns: &[f64]) -> Model {
        let mut model = self.guess.clone();
        model
            .constants()
            .into_iter()
            .zip(unknowns)
            .for_each(|(constant, unknown)| *constant *= unknown.exp());
        for (entry, &parts) in
            model.corrections.values_mut().zip(unknowns[self.constants..].as_chunks().0)
        {
            *entry = with_parts(*entry, parts);
        }
        model
    }

    fn priors(&self, unknowns: &[f64]) -> NormalEquations {
        let mut equations = NormalEquations::new(self.len());
        for (at, &unknown) in unknowns.iter().enumerate() {
            equations.add(self.prior(at), unknown, &[(at, 1.0)]);
        }
        equations
    }

    fn linearize(&self, unknowns: &[f64], problems: &[Weighted<'_>]) -> NormalEquations {
        let nudged = |unknown: usize| {
            let mut unknowns = unknowns.to_vec();
            unknowns[unknown] += DELTA;
            self.model(&unknowns)
        };
        let (model, neighbours) =
            (self.model(unknowns), Vec::from_iter((0..self.constants).map(nudged)));
        let mut equations = NormalEquations::new(self.len());
        for (problem, weights) in problems {
            let (errors, total) = (errors(&model, problem), weights.iter().sum::<f64>());
            let mut mean_gradient = BTreeMap::new();
            for ((sample, &weight), &error) in problem.samples.iter().zip(weights).zip(&errors) {
                let first = self.entries[sample.demand.kernel.entry];
                let parts = [0, 1, 2].map(|part| unknowns[first + part]);
                let time =
                    |model: &Model, correction| model.corrected(sample, problem.card, correction);
                let (own, mut gradient) = (model.correction(sample), Vec::new());
                let shared = neighbours.iter().map(|neighbour| time(neighbour, own)).enumerate();
                let of_entry = (0..3).map(|part| {
                    let mut parts = parts;
                    parts[part] += DELTA;
                    (first + part, time(&model, with_parts(own, parts)))
                });
                let here = time(&model, own);
                for (unknown, there) in shared.chain(of_entry).filter(|&(_, there)| there != here) {
                    let derivative = (there / here - 1.0) / DELTA;
                    gradient.push((unknown, derivative));
                    *mean_gradient.entry(unknown).or_insert(0.0) += weight / total * derivative;
                }
                equations.add(weight, error, &gradient);
            }
            // The squares about a mean are the squares less that of the mean.
            let mean_gradient = Vec::from_iter(mean_gradient);
            equations.add((MEAN_WEIGHT - 1.0) * total, mean(&errors, weights), &mean_gradient);
        }
        equations
    }
}

fn with_parts(correction: Correction, [k_tile, tile, added]: [f64; 3]) -> Correction {
    Correction {
        k_tile_factor: k_tile.exp(),
        tile_factor: tile.exp(),
        nanoseconds: CORRECTION_UNIT * added,
        ..correction
    }
}
