//! Queues of work.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::backend::RawStream;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::foreign::ForeignStream;
use crate::graph::{Graph, OnCapture};
use crate::history::{History, Tail};
use crate::release;

/// A queue of work on one device, which runs in order while the host goes on.
#[derive(Debug)]
pub struct Stream {
    pub(crate) raw: RawStream,
    pub(crate) history: Arc<History>,
    pub(crate) on_capture: OnCapture,
    /// The graphs of other streams whose memory it has used.
    rivals: Mutex<Vec<Graph>>,
    is_owned: bool,
}

impl Stream {
    pub(crate) fn owning(device: &Device, raw: RawStream) -> Self {
        Self::new(device, raw, OnCapture::Trust, true)
    }

    fn new(device: &Device, raw: RawStream, on_capture: OnCapture, is_owned: bool) -> Self {
        let (history, rivals) = (History::new(device, raw), Mutex::default());
        Self { raw, history, on_capture, rivals, is_owned }
    }

    /// Wraps a `CUstream` of another library, which keeps owning it. It may be of any context of `device`.
    ///
    /// The legacy and the per-thread default stream are those of the calling thread and its current
    /// context, or of the primary context if none of this device is current. They stay so wherever the
    /// result is used: another thread reaches a per-thread stream through the legacy one, which is
    /// ordered with it.
    ///
    /// # Safety
    /// The stream and its context must stay alive until the result is dropped. If it is captured, the
    /// graph's buffers must outlive its replays, and those must be ordered with the buffers' other uses.
    pub unsafe fn from_raw(device: &Device, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        let raw = unsafe { device.0.adopt_stream(stream as usize, 0) }?;
        Ok(Self::new(device, raw, OnCapture::Trust, false))
    }

    /// # Safety
    /// `stream` must stay alive until the result is dropped.
    pub(crate) unsafe fn foreign(
        device: &Device,
        stream: &(impl ForeignStream + ?Sized),
        on_capture: OnCapture,
    ) -> Result<Self> {
        let (handle, context) = (stream.handle() as usize, stream.context_handle() as usize);
        // SAFETY: the trait vouches for the handles.
        let raw = unsafe { device.0.adopt_stream(handle, context) }?;
        Ok(Self::new(device, raw, on_capture, false))
    }

    /// The `CUstream`, for use with other libraries on this thread. It is null on the emulator.
    ///
    /// Whoever captures it takes on the duties that [`from_raw`](Self::from_raw) names.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.handle_on_this_thread() as *mut c_void
    }

    /// The device that the work runs on.
    pub fn device(&self) -> &Device {
        &self.history.device
    }

    /// The SMs that the stream's work can use: its green context's, or else all of the device's.
    #[doc(alias("SM", "sm_count"))]
    pub fn multiprocessors(&self) -> u32 {
        let green = self.raw.context.and_then(|context| context.sms);
        green.unwrap_or_else(|| self.device().multiprocessors())
    }

    /// Blocks until all work queued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        self.prepare_to_wait("wait for a stream")?;
        // SAFETY: the handle lives as long as `self`.
        unsafe { self.device().0.synchronize(self.raw) }?;
        release::free_waiting();
        Ok(())
    }

    /// Waits for the work that `queue` puts on this stream, and returns how long the GPU took from its
    /// start to its end. The emulator has no such time.
    pub fn time<E: From<Error>>(
        &self,
        mut queue: impl FnMut() -> Result<(), E>,
    ) -> Result<Option<Duration>, E> {
        self.prepare_to_wait("time a stream")?;
        let mut queued = Ok(());
        // SAFETY: the handle lives as long as `self`.
        let time = unsafe { self.device().0.time(self.raw, &mut || queued = queue()) };
        queued?;
        Ok(time?)
    }

    /// Queues the clearing of `bytes` bytes. This does not synchronise, and a graph can capture it.
    ///
    /// # Safety
    /// The bytes must be memory of this device that nothing else uses until the work has finished.
    pub unsafe fn write_zeros(&self, pointer: *mut u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the handle lives as long as `self`, and the caller vouches for the range.
        unsafe { self.device().0.write_zeros(self.raw, pointer as u64, bytes) }
    }

    /// `None` unless its work goes into a graph, and does not run.
    pub(crate) fn capture_id(&self) -> Result<Option<u64>> {
        // SAFETY: the handle lives as long as `self`.
        unsafe { self.device().0.capture_id(self.raw) }
    }

    /// Refuses the `action` during a capture.
    pub(crate) fn require_running(&self, action: &'static str) -> Result<()> {
        self.capture_id()?.map_or(Ok(()), |_| Err(Error::Capturing(action)))
    }

    /// Refuses an `action` that waits, if that would ruin a capture or an earlier error is unreported.
    pub(crate) fn prepare_to_wait(&self, action: &'static str) -> Result<()> {
        self.device().0.late_error.take()?;
        self.require_running(action)
    }

    /// Whether `history` belongs to this stream.
    pub(crate) fn has(&self, history: &History) -> bool {
        std::ptr::eq(&*self.history, history)
    }

    /// Makes later work on this stream wait for what has been queued on the other so far.
    pub(crate) fn wait_for(&self, other: &History) -> Result<()> {
        // SAFETY: the handle lives as long as `self`.
        if self.has(other) { Ok(()) } else { unsafe { other.precede(self.raw, false) } }
    }

    pub(crate) fn rivals(&self) -> MutexGuard<'_, Vec<Graph>> {
        self.rivals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Marks the end of its work. An event in a capture would mark a place in the graph instead.
    fn end(&self) -> Result<Tail> {
        match self.capture_id() {
            // SAFETY: the handle lives as long as `self`.
            Ok(None) => unsafe { self.device().0.record_event(self.raw) }.map(Tail::Closed),
            Ok(Some(id)) => Ok(Tail::Unmarked(Some(self.graph(id)?))),
            Err(Error::Capturing(_)) => Ok(Tail::Unmarked(None)),
            Err(error) => Err(error),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let device = &self.history.device.0;
        if Arc::strong_count(&self.history) > 1 {
            self.history.close(self.end().unwrap_or_else(|error| {
                device.late_error.keep(Err(error));
                Tail::Unmarked(None)
            }));
        }
        if self.is_owned {
            // SAFETY: the handle is ours, and the history has let go of it.
            device.late_error.keep(unsafe { device.destroy_stream(self.raw) });
        }
    }
}
