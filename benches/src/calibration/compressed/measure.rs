//! Drawing such products, and timing the kernels that could be chosen for them.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use falchion::numbers::e4m3;
use falchion::{Buffer, bf16};
use falchion_profiler::Profiler;
use falchion_profiler::compressed::Weights;
use falchion_profiler::internal::{Graph, median};
use falchion_reference::fill;
use fastrand::Rng;

use super::Row;
use crate::calibration::timings::label;

/// The formats that take turns. Their number shares no factor with that of the rows among which one is held out.
const FORMATS: [&str; 17] = [
    "int4_g128",
    "e4m3_block",
    "sparse_bf16",
    "q4_0",
    "int8_channel",
    "e4m3_block",
    "nvfp4",
    "int4_g128_zeros",
    "sparse_e4m3",
    "q4_k",
    "e4m3_block",
    "q8_0",
    "int4_g128",
    "sparse_s8",
    "e4m3_channel",
    "q6_k",
    "mxfp4",
];
/// What a row may ask beside its product, by how often it does. `sm_80` has only the kernels that Ampere runs.
const OPTIONS: [&str; 12] = [
    "none", "none", "none", "none", "none", "none", "none", "gated", "gated", "sm_80", "f32",
    "fp8_sums",
];

const ROWS: usize = 1500;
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
    /// Half have up to 64 rows. Sides are spread evenly on a logarithmic scale.
    fn draw(weights: Weights, random: &mut Rng) -> Result<Self> {
        let rows = if random.bool() { [1.0, 64.0] } else { [64.0, 6000.0] };
        let mut side = |[least, most]: [f64; 2], unit: usize| {
            ((least * (most / least).powf(random.f64())) as usize).next_multiple_of(unit)
        };
        let size = [side(rows, 1), side([900.0, 30_000.0], 128), side([700.0, 16_000.0], 256)];
        Self::new(weights, size, OPTIONS[random.usize(..OPTIONS.len())])
    }

    fn weight_bytes(&self) -> usize {
        let [_, n, k] = self.problem.size;
        self.layout.map_or(n * k, |layout| layout.bytes()).next_multiple_of(256)
    }
}

/// Times the problems of this `seed` that start within `duration`, and returns the file of their timings.
///
/// A weight is random floats read as its codes, since only the time counts.
pub fn measure(profiler: &Profiler, seed: u64, duration: Duration) -> Result<String> {
    let (stream, random, mut rows) = (profiler.stream(), &mut Rng::with_seed(seed), Vec::new());
    for format in FORMATS.into_iter().cycle().take(ROWS) {
        let row = Row::draw(format.parse()?, random)?;
        // A row that no kernel takes, such as a gate of integers, is passed over.
        let mut candidates = row.candidates(profiler).unwrap_or_default();
        candidates.sort_by(|first, second| first.1.cost().total_cmp(&second.1.cost()));
        let Some(best) = candidates.first().map(|it| it.1.cost()) else { continue };
        candidates.retain(|it| it.1.cost() <= HOPELESS * best);
        candidates.truncate(MOST_CANDIDATES);
        if row.problem.operations() <= MOST_OPERATIONS && 2 * row.weight_bytes() <= X_START {
            rows.push((row, candidates));
        }
    }

    let halves = Buffer::from_slice(stream, &fill::normal::<bf16>(INPUT_BYTES / 2, seed))?;
    let bytes = Buffer::from_slice(stream, &fill::normal::<e4m3>(INPUT_BYTES, seed))?;
    let (d, scales) = (
        Buffer::<u8>::zeros(stream, RESULT_BYTES)?,
        Buffer::from_slice(stream, &vec![1f32; 1 << 20])?,
    );
    let call = |row: &Row, copy: usize| {
        let is_narrow = row.problem.input.bits() == 8;
        let start =
            (if is_narrow { bytes.as_slice().address() } else { halves.as_slice().address() })
                as usize;
        let [d, scales] =
            [d.as_slice().address(), scales.as_slice().address()].map(|it| it as usize);
        // SAFETY: the buffers outlive each run, and the largest row that is drawn fits them with its copies.
        unsafe { row.call([start + X_START, start + copy * row.weight_bytes(), d, scales]) }
    };
    let mut modules = Vec::new();
    for (row, candidates) in &rows {
        let problem = call(row, 0)?.checked_raw()?;
        modules.extend(candidates.iter().map(|(kernel, plan)| kernel.module_for(&problem, plan)));
    }
    profiler.device().load(modules)?;

    let (mut file, start) = ("weights,m,n,k,option,timings\n".to_owned(), Instant::now());
    for (row, candidates) in rows.iter().take_while(|_| start.elapsed() < duration) {
        let (count, mut timings) = (ROTATED_BYTES.div_ceil(row.weight_bytes()).max(2), Vec::new());
        for (kernel, plan) in candidates {
            let run = |copy| {
                anyhow::Ok(kernel.run(call(row, copy)?.split(plan.split()), stream).map(drop)?)
            };
            let graph = Graph::capture(stream, count, run)?;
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
