//! Timing work on the GPU: captured once as a graph, then replayed between two events.

use std::ptr;

use cudarc::driver::{result, sys};
use falchion::Stream;

use super::report;
use crate::error::{Error, Result};

/// A captured run of `calls` calls.
pub struct Graph {
    executable: sys::CUgraphExec,
    events: [Event; 2],
    calls: usize,
}

struct Event(sys::CUevent);

impl Graph {
    /// Captures what `call(0)`, `call(1)` and so on queue on `stream`.
    pub fn capture<E: From<Error>>(
        stream: &Stream,
        calls: usize,
        mut call: impl FnMut(usize) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut queued = Ok(());
        let graph = Self::record(stream, calls, || queued = (0..calls).try_for_each(&mut call));
        // A call that fails may spoil the capture, and then its own error says more.
        queued?;
        Ok(graph?)
    }

    fn record(stream: &Stream, calls: usize, queue: impl FnOnce()) -> Result<Self> {
        let (stream, mode) =
            (stream.as_raw().cast(), sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED);
        let event = || result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).map(Event);
        let events = [event()?, event()?];
        // SAFETY: the stream is live, and the graph is destroyed once, after its last use.
        let executable = unsafe {
            result::stream::begin_capture(stream, mode)?;
            queue();
            let (graph, mut executable) = (result::stream::end_capture(stream)?, ptr::null_mut());
            let instantiated = sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result();
            report(result::graph::destroy(graph));
            instantiated.map(|()| executable)?
        };
        let graph = Self { executable, events, calls };
        // SAFETY: both handles are live.
        unsafe { sys::cuGraphUpload(executable, stream) }.result()?;
        Ok(graph)
    }

    /// Queues one replay.
    ///
    /// # Safety
    /// The graph's memory must be as [`time`](Self::time) asks, until the stream has finished it.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the handles are live, and the caller vouches for the memory.
        Ok(unsafe { result::graph::launch(self.executable, stream.as_raw().cast()) }?)
    }

    /// The seconds that one call takes, in a replay behind an untimed one.
    ///
    /// # Safety
    /// The memory that the calls use must still be valid.
    pub unsafe fn time(&self, stream: &Stream) -> Result<f64> {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            self.launch(stream)?;
            self.time_replay(stream)
        }
    }

    /// The seconds that one call takes, in a replay behind whatever `stream` already has.
    ///
    /// # Safety
    /// The graph's memory must be as [`time`](Self::time) asks.
    pub unsafe fn time_replay(&self, stream: &Stream) -> Result<f64> {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.queue_timed(stream) }?;
        stream.synchronize()?;
        self.seconds()
    }

    /// Queues a replay between the two events, and does not wait.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(super) unsafe fn queue_timed(&self, stream: &Stream) -> Result<()> {
        let ([start, end], raw) = (&self.events, stream.as_raw().cast());
        // SAFETY: the handles are live, and the caller vouches for the memory.
        unsafe {
            result::event::record(start.0, raw)?;
            self.launch(stream)?;
            Ok(result::event::record(end.0, raw)?)
        }
    }

    /// The seconds that one call took in the last timed replay, which must have finished.
    pub(super) fn seconds(&self) -> Result<f64> {
        // SAFETY: the events are live.
        let milliseconds = unsafe { result::event::elapsed(self.events[0].0, self.events[1].0) }?;
        Ok(f64::from(milliseconds) / 1e3 / self.calls as f64)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and every replay has been awaited.
        report(unsafe { sys::cuGraphExecDestroy(self.executable) }.result());
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is not used again.
        report(unsafe { result::event::destroy(self.0) });
    }
}
