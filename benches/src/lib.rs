//! What the benchmarks share. `docs/performance.md` gives their method and their results.

pub mod calibration;

#[cfg(feature = "cuda")]
use {
    falchion::Stream,
    falchion_profiler::Error,
    falchion_profiler::internal::{Graph, median},
    std::borrow::Borrow,
    std::time::{Duration, Instant},
};

/// Whether the command line has no filter, or one that `name` holds.
pub fn is_selected(name: &str) -> bool {
    let mut arguments = std::env::args().skip(1);
    arguments
        .find(|argument| !argument.starts_with('-'))
        .is_none_or(|filter| name.contains(&filter))
}

/// The median seconds of a call in each graph, as they take turns for `duration`.
///
/// # Safety
/// All the memory that the graphs use must still be there.
#[cfg(feature = "cuda")]
pub unsafe fn take_turns(
    graphs: &[impl Borrow<Graph>],
    duration: Duration,
    stream: &Stream,
) -> Result<Vec<f64>, Error> {
    let (start, mut samples) = (Instant::now(), vec![Vec::new(); graphs.len()]);
    while start.elapsed() < duration {
        for (graph, samples) in graphs.iter().zip(&mut samples) {
            // SAFETY: the caller vouches for the memory.
            samples.push(unsafe { graph.borrow().time(stream) }?);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}
