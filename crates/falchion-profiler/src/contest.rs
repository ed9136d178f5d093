//! One problem, set up for contestants to take turns on.

use std::fmt;
use std::time::Duration;

use falchion::Buffer;
use falchion::gemm::Description;
use falchion_reference::Verdict;

use crate::arithmetic::{with_arithmetic_of, with_arithmetic_of_cublas};
use crate::contestant::Contestant;
use crate::cublas_choice::CublasChoice;
use crate::error::{Error, Result};
use crate::gpu::{Graph, Peer};
use crate::operands::{Arithmetic, Operands};
use crate::options::Options;
use crate::problem::Problem;
use crate::profiler::Profiler;
use crate::rounds::{medians, repeat_for, rounds_until};
use crate::{sets, spacer};

/// A graph has at least this many calls, so that its own launch counts for little.
const LEAST_CALLS: usize = 8;

/// The verified contestants of one problem, and the matrices that they share.
///
/// Calls [rotate](crate::Rotation) through 200 MB of inputs by default, so that L2 does not hold them.
/// Each contestant is a CUDA graph of at least eight calls, which is timed with events behind an untimed
/// replay. A time is the seconds of one call, and times come in the order in which the contestants entered.
pub struct Contest<'a> {
    graphs: Vec<Graph>,
    /// The workspaces outlive the graphs that use them. A contestant takes the last workspace, the
    /// largest.
    workspaces: Vec<Buffer<u8>>,
    peers: Vec<(Peer, CublasChoice)>,
    arena: Arena<'a>,
    cublas_choices: usize,
    random: fastrand::Rng,
}

/// Where calls run.
struct Arena<'a> {
    profiler: &'a Profiler,
    problem: Problem,
    is_timed: bool,
    sets: usize,
    /// Written before each timed replay, to drive tiny inputs out of L2. It is empty for others.
    evictor: Buffer<u8>,
    /// The kernels that stand between calls, by themselves. It is `None` if calls run back to back.
    spacers: Option<Graph>,
    operands: Operands,
}

/// Queues one call on the set of this number.
trait Call: FnMut(&mut Operands, usize) -> Result<()> {}

impl<F: FnMut(&mut Operands, usize) -> Result<()>> Call for F {}

impl<'a> Contest<'a> {
    pub(crate) fn new(profiler: &'a Profiler, problem: Problem, options: Options) -> Result<Self> {
        let is_timed = options.is_timed;
        let sets = if is_timed { sets::count(&problem, options.rotation)? } else { 1 };
        let evicted =
            if is_timed { sets::eviction_bytes(&problem, options.rotation, sets) } else { 0 };
        let evictor = Buffer::zeros(profiler.stream(), evicted)?;
        let operands = Operands::new(profiler.stream(), problem, options, sets)?;
        let spacers = (is_timed && options.is_apart).then(|| {
            spacer::queue(profiler.stream())?;
            let calls = LEAST_CALLS.next_multiple_of(sets);
            Graph::capture(profiler.stream(), calls, |_| spacer::queue(profiler.stream()))
        });
        let spacers = spacers.transpose()?;
        Ok(Self {
            graphs: Vec::new(),
            workspaces: Vec::new(),
            peers: Vec::new(),
            arena: Arena { profiler, problem, is_timed, sets, evictor, spacers, operands },
            cublas_choices: options.cublas_choices.get(),
            random: fastrand::Rng::with_seed(0),
        })
    }

