//! The work that a stream has been given, and waiting for it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::backend::{RawEvent, RawStream};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::graph::Graph;

/// The work that a stream has been given. Buffers keep it after the stream itself is gone.
#[derive(Debug)]
pub(crate) struct History {
    pub device: Device,
    tail: Mutex<Tail>,
}

/// How to find the end of a stream's work.
#[derive(Debug)]
pub(crate) enum Tail {
    Open(RawStream),
    Closed(RawEvent),
    /// The stream is gone, and no event could be recorded at its end: it was being captured into this
    /// graph, or the driver failed.
    Unmarked(Option<Graph>),
}

impl History {
    pub fn new(device: &Device, raw: RawStream) -> Arc<Self> {
        Arc::new(Self { device: device.clone(), tail: Mutex::new(Tail::Open(raw)) })
    }

    pub fn close(&self, tail: Tail) {
        *self.tail() = tail;
    }

    pub fn is_closed(&self) -> bool {
        !matches!(*self.tail(), Tail::Open(_))
    }

    /// Whether waiting for it could ruin a capture that may not have ended.
    pub fn is_behind_a_graph(&self) -> bool {
        matches!(&*self.tail(), Tail::Unmarked(Some(graph)) if graph.is_alive())
    }

    /// Makes later work on `stream` wait for this work. If that stream `is_captured`, the host waits.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn precede(&self, stream: RawStream, is_captured: bool) -> Result<()> {
        let waiter = (!is_captured).then_some(stream);
        // SAFETY: the caller vouches for its stream, and ours lives while the lock is held.
        unsafe {
            match &*self.tail() {
                Tail::Open(own) if *own == stream => Ok(()),
                Tail::Open(own) => self.device.order(*own, waiter),
                Tail::Closed(event) => self.device.wait(event, waiter),
                Tail::Unmarked(_) => self.device.0.synchronize_device(),
            }
        }
    }

    fn tail(&self) -> MutexGuard<'_, Tail> {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if let Tail::Closed(event) = &*self.tail() {
            // SAFETY: the event is ours, and nothing can reach it after this.
            self.device.0.late_error.keep(unsafe { self.device.0.destroy_event(event) });
        }
    }
}

impl Device {
    /// Makes `waiter`, or the host if that is `None`, wait for what has been queued on `first` so far.
    ///
    /// # Safety
    /// The streams must be live.
    pub(crate) unsafe fn order(&self, first: RawStream, waiter: Option<RawStream>) -> Result<()> {
        // SAFETY: the caller vouches for the streams, and the event is ours.
        unsafe {
            // The event would mark a place in the graph, and draw the waiter into the capture.
            if self.0.capture_id(first)?.is_some() {
                return Err(Error::Capturing("take a buffer from the graph's stream to another"));
            }
            let event = self.0.record_event(first)?;
            self.wait(&event, waiter).and(self.0.destroy_event(&event))
        }
    }

    /// # Safety
    /// The event and the stream must be live.
    unsafe fn wait(&self, event: &RawEvent, waiter: Option<RawStream>) -> Result<()> {
        // SAFETY: the caller vouches for both.
        unsafe {
            match waiter {
                Some(stream) => self.0.wait_for_event(stream, event),
                None => self.0.synchronize_event(event),
            }
        }
    }
}
