//! The narrow seam behind which CUDA and the emulator differ.

use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use falchion_emulator::BankCounter;

use crate::error::Result;
use crate::im2col::Im2colBuilder;
use crate::launch::RawKernel;
use crate::tensor_map::TensorMapBuilder;

/// A `CUstream`, with all that says which stream the handle means. The emulator does all work at once and
/// has no use for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawStream {
    pub handle: usize,
    /// `None` for the device's primary context.
    pub context: Option<ForeignContext>,
    /// The thread whose stream it is, for the per-thread default stream.
    pub thread: Option<ThreadId>,
}

/// A context of the device that is not its primary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ForeignContext {
    pub handle: usize,
    /// The SMs of a green context.
    pub sms: Option<u32>,
    /// The id of a context with memory of its own. A green context has the primary context's.
    pub address_space: Option<u64>,
}

impl RawStream {
    /// The default stream that all threads share. It takes turns with the next one of every thread.
    pub const LEGACY: usize = 1;
    /// A handle that means another stream on each thread.
    #[cfg_attr(not(any(feature = "cuda", test)), expect(dead_code))]
    pub const PER_THREAD: usize = 2;

    /// An ordinary stream of the primary context.
    pub fn primary(handle: usize) -> Self {
        Self { handle, context: None, thread: None }
    }

    /// No handle names another thread's default stream, so the legacy stream stands in for that.
    pub fn handle_on_this_thread(self) -> usize {
        match self.thread {
            Some(owner) if owner != thread::current().id() => Self::LEGACY,
            _ => self.handle,
        }
    }

    /// `None` if it sees the primary context's memory.
    pub fn address_space(self) -> Option<u64> {
        self.context?.address_space
    }
}

/// What an allocation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifetime {
    /// Memory that starts as zeros.
    Buffer,
    /// Memory that is not initialised, and comes from a pool that is kept at hand.
    Scratch,
}

/// A `CUevent` of the primary context.
#[derive(Debug)]
pub(crate) struct RawEvent(
    #[cfg_attr(not(any(feature = "cuda", test)), expect(dead_code))] pub usize,
);

/// What a device is and has.
#[derive(Debug)]
pub(crate) struct Properties {
    pub name: String,
    /// The CUDA ordinal, or `None` for the emulator.
    pub ordinal: Option<u32>,
    pub capability: u32,
    pub sms: u32,
    pub shared_bytes: u32,
    pub cache_bytes: u32,
    /// Whether it allocates and frees in stream order.
    pub has_pools: bool,
}

/// A kernel's parameter struct, as the GPU and as the emulator take it.
pub(crate) struct Arguments<'a> {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub params: *const (),
    pub body: &'a (dyn Fn() + Sync),
}

/// In every unsafe method, handles must be live and ranges of memory valid, and no other stream
/// may be using those ranges in a way that conflicts.
///
/// The provided methods suit a device that finishes its work before each call returns.
pub(crate) trait Backend: Send + Sync {
    fn properties(&self) -> &Properties;

    fn bank_counter(&self) -> Option<&BankCounter> {
        None
    }

    /// Waits for all streams.
    fn synchronize_device(&self) -> Result<()> {
        Ok(())
    }

    fn create_stream(&self) -> Result<RawStream>;
    /// Finds out whose stream `handle` is. `context` is its context, or 0 if the caller does not know.
    unsafe fn adopt_stream(&self, handle: usize, context: usize) -> Result<RawStream>;

    unsafe fn destroy_stream(&self, _stream: RawStream) -> Result<()> {
        Ok(())
    }

    unsafe fn synchronize(&self, _stream: RawStream) -> Result<()> {
        Ok(())
    }

    /// `None` unless the stream is being captured.
    unsafe fn capture_id(&self, _stream: RawStream) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Has the graph that the stream is being captured into keep the token for as long as it can run.
    unsafe fn give_to_graph(&self, _stream: RawStream, _token: Arc<()>) -> Result<()> {
        Ok(())
    }

    unsafe fn record_event(&self, stream: RawStream) -> Result<RawEvent> {
        Ok(RawEvent(stream.handle))
    }

    unsafe fn wait_for_event(&self, _stream: RawStream, _event: &RawEvent) -> Result<()> {
        Ok(())
    }

    unsafe fn synchronize_event(&self, _event: &RawEvent) -> Result<()> {
        Ok(())
    }

    unsafe fn destroy_event(&self, _event: &RawEvent) -> Result<()> {
        Ok(())
    }

    /// Calls `queue` once, and waits for its work. Returns how long that took, if there is a clock.
    unsafe fn time(&self, _stream: RawStream, queue: &mut dyn FnMut()) -> Result<Option<Duration>> {
        queue();
        Ok(None)
    }

    /// Allocates `bytes`, which is not 0, aligned to 256 bytes.
    unsafe fn allocate(&self, stream: RawStream, bytes: usize, lifetime: Lifetime) -> Result<u64>;
    unsafe fn free(&self, stream: RawStream, address: u64) -> Result<()>;
    unsafe fn write_zeros(&self, stream: RawStream, address: u64, bytes: usize) -> Result<()>;
    /// Returns when `bytes` is no longer needed.
    unsafe fn upload(&self, stream: RawStream, bytes: &[u8], address: u64) -> Result<()>;
    /// Returns when `bytes` is filled.
    unsafe fn download(&self, stream: RawStream, address: u64, bytes: &mut [u8]) -> Result<()>;

    /// Whether kernels on the stream can use another library's memory at this address.
    unsafe fn can_reach(&self, _stream: RawStream, _address: u64) -> Result<bool> {
        Ok(true)
    }

    fn encode_tensor_map(&self, map: &TensorMapBuilder) -> Result<[u64; 16]>;
    fn encode_im2col_map(&self, map: &Im2colBuilder) -> Result<[u64; 16]>;
    fn resident_clusters(&self, kernel: &RawKernel) -> Result<u32>;
    unsafe fn launch(
        &self,
        stream: RawStream,
        kernel: &RawKernel,
        grid: [u32; 3],
        arguments: Arguments<'_>,
    ) -> Result<()>;
}
