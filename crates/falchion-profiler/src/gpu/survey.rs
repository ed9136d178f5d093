//! Timing many kernels on many problems, in about a millisecond each. Nothing is verified.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::c_void;

use cudarc::driver::result::memcpy_dtod_async;
use falchion::numbers::ElementType;
use falchion::{Buffer, Stream};

use super::Graph;
use crate::contestant::Contestant;
use crate::error::{Error, Result};
use crate::fill;
use crate::problem::Problem;
use crate::profiler::Profiler;
use crate::sets::ALIGNMENT;
use crate::spacer;
use crate::vectors::Vectors;

/// The memory for the inputs of each type, for all results, and for the workspace.
const POOL_BYTES: usize = 2 << 30;
/// So much is written before each round. It drives the last round's inputs out of L2, and gives the host a start.
const EVICTED_BYTES: usize = 400 << 20;
/// The random values that repeat through a pool.
const PERIOD: usize = 1_048_576 - ALIGNMENT;

/// A graph has calls for about so many seconds, within these counts.
const GRAPH_SECONDS: f64 = 200e-6;
const CALLS: [usize; 2] = [2, 24];
/// After each round, only the graphs that took at most so many times as long as the fastest stay rivals.
const CUTOFFS: [f64; 3] = [1.4, 1.15, 1.1];

/// A product of 8- or 16-bit elements reaches the power limit if it multiplies so many bytes of terms in a second.
const HOT_RATE: f64 = 6e14;
/// Then so many of its rivals are timed again, behind runs of so many seconds.
const MOST_SUSTAINED: usize = 4;
const RUN_SECONDS: f64 = 0.02;

/// Memory in which any problem's calls find inputs that L2 does not hold.
#[derive(Debug)]
pub struct Survey<'a> {
    profiler: &'a Profiler,
    inputs: HashMap<ElementType, Pool>,
    outputs: Pool,
    workspace: Buffer<u8>,
    /// The seconds that a replay takes beyond those of its calls.
    overhead: f64,
}

/// Memory that is handed out in turn.
#[derive(Debug)]
struct Pool {
    buffer: Buffer<u8>,
    next: usize,
}

impl<'a> Survey<'a> {
    /// A survey on the profiler's GPU, of which it takes 4 GiB, and 2 GiB more for each type of input.
    pub fn new(profiler: &'a Profiler) -> Result<Self> {
        let stream = profiler.stream();
        let (outputs, workspace) = (Pool::zeros(stream)?, Buffer::zeros(stream, POOL_BYTES)?);
        let inputs = HashMap::new();
        let mut survey = Self { profiler, inputs, outputs, workspace, overhead: 0.0 };
        let spacers = |calls| Graph::capture(stream, calls, |_| spacer::queue(stream));
        spacer::queue(stream)?;
        let graphs = [spacers(8)?, spacers(24)?];
        let mut least = [f64::INFINITY; 2];
        for _ in 0..20 {
            survey.round(&graphs, &[0, 1], &mut least, &mut |_, _| spacer::queue(stream))?;
        }
        let spacing = (24.0 * least[1] - 8.0 * least[0]) / 16.0;
        survey.overhead = 8.0 * (least[0] - spacing);
        Ok(survey)
    }

    /// Whether the matrices of `problem` fit a survey's memory.
    pub fn fits(problem: &Problem) -> bool {
        let [a, b, d] = problem.bytes();
        2 * (a + b).max(d) <= POOL_BYTES as u128
    }

    /// The seconds of a call of each of the `contestants`, the best of which is `expected` to take so many.
    pub fn time(
        &mut self,
        problem: &Problem,
        contestants: &[Contestant],
        expected: f64,
    ) -> Result<Vec<f64>> {
        let stream = self.profiler.stream();
        let vectors = Vectors::new(stream, problem)?;
        let call = &mut |survey: &mut Self, index: usize| {
            let ([a, b], d) = survey.matrices(problem)?;
            // SAFETY: each has room for all batches, in a pool that was just claimed for the stream.
            let call = unsafe { contestants[index].call_at(problem, [a, b, d]) };
            let call = vectors.give_to(call, stream)?.workspace(survey.workspace.as_mut_slice());
            contestants[index].run(call, survey.profiler)
        };
        // A pool is filled before a capture begins.
        self.matrices(problem)?;
        let calls = ((GRAPH_SECONDS / expected) as usize).clamp(CALLS[0], CALLS[1]);
        let capture = |index| Graph::capture(stream, calls, |_| call(self, index));
        let graphs: Vec<Graph> = (0..contestants.len()).map(capture).collect::<Result<_>>()?;

        let mut least = vec![f64::INFINITY; graphs.len()];
        let mut rivals = Vec::from_iter(0..graphs.len());
        for cutoff in CUTOFFS {
            self.round(&graphs, &rivals, &mut least, call)?;
            let best = least.iter().copied().fold(f64::INFINITY, f64::min);
            rivals.retain(|&index| least[index] <= cutoff * best);
            rivals.reverse();
        }
        let term_bytes = problem.operations() / 2.0 * problem.inputs[0].unit_bytes() as f64;
        let is_hot = problem.inputs[0].bits() <= 16 && term_bytes > HOT_RATE * least[rivals[0]];
        if is_hot && rivals.len() > 1 {
            sustain(&graphs, &rivals, calls, &mut least, stream)?;
        }
        Ok(least.into_iter().map(|seconds| seconds - self.overhead / calls as f64).collect())
    }

