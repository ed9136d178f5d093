//! A GPU behind the CUDA driver, which is loaded at run time.

mod capture;
mod configuration;
mod context;
mod driver;
mod events;
mod kernels;
mod memory;
mod newer_forms;
mod tensor_map;

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys;

pub(crate) use self::context::current_ordinal;
use self::context::{Primary, first_error};
use self::driver::call;
use self::memory::Pool;
use crate::backend::{Arguments, Backend, Lifetime, Properties, RawEvent, RawStream};
use crate::error::{Error, Result};
use crate::im2col::Im2colBuilder;
use crate::late_error;
use crate::launch::RawKernel;
use crate::tensor_map::TensorMapBuilder;

pub(crate) struct Cuda {
    primary: Primary,
    properties: Properties,
    /// `None` on a device without memory pools, such as a vGPU.
    scratch: Option<Pool>,
}

impl Cuda {
    /// Unless it `may_use_pools`, it behaves as on a device that has none.
    pub fn open(ordinal: u32, may_use_pools: bool) -> Result<Self> {
        let primary = Primary::retain(ordinal)?;
        let mut properties = primary.properties(ordinal)?;
        properties.has_pools &= may_use_pools;
        let scratch = properties.has_pools.then(|| Pool::create(primary.context, ordinal));
        Ok(Self { scratch: scratch.transpose()?, primary, properties })
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        if let Some(pool) = self.scratch.take() {
            late_error::print(pool.destroy(self.primary.context));
        }
    }
}

impl RawStream {
    fn cu_stream(self) -> sys::CUstream {
        self.handle_on_this_thread() as sys::CUstream
    }
}

impl RawEvent {
    fn cu_event(&self) -> sys::CUevent {
        self.0 as sys::CUevent
    }
}

