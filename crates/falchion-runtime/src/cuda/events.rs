//! Events: marking a place in a stream, and timing the work between two.

use std::ptr;
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags};

use super::Cuda;
use super::context::{Context, first_error};
use super::driver::{call, check};
use crate::backend::{Backend, RawEvent, RawStream};
use crate::error::Result;

// In each function the caller vouches that the stream is live, and the events are the function's own.
#[expect(clippy::undocumented_unsafe_blocks)]
impl Cuda {
    /// An event of the primary context for the work queued so far, so that it outlives any other context.
    pub(super) unsafe fn mark(&self, stream: RawStream) -> Result<RawEvent> {
        let event = unsafe { self.record(stream, CUevent_flags::CU_EVENT_DISABLE_TIMING) }?;
        if stream.context.is_none() {
            return Ok(RawEvent(event as usize));
        }
        let relayed = self.create_stream().and_then(|relay| unsafe {
            let waited = self.wait_for_event(relay, &RawEvent(event as usize));
            first_error(waited.and_then(|()| self.mark(relay)), self.destroy_stream(relay))
        });
        first_error(relayed, unsafe { destroy(self.primary.of(stream), event) })
    }

    pub(super) unsafe fn time_between_events(
        &self,
        stream: RawStream,
        queue: &mut dyn FnMut(),
    ) -> Result<Duration> {
        let (context, mut milliseconds) = (self.primary.of(stream), 0.0);
        let record = || unsafe { self.record(stream, CUevent_flags::CU_EVENT_DEFAULT) };
        let start = record()?;
        queue();
        let timed = record().and_then(|end| unsafe {
            let timed = context.run(|| {
                call!(cuEventSynchronize(end))?;
                let status = (self.primary.driver.elapsed_time)(&mut milliseconds, start, end);
                check("cuEventElapsedTime", status)
            });
            first_error(timed, destroy(context, end))
        });
        first_error(timed, unsafe { destroy(context, start) })?;
        Ok(Duration::from_secs_f32(milliseconds / 1e3))
    }

    /// An event must be of the same context as the stream that records it.
    unsafe fn record(&self, stream: RawStream, flags: CUevent_flags) -> Result<sys::CUevent> {
        let (context, mut event) = (self.primary.of(stream), ptr::null_mut());
        unsafe { call!(context, cuEventCreate(&mut event, flags as u32)) }?;
        match unsafe { call!(context, cuEventRecord(event, stream.cu_stream())) } {
            Ok(()) => Ok(event),
            Err(error) => first_error(Err(error), unsafe { destroy(context, event) }),
        }
    }
}

/// # Safety
/// The event must be of this context, and is not used again.
pub(super) unsafe fn destroy(context: Context, event: sys::CUevent) -> Result<()> {
    // SAFETY: the caller vouches for the event.
    unsafe { call!(context, cuEventDestroy_v2(event)) }
}
