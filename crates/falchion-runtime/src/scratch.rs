//! Short-lived memory for the work of one stream.

use crate::backend::Lifetime;
use crate::buffer::DANGLING;
use crate::error::Result;
use crate::release;
use crate::stream::Stream;
use crate::usage::Usage;

/// Uninitialised device memory, aligned to 256 bytes, from [`Stream::scratch`].
///
/// It is freed in stream order, so it may be dropped as soon as the work that uses it is queued.
#[derive(Debug)]
pub struct Scratch<'a> {
    address: u64,
    stream: &'a Stream,
}

impl Stream {
    /// Allocates `bytes` for work on this stream alone. The emulator fills them with 0xFF.
    ///
    /// This neither clears the memory nor synchronises, and a graph can capture it, provided that
    /// the result is dropped before the capture ends. The device keeps up to 256 MiB of freed
    /// scratch memory at hand for later calls. On a device without memory pools, such as a vGPU,
    /// dropping it outside a capture waits for the stream.
    ///
    /// ```
    /// let stream = falchion_runtime::Device::emulator().new_stream()?;
    /// let scratch = stream.scratch(1000)?;
    /// assert!(scratch.device_ptr().addr().is_multiple_of(256));
    /// # Ok::<(), falchion_runtime::Error>(())
    /// ```
    pub fn scratch(&self, bytes: usize) -> Result<Scratch<'_>> {
        Ok(Scratch { address: self.allocate(bytes as u128, Lifetime::Scratch)?, stream: self })
    }
}

impl Scratch<'_> {
    /// The address, for work that is queued on the stream before this is dropped.
    pub fn device_ptr(&self) -> *mut u8 {
        self.address as *mut u8
    }

    fn free(&self) -> Result<()> {
        let Self { address, stream } = *self;
        let device = stream.device();
        // A graph can allocate only from pools. Any other memory must last as long as it does.
        let capture = if device.0.properties().has_pools { None } else { stream.capture_id()? };
        // SAFETY: the memory is ours, and all work that uses it is earlier on this stream.
        unsafe {
            match capture {
                Some(id) => release::free(address, Usage::written_by(stream.graph(id)?, device)),
                None => device.0.free(stream.raw, address)?,
            }
        }
        Ok(())
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if self.address != DANGLING {
            self.stream.device().0.late_error.keep(self.free());
        }
    }
}
