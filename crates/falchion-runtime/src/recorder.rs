//! A device for tests, which runs nothing and records how its streams are ordered.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use crate::backend::{Arguments, Backend, Lifetime, Properties, RawEvent, RawStream};
use crate::{Device, Error, RawKernel, Result, Stream, TensorMapBuilder};

/// Streams are named by their handles.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Wait { on: usize, until: usize },
    Synchronize(usize),
    SynchronizeDevice,
    Launch(usize),
    Free,
}

impl Call {
    pub fn wait(on: &Stream, until: &Stream) -> Self {
        Self::Wait { on: on.raw.handle, until: until.raw.handle }
    }
}

pub(crate) struct Recorder {
    properties: Properties,
    next_handle: AtomicUsize,
    /// The stream that is being captured, and the capture's id.
    captured: Mutex<Option<(usize, u64)>>,
    /// What the graphs keep.
    tokens: Mutex<Vec<Arc<()>>>,
    calls: Mutex<Vec<Call>>,
    pub fails_to_free: AtomicBool,
}

impl Recorder {
    pub fn with_streams<const COUNT: usize>() -> (Arc<Self>, [Stream; COUNT]) {
        Self::new(true)
    }

    pub fn new<const COUNT: usize>(has_pools: bool) -> (Arc<Self>, [Stream; COUNT]) {
        let recorder = Arc::new(Self {
            properties: Properties {
                name: "recorder".to_owned(),
                ordinal: None,
                capability: 0,
                sms: 0,
                shared_bytes: 0,
                cache_bytes: 0,
                has_pools,
            },
            next_handle: AtomicUsize::new(RawStream::PER_THREAD + 1),
            captured: Mutex::default(),
            tokens: Mutex::default(),
            calls: Mutex::default(),
            fails_to_free: AtomicBool::new(false),
        });
        let device = Device::new(recorder.clone());
        (recorder, [(); COUNT].map(|()| device.new_stream().unwrap()))
    }

    /// Begins to capture `stream`, or ends the capture.
    pub fn capture(&self, stream: Option<&Stream>) {
        let id = self.next_handle.fetch_add(1, Relaxed) as u64;
        *self.captured.lock().unwrap() = stream.map(|stream| (stream.raw.handle, id));
    }

    pub fn destroy_graphs(&self) {
        self.tokens.lock().unwrap().clear();
    }

    /// The calls since the last time.
    pub fn take(&self) -> Vec<Call> {
        mem::take(&mut self.calls.lock().unwrap())
    }

    fn record(&self, call: Call) -> Result<()> {
        self.calls.lock().unwrap().push(call);
        Ok(())
    }
}

impl Backend for Recorder {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn synchronize_device(&self) -> Result<()> {
        self.record(Call::SynchronizeDevice)
    }

    fn create_stream(&self) -> Result<RawStream> {
        Ok(RawStream::primary(self.next_handle.fetch_add(1, Relaxed)))
    }

    unsafe fn adopt_stream(&self, handle: usize, _: usize) -> Result<RawStream> {
        let thread = (handle == RawStream::PER_THREAD).then(|| thread::current().id());
        Ok(RawStream { thread, ..RawStream::primary(handle) })
    }

    unsafe fn synchronize(&self, stream: RawStream) -> Result<()> {
        self.record(Call::Synchronize(stream.handle))
    }

    unsafe fn capture_id(&self, stream: RawStream) -> Result<Option<u64>> {
        let captured = *self.captured.lock().unwrap();
        Ok(captured.filter(|&(handle, _)| handle == stream.handle).map(|(_, id)| id))
    }

    unsafe fn give_to_graph(&self, _: RawStream, token: Arc<()>) -> Result<()> {
        self.tokens.lock().unwrap().push(token);
        Ok(())
    }

    unsafe fn wait_for_event(&self, on: RawStream, event: &RawEvent) -> Result<()> {
        self.record(Call::Wait { on: on.handle, until: event.0 })
    }

    unsafe fn synchronize_event(&self, event: &RawEvent) -> Result<()> {
        self.record(Call::Synchronize(event.0))
    }

    unsafe fn allocate(&self, _: RawStream, _: usize, _: Lifetime) -> Result<u64> {
        Ok(1 << 20)
    }

    unsafe fn free(&self, _: RawStream, _: u64) -> Result<()> {
        match self.fails_to_free.load(Relaxed) {
            true => Err(Error::Driver { call: "free", code: 1, reason: "as told".to_owned() }),
            false => self.record(Call::Free),
        }
    }

    unsafe fn write_zeros(&self, _: RawStream, _: u64, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn upload(&self, _: RawStream, _: &[u8], _: u64) -> Result<()> {
        Ok(())
    }

    unsafe fn download(&self, _: RawStream, _: u64, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    fn encode_tensor_map(&self, _: &TensorMapBuilder) -> Result<[u64; 16]> {
        Ok([0; 16])
    }

    fn encode_im2col_map(&self, _: &crate::Im2colBuilder) -> Result<[u64; 16]> {
        Ok([0; 16])
    }

    fn resident_clusters(&self, _: &RawKernel) -> Result<u32> {
        Ok(0)
    }

    unsafe fn launch(&self, on: RawStream, _: &RawKernel, _: [u32; 3], _: Arguments) -> Result<()> {
        self.record(Call::Launch(on.handle))
    }
}
