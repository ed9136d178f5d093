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
    /// `None` if each of its choices is outside the bound.
    peer: Option<f64>,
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
        let logarithms =
            Vec::from_iter(outcomes.iter().filter_map(|it| Some((it.peer? / it.chosen).ln())));
        let losses = Vec::from_iter(outcomes.iter().map(|it| 100.0 * (it.chosen / it.best - 1.0)));
        let (ratio, count, loss) = (mean(&logarithms).exp(), logarithms.len(), mean(&losses));
        println!(
            "{name}: {ratio:.3} of cuBLASLt's speed, on {count} of {}. The choice takes {loss:.1}% longer \
             than the best.",
            outcomes.len()
        );
    }
    Ok(())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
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
    let mut names = vec![contest.enter(Contestant::default())?.name];
    for (kernel, plan) in rivals {
        names.push(contest.enter(Contestant::default().kernel(kernel).split(plan.split()))?.name);
    }
    contest.enter_cublas(TRIAL)?;
    let is_peer_right = contest.cublas_choice().is_some_and(|choice| choice.fault.is_none());
    let times = contest.time_for(CONTEST)?;
    let (peer, chosen) = (is_peer_right.then_some(times[names.len()]), times[0]);
    let ours = names.iter().zip(&times);
    let (winner, &best) = ours.min_by(|x, y| x.1.total_cmp(y.1)).context("no kernel entered")?;

    let [peer_us, ratio] = peer.map_or(["wrong".to_owned(), String::new()], |peer| {
        [format!("{:.1}", peer * 1e6), format!("{:.3}", peer / chosen)]
    });
    let (choice, chosen_us, best_us) = (names[0], chosen * 1e6, best * 1e6);
    println!(
        "| {problem} | {peer_us} | {chosen_us:.1} | {ratio} | {choice} | {winner} | {best_us:.1} |"
    );
    Ok(Outcome { peer, chosen, best })
}
