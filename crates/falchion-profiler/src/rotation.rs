//! Timing calls that take turns on copies of their inputs.

use falchion::Stream;

use crate::error::{Error, Result};
use crate::gpu::Graph;
use crate::profiler::Profiler;
use crate::rounds::median;

/// Timed calls take turns on so many bytes, which L2 cannot hold, in at most so many copies.
const ROTATED_BYTES: usize = 200_000_000;
const MOST_COPIES: usize = 256;
pub const REPLAYS: usize = 15;

impl Profiler {
    /// The copies of so many `bytes` that timed calls take turns on.
    pub(crate) fn rotated_copies(&self, bytes: usize) -> Result<usize> {
        match self.device().is_emulator() {
            true => Err(Error::Untimed),
            false => Ok(ROTATED_BYTES.div_ceil(bytes.max(1)).clamp(2, MOST_COPIES)),
        }
    }
}

impl Graph {
    /// The median seconds of one call, in a graph of `run` on each of so many `copies`.
    ///
    /// # Safety
    /// The memory that the calls use must be valid until this returns.
    pub(crate) unsafe fn median_seconds(
        stream: &Stream,
        copies: usize,
        mut run: impl FnMut(usize) -> Result<()>,
    ) -> Result<f64> {
        // The first run waits for the compiler.
        run(0)?;
        let graph = Self::capture(stream, copies, run)?;
        // SAFETY: the caller vouches for the memory, and each replay is waited for.
        Ok(median((0..REPLAYS).map(|_| unsafe { graph.time(stream) }).collect::<Result<Vec<_>>>()?))
    }
}