// Each unsafe block passes the driver the handles and ranges that the trait's contract vouches for,
// and pointers to locals.
#[expect(clippy::undocumented_unsafe_blocks)]
impl Backend for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn synchronize_device(&self) -> Result<()> {
        unsafe { call!(self.primary.context, cuCtxSynchronize()) }
    }

    fn create_stream(&self) -> Result<RawStream> {
        let (mut stream, flags) = (ptr::null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        unsafe { call!(self.primary.context, cuStreamCreate(&mut stream, flags as u32)) }?;
        Ok(RawStream::primary(stream as usize))
    }

    unsafe fn adopt_stream(&self, handle: usize, context: usize) -> Result<RawStream> {
        let stream = unsafe { self.primary.adopt(handle, context) }?;
        // Without pools, memory belongs to the primary context alone.
        match stream.address_space() {
            Some(_) if !self.properties.has_pools => Err(Error::WrongDevice("stream")),
            _ => Ok(stream),
        }
    }

    unsafe fn destroy_stream(&self, stream: RawStream) -> Result<()> {
        unsafe { call!(self.primary.context, cuStreamDestroy_v2(stream.cu_stream())) }
    }

    unsafe fn synchronize(&self, stream: RawStream) -> Result<()> {
        unsafe { call!(self.primary.of(stream), cuStreamSynchronize(stream.cu_stream())) }
    }

    unsafe fn capture_id(&self, stream: RawStream) -> Result<Option<u64>> {
        Ok(unsafe { self.captured(stream) }?.map(|(id, _)| id))
    }

    unsafe fn give_to_graph(&self, stream: RawStream, token: Arc<()>) -> Result<()> {
        match unsafe { self.captured(stream) }? {
            Some((_, graph)) => unsafe { self.retain_in((stream, graph), token) },
            None => Ok(()),
        }
    }

    unsafe fn record_event(&self, stream: RawStream) -> Result<RawEvent> {
        unsafe { self.mark(stream) }
    }

    unsafe fn wait_for_event(&self, stream: RawStream, event: &RawEvent) -> Result<()> {
        let context = self.primary.of(stream);
        unsafe { call!(context, cuStreamWaitEvent(stream.cu_stream(), event.cu_event(), 0)) }
    }

    unsafe fn synchronize_event(&self, event: &RawEvent) -> Result<()> {
        unsafe { call!(self.primary.context, cuEventSynchronize(event.cu_event())) }
    }

    unsafe fn destroy_event(&self, event: &RawEvent) -> Result<()> {
        unsafe { events::destroy(self.primary.context, event.cu_event()) }
    }

    unsafe fn time(&self, stream: RawStream, queue: &mut dyn FnMut()) -> Result<Option<Duration>> {
        unsafe { self.time_between_events(stream, queue) }.map(Some)
    }

    unsafe fn allocate(&self, stream: RawStream, bytes: usize, lifetime: Lifetime) -> Result<u64> {
        let address = unsafe { self.allocate_uninitialized(stream, bytes, lifetime) }?;
        if lifetime == Lifetime::Buffer
            && let Err(error) = unsafe { self.write_zeros(stream, address, bytes) }
        {
            return first_error(Err(error), unsafe { self.free(stream, address) });
        }
        Ok(address)
    }

    unsafe fn free(&self, stream: RawStream, address: u64) -> Result<()> {
        unsafe { self.deallocate(stream, address) }
    }

    unsafe fn write_zeros(&self, stream: RawStream, address: u64, bytes: usize) -> Result<()> {
        let context = self.primary.of(stream);
        unsafe { call!(context, cuMemsetD8Async(address, 0, bytes, stream.cu_stream())) }
    }

    // A copy involving pinned host memory is still running when the driver returns, so both
    // directions wait for the stream.
    unsafe fn upload(&self, stream: RawStream, bytes: &[u8], address: u64) -> Result<()> {
        let (context, host, len) = (self.primary.of(stream), bytes.as_ptr().cast(), bytes.len());
        unsafe { call!(context, cuMemcpyHtoDAsync_v2(address, host, len, stream.cu_stream())) }?;
        unsafe { self.synchronize(stream) }
    }

    unsafe fn download(&self, stream: RawStream, address: u64, bytes: &mut [u8]) -> Result<()> {
        let (context, len) = (self.primary.of(stream), bytes.len());
        let host = bytes.as_mut_ptr().cast();
        unsafe { call!(context, cuMemcpyDtoHAsync_v2(host, address, len, stream.cu_stream())) }?;
        unsafe { self.synchronize(stream) }
    }

    unsafe fn can_reach(&self, stream: RawStream, address: u64) -> Result<bool> {
        self.is_mapped(stream, address)
    }

    fn encode_tensor_map(&self, map: &TensorMapBuilder) -> Result<[u64; 16]> {
        tensor_map::encode(self.primary.context, map)
    }

    fn encode_im2col_map(&self, map: &Im2colBuilder) -> Result<[u64; 16]> {
        tensor_map::encode_im2col(self.primary.context, map)
    }

    fn resident_clusters(&self, kernel: &RawKernel) -> Result<u32> {
        let home = self.primary.kernel_home(RawStream::primary(0));
        kernels::resident_clusters(home, &self.properties, kernel)
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        kernel: &RawKernel,
        grid: [u32; 3],
        arguments: Arguments<'_>,
    ) -> Result<()> {
        let function = kernels::function(self.primary.kernel_home(stream), kernel)?;
        let is_early = kernel.is_dependent
            && configuration::can_start_early(&self.primary.driver, &self.properties);
        let mut attributes = configuration::attributes(kernel, is_early);
        let config = configuration::new(kernel, grid, stream.cu_stream(), &mut attributes);
        let (mut params, extra) = (arguments.params.cast_mut().cast(), ptr::null_mut());
        let context = self.primary.of(stream);
        unsafe { call!(context, cuLaunchKernelEx(&config, function, &mut params, extra)) }
    }
}
