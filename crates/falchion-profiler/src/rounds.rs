//! Repeating rounds, each of which gives the seconds of one call of every contestant.

use std::time::{Duration, Instant};

use crate::error::Result;

/// The rounds that start within `duration`, and at least one.
pub fn repeat_for(
    duration: Duration,
    mut round: impl FnMut() -> Result<Vec<f64>>,
) -> Result<Vec<Vec<f64>>> {
    let (start, mut rounds) = (Instant::now(), vec![round()?]);
    while start.elapsed() < duration && !rounds[0].is_empty() {
        rounds.push(round()?);
    }
    Ok(rounds)
}

/// Rounds until each contestant has had this many timed `calls`, which took `duration` in all, and at
/// least one.
pub fn rounds_until(
    calls: usize,
    duration: Duration,
    calls_in_round: usize,
    mut round: impl FnMut() -> Result<Vec<f64>>,
) -> Result<Vec<Vec<f64>>> {
    let (mut rounds, mut seconds) = (Vec::new(), 0.0);
    loop {
        let times = round()?;
        seconds += times.iter().copied().fold(f64::INFINITY, f64::min) * calls_in_round as f64;
        rounds.push(times);
        if rounds.len() * calls_in_round >= calls && seconds >= duration.as_secs_f64() {
            return Ok(rounds);
        }
    }
}

/// Each contestant's median.
pub fn medians(rounds: Vec<Vec<f64>>) -> Vec<f64> {
    (0..rounds[0].len()).map(|index| median(rounds.iter().map(|round| round[index]))).collect()
}

/// The middle of some samples, of which there is at least one.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_go_on_until_even_the_fastest_has_had_its_calls_and_its_time() {
        let count = |calls, seconds, times: &[f64]| {
            let duration = Duration::from_secs(seconds);
            rounds_until(calls, duration, 8, || Ok(times.to_vec())).unwrap().len()
        };
        let limits = [(0, 0), (17, 0), (17, 10)];
        assert_eq!(limits.map(|(calls, seconds)| count(calls, seconds, &[4.0, 0.25])), [1, 3, 5]);
        assert_eq!(count(0, 10, &[]), 1);
    }
}
