//! Timing the kernels that could be chosen for such products.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use falchion::numbers::e4m3;
use falchion::{Buffer, bf16};
use falchion_profiler::Profiler;
use falchion_profiler::internal::{Graph, median};
use falchion_reference::fill;
use fastrand::Rng;

use super::Row;
use crate::calibration::Scope;
use crate::calibration::timings::label;

const ROWS: usize = 1500;
const GROUPED_ROWS: usize = 700;
const MOST_OPERATIONS: f64 = 6e11;
/// As for plain products, but the first fit has only guesses to rank by.
const HOPELESS: f64 = 2.2;
const MOST_CANDIDATES: usize = 20;

/// Timed calls take turns on so many bytes of weights, which L2 cannot hold.
const ROTATED_BYTES: usize = 150 << 20;
/// The memory for X and all copies of W, where X starts in that, and the memory for D.
const INPUT_BYTES: usize = 768 << 20;
const X_START: usize = 512 << 20;
const RESULT_BYTES: usize = 1 << 30;
const REPLAYS: usize = 3;

impl Row {
    /// The bytes of the weights of one call, and how many calls take turns, unless those do not fit the memory.
    fn copies(&self) -> Option<(usize, usize)> {
        let ([m, n, k], is_along_k) = (self.problem.size, self.option == "along_k");
        let (weights, results) =
            if is_along_k { (1, self.groups) } else { (self.groups.max(1), 1) };
        let (bytes, read) = (weights * self.weight_bytes(), weights.min(m) * self.weight_bytes());
        let (least, room) = (if self.groups > 0 { 1 } else { 2 }, X_START / bytes);
        let fits = least <= room
            && 2 * m * k <= INPUT_BYTES - X_START
            && results * m * n * self.problem.output.unit_bytes() <= RESULT_BYTES;
        fits.then(|| (bytes, ROTATED_BYTES.div_ceil(read).clamp(least, room)))
    }
}

/// Times the problems of this `seed` that start within `duration`, and returns the file of their timings.
///
/// A weight is random floats read as its codes, since only the time counts.
pub fn measure(profiler: &Profiler, scope: Scope, seed: u64, duration: Duration) -> Result<String> {
    let (stream, random, mut rows) = (profiler.stream(), &mut Rng::with_seed(seed), Vec::new());
    for number in 0..if scope == Scope::Grouped { GROUPED_ROWS } else { ROWS } {
        let row = Row::draw(scope, number, random)?;
        // A row that no kernel takes, such as a gate of integers, is passed over.
        let mut candidates = row.candidates(profiler).unwrap_or_default();
        candidates.sort_by(|first, second| first.1.cost().total_cmp(&second.1.cost()));
        let Some(best) = candidates.first().map(|it| it.1.cost()) else { continue };
        candidates.retain(|it| it.1.cost() <= HOPELESS * best);
        candidates.truncate(MOST_CANDIDATES);
        if let Some(copies) = row.copies().filter(|_| row.problem.operations() <= MOST_OPERATIONS) {
            let sizes = Buffer::from_slice(stream, &row.draw_sizes(random))?;
            rows.push((row, copies, sizes, candidates));
        }
    }

    let halves = Buffer::from_slice(stream, &fill::normal::<bf16>(INPUT_BYTES / 2, seed))?;
    let bytes = Buffer::from_slice(stream, &fill::normal::<e4m3>(INPUT_BYTES, seed))?;
    let (d, scales) = (
        Buffer::<u8>::zeros(stream, RESULT_BYTES)?,
        Buffer::from_slice(stream, &vec![1f32; 1 << 22])?,
    );
    let call = |row: &Row, offset: usize, sizes: &Buffer<u32>| {
        let is_narrow = row.problem.input.bits() == 8;
        let start =
            (if is_narrow { bytes.as_slice().address() } else { halves.as_slice().address() })
                as usize;
        let [d, scales, sizes] =
            [d.as_slice().address(), scales.as_slice().address(), sizes.as_slice().address()]
                .map(|it| it as usize);
        // SAFETY: the buffers outlive each run, and the row fits them with its copies.
        unsafe { row.call([start + X_START, start + offset, d, scales, sizes]) }
    };
    let mut modules = Vec::new();
    for (row, _, sizes, candidates) in &rows {
        let problem = call(row, 0, sizes)?.checked_raw()?;
        modules.extend(candidates.iter().map(|(kernel, plan)| kernel.module_for(&problem, plan)));
    }
    profiler.device().load(modules)?;

    let (mut file, start) = ("weights,m,n,k,option,timings\n".to_owned(), Instant::now());
    for (row, (bytes, count), sizes, candidates) in
        rows.iter().take_while(|_| start.elapsed() < duration)
    {
        let mut timings = Vec::new();
        for (kernel, plan) in candidates {
            let run = |at: usize| {
                anyhow::Ok(
                    kernel
                        .run(call(row, at % count * bytes, sizes)?.split(plan.split()), stream)
                        .map(drop)?,
                )
            };
            let graph = Graph::capture(stream, (*count).max(2), run)?;
            // SAFETY: the buffers outlive the replays, each of which is waited for.
            let seconds = (0..REPLAYS)
                .map(|_| unsafe { graph.time(stream) })
                .collect::<Result<Vec<_>, _>>()?;
            timings.push(format!("{}/{:.2}", label(kernel, plan), 1e6 * median(seconds)));
        }
        writeln!(file, "{row},{}", timings.join(" "))?;
    }
    Ok(file)
}
