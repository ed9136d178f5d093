//! Short-lived memory for the work of one stream.

use crate::buffer::DANGLING;
use crate::error::{Error, Result};
use crate::stream::Stream;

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
    /// scratch memory at hand for later calls.
    ///
    /// ```
    /// let stream = falchion_runtime::Device::emulator().new_stream()?;
    /// let scratch = stream.scratch(1000)?;
    /// assert!(scratch.device_ptr().addr().is_multiple_of(256));
    /// # Ok::<(), falchion_runtime::Error>(())
    /// ```
    pub fn scratch(&self, bytes: usize) -> Result<Scratch<'_>> {
        let address = match isize::try_from(bytes).map_err(|_| Error::OutOfMemory(bytes as u128))? {
            0 => DANGLING,
            // SAFETY: the stream is live and the size is not 0.
            _ => unsafe { self.device().0.allocate_scratch(self.raw, bytes) }?,
        };
        Ok(Scratch { address, stream: self })
    }
}

impl Scratch<'_> {
    /// The address, for work that is queued on the stream before this is dropped.
    pub fn device_ptr(&self) -> *mut u8 {
        self.address as *mut u8
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if self.address != DANGLING {
            // SAFETY: the memory is ours, and all work that uses it is earlier on this stream.
            unsafe { self.stream.device().0.free(self.stream.raw, self.address) };
        }
    }
}