    /// Replays the graphs of these `rivals`, each behind one `call` that brings its code into the caches, and lowers
    /// the `least` time of each.
    fn round(
        &mut self,
        graphs: &[Graph],
        rivals: &[usize],
        least: &mut [f64],
        call: &mut dyn FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let stream = self.profiler.stream();
        let evictor = self.workspace.as_mut_slice().device_ptr_mut(stream)?;
        // SAFETY: the workspace has these bytes, and was just claimed for the stream.
        unsafe { stream.write_zeros(evictor, EVICTED_BYTES) }?;
        for &index in rivals {
            call(self, index)?;
            // SAFETY: a graph uses only memory that outlives the wait below.
            unsafe { graphs[index].queue_timed(stream) }?;
        }
        stream.synchronize()?;
        for &index in rivals {
            least[index] = least[index].min(graphs[index].seconds()?);
        }
        Ok(())
    }

    /// Where the next call's A and B start, and its D.
    fn matrices(&mut self, problem: &Problem) -> Result<([*const c_void; 2], *mut c_void)> {
        let (stream, [a, b, d]) = (self.profiler.stream(), problem.bytes().map(|it| it as usize));
        if !Self::fits(problem) {
            return Err(Error::InvalidProblem(
                "its matrices are too large for a survey".to_owned(),
            ));
        }
        let element = problem.stored_types()[0].part();
        let inputs = match self.inputs.entry(element) {
            Entry::Occupied(pool) => pool.into_mut(),
            Entry::Vacant(place) => place.insert(Pool::random(element, stream)?),
        };
        let (a, b) = (inputs.take(a, stream)?, inputs.take(b, stream)?);
        Ok(([a.cast_const(), b.cast_const()], self.outputs.take(d, stream)?))
    }
}

/// Replaces the `times` of these `rivals` with those that they have at the card's power limit. Those of the other
/// graphs grow as that of the rival that slows down most.
///
/// The clock follows the power only slowly, so each rival has a long run to itself.
fn sustain(
    graphs: &[Graph],
    rivals: &[usize],
    calls: usize,
    times: &mut [f64],
    stream: &Stream,
) -> Result<()> {
    let mut rivals = rivals.to_vec();
    rivals.sort_by(|&first, &second| times[first].total_cmp(&times[second]));
    rivals.truncate(MOST_SUSTAINED);
    let mut sustained = vec![0.0; rivals.len()];
    // The first run only heats the card. Then the order is there and back, so that a drift counts the same for all.
    let places = (0..rivals.len()).chain((0..rivals.len()).rev());
    for (place, weight) in [(0, 0.0); 2].into_iter().chain(places.map(|place| (place, 0.5))) {
        let (graph, seconds) = (&graphs[rivals[place]], times[rivals[place]] * calls as f64);
        // SAFETY: a graph uses only memory that outlives the wait for its last replay.
        sustained[place] += weight
            * unsafe {
                (0..(RUN_SECONDS / seconds) as usize).try_for_each(|_| graph.launch(stream))?;
                graph.time_replay(stream)?
            };
    }
    let slowdown =
        rivals.iter().zip(&sustained).map(|(&index, time)| time / times[index]).fold(0.0, f64::max);
    times.iter_mut().for_each(|time| *time *= slowdown);
    rivals.into_iter().zip(sustained).for_each(|(index, time)| times[index] = time);
    Ok(())
}

impl Pool {
    fn zeros(stream: &Stream) -> Result<Self> {
        Ok(Self { buffer: Buffer::zeros(stream, POOL_BYTES)?, next: 0 })
    }

    fn random(element: ElementType, stream: &Stream) -> Result<Self> {
        let values = fill::normal(element).bytes(element, 1, PERIOD, 0)?;
        let (mut pool, mut filled) = (Self::zeros(stream)?, values.len());
        pool.buffer.as_mut_slice().range(0..filled)?.copy_from(stream, &values)?;
        let start = pool.buffer.as_mut_slice().device_ptr_mut(stream)? as u64;
        while filled < POOL_BYTES {
            let bytes = filled.min(POOL_BYTES - filled);
            // SAFETY: both ranges lie in the pool, which was just claimed for the stream.
            unsafe {
                memcpy_dtod_async(start + filled as u64, start, bytes, stream.as_raw().cast())
            }?;
            filled += bytes;
        }
        Ok(pool)
    }

    fn take(&mut self, bytes: usize, stream: &Stream) -> Result<*mut c_void> {
        let start = if self.next + bytes <= POOL_BYTES { self.next } else { 0 };
        self.next = (start + bytes).next_multiple_of(ALIGNMENT);
        Ok(self.buffer.as_mut_slice().device_ptr_mut(stream)?.wrapping_add(start).cast())
    }
}
