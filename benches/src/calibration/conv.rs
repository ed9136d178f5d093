//! Convolutions, as the files of timings have them.

use anyhow::Result;
use falchion::ConvPlan;
use falchion_profiler::Profiler;
use falchion_profiler::conv::Problem;

/// What a timing says before its microseconds.
pub(super) fn label(plan: &ConvPlan) -> String {
    let folded = if plan.is_folded() { "_folded" } else { "" };
    format!("{}{folded}/{:?}", plan.kernel().unwrap_or_default(), plan.split())
}

/// The plans that the handle weighs by their cost, from the best on.
pub(super) fn candidates(problem: &Problem, profiler: &Profiler) -> Result<Vec<ConvPlan>> {
    // SAFETY: it is only planned.
    let mut plans = unsafe { problem.raw_call(profiler.handle(), [0; 3]) }?.rank()?;
    plans.retain(|plan| plan.cost().0 > 0.0);
    Ok(plans)
}

#[cfg(feature = "cuda")]
pub use self::gpu::measure;

#[cfg(feature = "cuda")]
mod gpu {
    use std::fmt::Write;
    use std::thread;
    use std::time::{Duration, Instant};

    use falchion::conv::Pass::{DataGradient, Forward, WeightGradient};
    use falchion::numbers::ElementType::Bf16;
    use falchion::{Buffer, bf16};
    use falchion_profiler::conv::Axis;
    use falchion_profiler::internal::{Graph, median};
    use falchion_reference::fill;
    use fastrand::Rng;

    use super::*;

    const ROWS: usize = 900;
    /// The operations of a problem lie between these powers of two.
    const OPERATIONS: [f64; 2] = [27.0, 38.0];
    /// Plans that are expected to take so many times as long as the best are not timed.
    const HOPELESS: f64 = 2.5;
    const MOST_CANDIDATES: usize = 24;
    const MOST_OF_KERNEL: usize = 4;
    /// Timed calls take turns on so many bytes of inputs, which L2 cannot hold. Each buffer has the next number.
    const ROTATED_BYTES: usize = 120 << 20;
    const BYTES: usize = 768 << 20;
    const REPLAYS: usize = 3;
    const THREADS: usize = 16;

    fn draw(random: &mut Rng) -> Problem {
        let mut pick = |choices: &[usize]| choices[random.usize(..choices.len())];
        let widths = [
            32, 48, 64, 64, 96, 128, 128, 160, 192, 256, 256, 320, 384, 512, 512, 640, 768, 1024,
            1280, 2048,
        ];
        let (pass, c) =
            ([Forward, Forward, DataGradient, WeightGradient][pick(&[0, 1, 2, 3])], pick(&widths));
        let (other, rank) = (pick(&widths), pick(&[1, 2, 2, 2, 2, 2, 2, 3]));
        let (mut channels, mut taps) =
            ([c, pick(&[c, c, 2 * c, other]), 1], pick(&[1, 3, 3, 3, 3, 3, 3, 5]));
        let mut stride = if taps == 1 { 2 } else { pick(&[1, 1, 1, 2]) };
        let mut padding = taps / 2;
        match pick(&[0, 1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4]) {
            0 => {
                (channels, taps, stride, padding) =
                    ([3, pick(&[32, 64, 96]), 1], pick(&[3, 5, 7]), 2, 2)
            }
            1 => (channels[0], taps, padding) = (pick(&[3, 4]), pick(&[2, 4, 8, 14, 16]), 0),
            2 => channels = [c, c, c / pick(&[1, 1, 4, 8, 16])],
            3 => channels[1] = pick(&[3, 4, 8, 16]),
            _ => {}
        }
        stride = if padding == 0 && taps > 1 { taps } else { stride };
        let side = stride * pick(&[7, 8, 12, 14, 16, 20, 28, 32, 40, 56, 64, 96, 128]);
        let input = if rank == 1 { side * side } else { side };
        let mut axes = vec![Axis { input, taps, stride, padding: [padding; 2], dilation: 1 }; rank];
        if rank == 3 {
            axes[0] = Axis {
                input: pick(&[3, 4, 8]),
                taps: taps.min(3),
                stride: 1,
                padding: [0; 2],
                dilation: 1,
            };
        }
        let mut problem = Problem::new(pass, Bf16, 1, channels, axes);
        let operations =
            (OPERATIONS[0] + random.f64().sqrt() * (OPERATIONS[1] - OPERATIONS[0])).exp2();
        problem.images = ((operations / problem.operations()) as usize).clamp(1, 256);
        problem
    }

