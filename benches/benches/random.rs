//! Falchion beside cuBLASLt on random problems, and its choice of kernel beside the best one.
//!
//! The seed is new each time, unless `FALCHION_SEED` gives one.

use std::env;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};
use falchion::gemm::OutputKind;
use falchion::numbers::ElementType;
use falchion_profiler::{Contestant, Options, Problem, Profiler};
use fastrand::Rng;

const PROBLEMS: usize = 100;
/// This many have an n and a k that are multiples of 8. The others have any.
const ALIGNED: usize = 70;

/// How long cuBLASLt's choices take turns to find the best, and how long all then do.
const TRIAL: Duration = Duration::from_millis(250);
const CONTEST: Duration = Duration::from_millis(400);

/// Kernels whose expected time is more than this many times the chosen one's are not tried.
const HOPELESS: f64 = 2.0;

/// The seconds of a call.
struct Outcome {
    peer: f64,
    chosen: f64,
    best: f64,
}

fn main() -> Result<()> {
    if !falchion_benches::is_selected("random") {
        return Ok(());
    }
    let seed = match env::var("FALCHION_SEED") {
        Ok(seed) => seed.parse().context("FALCHION_SEED must be a whole number")?,
        Err(_) => fastrand::u32(..),
    };
    let (profiler, mut random) = (Profiler::cuda(0)?, Rng::with_seed(seed.into()));
    let (card, peer) = (profiler.device().name(), profiler.cublas_version()?);
    println!("Seed {seed}, on {card} with cuBLASLt {peer}.\n");
    println!("| Problem | cuBLASLt µs | Falchion µs | Ratio | Chosen | Best | Its µs |");
    println!("|---|--:|--:|--:|---|---|--:|");
    let outcomes = (0..PROBLEMS).map(|number| measure(&profiler, draw(&mut random, number)));
    let outcomes: Vec<Outcome> = outcomes.collect::<Result<_>>()?;

    println!();
    let (aligned, others) = outcomes.split_at(ALIGNED);
    for (name, outcomes) in [("Multiples of 8", aligned), ("Others", others), ("All", &outcomes)] {
        let mean =
            |of: fn(&Outcome) -> f64| outcomes.iter().map(of).sum::<f64>() / outcomes.len() as f64;
        let ratio = mean(|it| (it.peer / it.chosen).ln()).exp();
        let loss = 100.0 * mean(|it| it.chosen / it.best - 1.0);
        println!(
            "{name}: {ratio:.3} of cuBLASLt's speed. The choice takes {loss:.1}% longer than the best."
        );
    }
    Ok(())
}

fn draw(random: &mut Rng, number: usize) -> Problem {
    let mut log_uniform = |range: RangeInclusive<f64>, unit: usize| {
        let value = range.start() * (range.end() / range.start()).powf(random.f64());
        (value / unit as f64).round() as usize * unit
    };
    let m = log_uniform(1.0..=16_384.0, 1);
    let [n, k] =
        [(); 2].map(|()| log_uniform(64.0..=32_768.0, if number < ALIGNED { 8 } else { 1 }));
    Problem::new(ElementType::Bf16, [m, n, k])
}

/// Verifies and times all who take part, and prints the problem's row.
fn measure(profiler: &Profiler, problem: Problem) -> Result<Outcome> {
    let ranking = profiler.rank(&problem)?;
    let rivals = ranking[1..].iter().filter(|(kernel, plan)| {
        kernel.description().output_kind == OutputKind::LinearCombination
            && plan.cost() <= HOPELESS * ranking[0].1.cost()
    });
    let mut contest = profiler.contest(problem, Options::default())?;
    contest.enter_cublas(TRIAL)?;
    let mut names = vec![contest.enter(Contestant::default())?.name];
    for (kernel, plan) in rivals {
        names.push(contest.enter(Contestant::default().kernel(kernel).split(plan.split()))?.name);
    }
    let times = contest.time_for(CONTEST)?;
    let (peer, chosen) = (times[0], times[1]);
    let ours = names.iter().zip(&times[1..]);
    let (winner, &best) = ours.min_by(|x, y| x.1.total_cmp(y.1)).context("no kernel entered")?;

    let [peer_us, chosen_us, best_us] = [peer, chosen, best].map(|seconds| seconds * 1e6);
    let (ratio, choice) = (peer / chosen, names[0]);
    println!(
        "| {problem} | {peer_us:.1} | {chosen_us:.1} | {ratio:.3} | {choice} | {winner} | {best_us:.1} |"
    );
    Ok(Outcome { peer, chosen, best })
}