    /// Adds a contestant, once every element of its results has passed the reference's bound, and
    /// returns its kernel. After an error it has not entered, and others still may.
    pub fn enter(&mut self, contestant: Contestant) -> Result<&'static Description> {
        let Arena { profiler, problem, .. } = self.arena;
        let (kernel, plan) = contestant.plan(&problem, profiler.handle())?;
        let (kernel, needs) = (kernel.description(), plan.workspace_bytes());
        let workspace = match self.workspaces.last_mut() {
            Some(workspace) if workspace.len() >= needs => workspace,
            _ => self.workspaces.push_mut(Buffer::zeros(profiler.stream(), needs)?),
        };
        let mut call = |operands: &mut Operands, set| {
            operands.run(set, contestant, workspace.as_mut_slice(), profiler)
        };
        let mut once = None;
        let arithmetic: Arithmetic<'_> = &|it| with_arithmetic_of(kernel, it);
        if let Some(verdict) = self.arena.find_fault(&mut call, arithmetic, &mut once)? {
            return Err(Error::Wrong { who: kernel.name, verdict: Box::new(verdict) });
        }
        self.graphs.extend(self.arena.graph_to_time(once, call)?);
        Ok(kernel)
    }

    /// Adds cuBLASLt, with a workspace of 32 MiB, split-K reductions in the accumulators' precision,
    /// and the fastest of its first eight heuristic choices whose results pass the reference's bound.
    /// In an untimed contest that is the first to pass.
    ///
    /// If none passes, the fastest enters all the same, and [`cublas_choice`](Self::cublas_choice)
    /// says so.
    ///
    /// The choices take turns for `trial`. The card's clock swings with its power draw, so a trial of
    /// much less than three seconds picks whichever ran while it was high.
    pub fn enter_cublas(&mut self, trial: Duration) -> Result<()> {
        let Arena { profiler, problem, is_timed, .. } = self.arena;
        let stream = profiler.stream();
        profiler.cublas_version()?;
        let mut peer = Peer::new(stream, &problem, self.arena.operands.vectors.addresses(stream)?)?;
        let choices = peer.choices().min(self.cublas_choices);
        let mut call = |choice, operands: &mut Operands, set| {
            let (inputs, d) = operands.pointers(set, stream)?;
            // SAFETY: these are the problem's matrices, which live as long as any graph.
            unsafe { peer.run(choice, inputs, d, stream) }
        };
        let mut seconds = vec![0.0; choices];
        if is_timed && choices > 1 {
            let capture = |choice| {
                self.arena.capture(LEAST_CALLS, |operands: &mut Operands, set| {
                    call(choice, operands, set)
                })
            };
            let graphs: Vec<Graph> = (0..choices).map(capture).collect::<Result<_>>()?;
            for round in repeat_for(trial, || self.arena.round(&graphs, &mut self.random))? {
                seconds.iter_mut().zip(round).for_each(|(total, time)| *total += time);
            }
        }
        let mut checked = Vec::from_iter((0..choices).map(|_| None));
        let (best, choice) = CublasChoice::make(&seconds, |choice| {
            let call = |operands: &mut Operands, set| call(choice, operands, set);
            let arithmetic: Arithmetic<'_> = &|it| with_arithmetic_of_cublas(&problem, it);
            self.arena.find_fault(call, arithmetic, &mut checked[choice])
        })?;
        let call = |operands: &mut Operands, set| call(best, operands, set);
        self.graphs.extend(self.arena.graph_to_time(checked[best].take(), call)?);
        self.peers.push((peer, choice));
        Ok(())
    }

    /// How cuBLASLt's algorithm was chosen, once it has entered.
    pub fn cublas_choice(&self) -> Option<&CublasChoice> {
        self.peers.last().map(|(_, choice)| choice)
    }

    /// The bandwidth of the kernel that follows cuBLASLt in a SwiGLU, as a share of a copy's. It is
    /// `None` if no such kernel has entered.
    #[doc(hidden)]
    pub fn gate_bandwidth(&mut self) -> Result<Option<f64>> {
        let Arena { profiler, sets, operands, .. } = &mut self.arena;
        let Some((peer, _)) = self.peers.last() else { return Ok(None) };
        let output = |call| Ok(operands.pointers(call % *sets, profiler.stream())?.1);
        let outputs: Vec<_> =
            (0..LEAST_CALLS.next_multiple_of(*sets)).map(output).collect::<Result<_>>()?;
        // SAFETY: each is a D of the problem.
        unsafe { peer.gate_bandwidth(&outputs, profiler.stream()) }
    }

    /// Times everyone once, in a new random order.
    pub fn round(&mut self) -> Result<Vec<f64>> {
        self.arena.round(&self.graphs, &mut self.random)
    }

    /// Everyone's median over the rounds that start within `duration`, and at least one.
    pub fn time_for(&mut self, duration: Duration) -> Result<Vec<f64>> {
        repeat_for(duration, || self.round()).map(medians)
    }

    /// Everyone's median over enough rounds to time this many `calls` of each, and at least one.
    pub fn time_calls(&mut self, calls: usize) -> Result<Vec<f64>> {
        self.time_calls_for(calls, Duration::ZERO)
    }

    /// Everyone's median over enough rounds to time this many `calls` of each, and until the timed calls
    /// of each add up to `duration`.
    pub fn time_calls_for(&mut self, calls: usize, duration: Duration) -> Result<Vec<f64>> {
        let calls_in_round = LEAST_CALLS.next_multiple_of(self.arena.sets);
        rounds_until(calls, duration, calls_in_round, || self.round()).map(medians)
    }
}

