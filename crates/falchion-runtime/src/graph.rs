//! CUDA graphs that another library captures, which use memory long after its borrow has ended.

use std::any::Any;
use std::sync::{Arc, Weak};

use crate::backend::RawStream;
use crate::error::{Error, Result};
use crate::stream::Stream;

/// What a stream does if it finds that it is being captured.
#[derive(Clone, Debug)]
pub(crate) enum OnCapture {
    /// Only unsafe code can have begun the capture, and that code vouches for the graph.
    Trust,
    /// The stream takes no work while it is captured.
    Refuse,
    /// Memory remembers the graph, whose replays go to this stream. The owner keeps the stream alive.
    #[cfg_attr(not(any(feature = "cudarc-0-19", test)), expect(dead_code))]
    Follow { _owner: Arc<dyn Any + Send + Sync> },
}

/// A graph that was captured on some stream.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    pub id: u64,
    /// The stream that replays the graph. It is live only if its capture is [followed](OnCapture::Follow).
    pub stream: RawStream,
    /// The driver holds the one strong reference.
    life: Weak<()>,
    _stream_owner: OnCapture,
}

impl Graph {
    /// Whether it can still be replayed, or is running.
    pub fn is_alive(&self) -> bool {
        self.life.strong_count() > 0
    }
}

impl Stream {
    /// The id of its capture, if it is being captured and memory must remember that.
    pub(crate) fn followed_capture(&self) -> Result<Option<u64>> {
        match self.on_capture {
            OnCapture::Trust => Ok(None),
            OnCapture::Refuse => self.require_running("use a scope that waits").map(|()| None),
            OnCapture::Follow { .. } => self.capture_id(),
        }
    }

    /// The graph that it is being captured into.
    pub(crate) fn graph(&self, id: u64) -> Result<Graph> {
        let token = Arc::new(());
        let life = Arc::downgrade(&token);
        // SAFETY: the handle lives as long as `self`.
        unsafe { self.device().0.give_to_graph(self.raw, token) }?;
        Ok(Graph { id, stream: self.raw, life, _stream_owner: self.on_capture.clone() })
    }

    /// Orders its next work after the graph's replays so far, and all later replays after its launches.
    pub(crate) fn take_turns_with(&self, graph: &Graph) -> Result<()> {
        if graph.stream == self.raw {
            return Ok(());
        }
        // SAFETY: a followed graph keeps its stream alive.
        unsafe { self.device().order(graph.stream, Some(self.raw)) }?;
        let mut rivals = self.rivals();
        if !rivals.iter().any(|rival| rival.id == graph.id) {
            rivals.push(graph.clone());
        }
        Ok(())
    }

    /// Makes the streams of the graphs that it [takes turns with](Self::take_turns_with) wait for it.
    pub(crate) fn hold_back_rivals(&self) -> Result<()> {
        let mut rivals = self.rivals();
        rivals.retain(Graph::is_alive);
        if rivals.is_empty() || self.capture_id()?.is_some() {
            return Ok(());
        }
        let device = self.device();
        // SAFETY: our handle lives as long as `self`, and a followed graph keeps its stream alive.
        rivals.iter().try_for_each(|rival| unsafe {
            match device.0.capture_id(rival.stream) {
                Ok(None) => device.order(self.raw, Some(rival.stream)),
                // A stream that is being captured again cannot wait, so the host does.
                Ok(Some(_)) | Err(Error::Capturing(_)) => device.order(self.raw, None),
                Err(error) => Err(error),
            }
        })
    }
}