    /// Times the problems of this `seed` that start within `duration`, and returns the file of their timings.
    pub fn measure(profiler: &Profiler, seed: u64, duration: Duration) -> Result<String> {
        let (stream, random, mut rows) = (profiler.stream(), &mut Rng::with_seed(seed), Vec::new());
        while rows.len() < ROWS {
            let problem = draw(random);
            if problem.operations() > OPERATIONS[1].exp2()
                || problem.bytes().iter().any(|&it| it > BYTES / 3)
            {
                continue;
            }
            let (mut plans, mut names) = (candidates(&problem, profiler)?, Vec::new());
            let cost = |plan: &ConvPlan| plan.cost().0;
            let best = cost(&plans[0]);
            plans.retain(|plan| {
                names.push(plan.kernel());
                let is_early =
                    names.iter().filter(|&&it| it == plan.kernel()).count() <= MOST_OF_KERNEL;
                is_early && cost(plan) <= HOPELESS * best && plan.workspace_bytes() <= BYTES
            });
            plans.truncate(MOST_CANDIDATES);
            rows.extend((!plans.is_empty()).then_some((problem, plans)));
        }

        let inputs = Buffer::from_slice(stream, &fill::normal::<bf16>(BYTES / 2, seed))?;
        let (result, mut workspace) =
            (Buffer::<u8>::zeros(stream, BYTES)?, Buffer::zeros(stream, BYTES)?);
        let (first, result) =
            (inputs.as_slice().address() as usize, result.as_slice().address() as usize);
        let call = |problem: &Problem, offset: usize| {
            let second = first + offset + problem.bytes()[0].next_multiple_of(256);
            // SAFETY: the buffers outlive each run, and the problem fits them with its copies.
            unsafe { problem.raw_call(profiler.handle(), [first + offset, second, result]) }
        };
        thread::scope(|scope| {
            let load = |part: &[(Problem, Vec<ConvPlan>)]| {
                part.iter().try_for_each(|(problem, plans)| {
                    plans.iter().try_for_each(|it| anyhow::Ok(call(problem, 0)?.load(it)?))
                })
            };
            let threads = Vec::from_iter(
                rows.chunks(ROWS / THREADS).map(|part| scope.spawn(move || load(part))),
            );
            threads.into_iter().try_for_each(|it| it.join().expect("a thread has not panicked"))
        })?;

        let mut file =
            "pass,type,n,c,k,input,filter,stride,pad,dilation,groups,timings\n".to_owned();
        let start = Instant::now();
        for (problem, plans) in rows.iter().take_while(|_| start.elapsed() < duration) {
            let bytes: usize = problem.bytes()[..2].iter().map(|it| it.next_multiple_of(256)).sum();
            let (count, mut timings) =
                (ROTATED_BYTES.div_ceil(bytes).min(BYTES / bytes).min(64), Vec::new());
            for plan in plans {
                let run = |at: usize| {
                    anyhow::Ok(
                        call(problem, at % count * bytes)?
                            .workspace(workspace.as_mut_slice())
                            .run_planned(plan, stream)?,
                    )
                };
                let graph = Graph::capture(stream, count.max(2), run)?;
                // SAFETY: the buffers outlive the replays, each of which is waited for.
                let seconds = (0..REPLAYS)
                    .map(|_| unsafe { graph.time(stream) })
                    .collect::<Result<Vec<_>, _>>()?;
                timings.push(format!("{}/{:.2}", label(plan), 1e6 * median(seconds)));
            }
            writeln!(file, "{problem},{}", timings.join(" "))?;
        }
        Ok(file)
    }
}