impl Arena<'_> {
    /// Makes a call on each set, over known outputs, and checks every one. In a timed contest the
    /// calls are a graph, which is left in `once`.
    fn find_fault(
        &mut self,
        mut call: impl Call,
        arithmetic: Arithmetic<'_>,
        once: &mut Option<Graph>,
    ) -> Result<Option<Verdict>> {
        let stream = self.profiler.stream();
        *once = self.is_timed.then(|| self.capture(1, &mut call)).transpose()?;
        self.operands.reset(stream)?;
        match once {
            // SAFETY: the graph uses only memory that the contest holds, and is awaited below.
            Some(graph) => unsafe { graph.launch(stream) },
            None => call(&mut self.operands, 0),
        }?;
        stream.synchronize()?;
        self.operands.find_fault(arithmetic, stream)
    }

    /// The graph that was checked, or a longer one of the same calls if it has too few.
    fn graph_to_time(&mut self, once: Option<Graph>, call: impl Call) -> Result<Option<Graph>> {
        match once {
            Some(_) if self.sets < LEAST_CALLS => self.capture(LEAST_CALLS, call).map(Some),
            once => Ok(once),
        }
    }

    /// A graph of at least this many `calls`, which goes through all sets equally often.
    fn capture(&mut self, calls: usize, mut call: impl Call) -> Result<Graph> {
        let stream = self.profiler.stream();
        let mut call = |index| {
            call(&mut self.operands, index % self.sets)?;
            self.spacers.iter().try_for_each(|_| spacer::queue(stream))
        };
        // A kernel is loaded on its first use, which is kept out of the graph.
        call(0)?;
        Graph::capture(stream, calls.next_multiple_of(self.sets), call)
    }

    fn round(&mut self, graphs: &[Graph], random: &mut fastrand::Rng) -> Result<Vec<f64>> {
        if !self.is_timed {
            return Err(Error::Untimed);
        }
        let (mut order, mut times) = (Vec::from_iter(0..graphs.len()), vec![0.0; graphs.len()]);
        random.shuffle(&mut order);
        let stream = self.profiler.stream();
        // SAFETY: the spacers use no memory.
        let spacing =
            self.spacers.as_ref().map_or(Ok(0.0), |spacers| unsafe { spacers.time(stream) })?;
        for index in order {
            // SAFETY: graphs use only the sets and the workspaces, which outlive them.
            times[index] = unsafe {
                graphs[index].launch(stream)?;
                self.evict()?;
                graphs[index].time_replay(stream)? - spacing
            };
        }
        Ok(times)
    }

    fn evict(&mut self) -> Result<()> {
        let (stream, bytes) = (self.profiler.stream(), self.evictor.len());
        if bytes > 0 {
            let start = self.evictor.as_mut_slice().device_ptr_mut(stream)?;
            // SAFETY: these are the buffer's bytes, which were just claimed for the stream.
            unsafe { stream.write_zeros(start.cast(), bytes) }?;
        }
        Ok(())
    }
}

impl fmt::Debug for Contest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contest").field("problem", &self.arena.problem).finish_non_exhaustive()
    }
}
