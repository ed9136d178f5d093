//! Work on `cudarc`'s streams and slices that nobody waits for.
//!
//! The borrows end before the work does. That is sound for the reason that `cudarc`'s own copies are: it
//! frees a slice in stream order, after the events that each use records.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DriverError, SyncOnDrop,
};

use super::ForeignStream;
use super::loans::Loans;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::graph::OnCapture;
use crate::slice::{Slice, SliceMut};
use crate::stream::Stream;

/// A slice or view of `cudarc`'s. The trait is sealed.
pub trait CudarcSlice<T>: DevicePtr<T> + Sealed {}

pub trait Sealed {}

macro_rules! slices {
    ($($memory:ty),*) => {$(
        impl<T> Sealed for $memory {}
        impl<T> CudarcSlice<T> for $memory {}
    )*};
}

slices!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);

/// Lends `cudarc`'s memory to Falchion for `'env`, which lasts until its work has been queued.
///
/// It stays on its thread, since `cudarc`'s per-thread stream is another one elsewhere.
pub struct Queue<'env> {
    loans: Loans,
    foreign: &'env Arc<CudaStream>,
    /// Dropping one tells its slice of the work queued so far.
    guards: RefCell<Vec<SyncOnDrop<'env>>>,
}

impl Device {
    /// Runs `work` with a stream and slices of `cudarc`'s, and does not wait for what it queues.
    ///
    /// `cudarc` orders that work with the slices' other uses, as it does its own. The stream may be any of
    /// its streams, and may be being captured. A graph keeps the [`Buffer`](crate::Buffer)s that it uses
    /// alive, and their uses on other streams take turns with its replays.
    pub fn enqueue<'env, T, E: From<Error>>(
        &self,
        stream: &'env Arc<CudaStream>,
        work: impl FnOnce(&Queue<'env>) -> Result<T, E>,
    ) -> Result<T, E> {
        let on_capture = OnCapture::Follow { _owner: stream.clone() };
        // SAFETY: the wrapper shares in owning the stream.
        let ours = unsafe { Stream::foreign(self, stream, on_capture) }?;
        let queue = Queue { loans: Loans::new(ours), foreign: stream, guards: RefCell::default() };
        let result = work(&queue)?;
        queue.finish()?;
        Ok(result)
    }
}

impl<'env> Queue<'env> {
    /// The foreign stream.
    pub fn stream(&self) -> &Stream {
        &self.loans.stream
    }

    /// Borrows a slice or view as elements of `T`, which must be the size of those it stores.
    pub fn slice<T: Pod, Stored: Pod>(
        &self,
        memory: &'env impl CudarcSlice<Stored>,
    ) -> Result<Slice<'_, T>> {
        let address = match self.bystander(memory.stream())? {
            Some(bystander) => {
                let address = memory.device_ptr(&bystander).0;
                self.catch_up_with(&bystander)?.then_some(address)
            }
            None => None,
        };
        let address = address.unwrap_or_else(|| self.guarded(memory.device_ptr(self.foreign)));
        self.parked_error()?;
        Ok(self.loans.lend::<T, Stored>(address, memory.len()))
    }

    /// Borrows a slice or view for writing, with the same rule for `T`.
    pub fn slice_mut<T: Pod, Stored: Pod>(
        &self,
        memory: &'env mut (impl CudarcSlice<Stored> + DevicePtrMut<Stored>),
    ) -> Result<SliceMut<'_, T>> {
        let address = match self.bystander(memory.stream())? {
            Some(bystander) => {
                let address = memory.device_ptr_mut(&bystander).0;
                self.catch_up_with(&bystander)?.then_some(address)
            }
            None => None,
        };
        let len = memory.len();
        let address = address.unwrap_or_else(|| self.guarded(memory.device_ptr_mut(self.foreign)));
        self.parked_error()?;
        Ok(SliceMut(self.loans.lend::<T, Stored>(address, len)))
    }

    /// A stream to wait for a slice's events in place of ours, which cannot while it is being captured
    /// if they were recorded before that. `home` is the stream that allocated the slice.
    fn bystander(&self, home: &Arc<CudaStream>) -> Result<Option<Arc<CudaStream>>> {
        if home.context() != self.foreign.context() {
            return Err(Error::WrongDevice("buffer"));
        }
        let has_events = home.context().is_managing_stream_synchronization();
        if !has_events || self.stream().capture_id()?.is_none() {
            return Ok(None);
        }
        home.context().new_stream().map(Some).map_err(error)
    }

    /// Returns true once the `bystander` has finished waiting. Returns false if it has been drawn into
    /// the capture: the slice's events are then the graph's, and our stream can wait for them itself.
    fn catch_up_with(&self, bystander: &Arc<CudaStream>) -> Result<bool> {
        // SAFETY: the wrapper is dropped first.
        let wrapper =
            unsafe { Stream::foreign(self.stream().device(), bystander, OnCapture::Trust) }?;
        match wrapper.capture_id()? {
            None => wrapper.synchronize().map(|()| true),
            Some(_) => self.foreign.join(bystander).map(|()| false).map_err(error),
        }
    }

    fn guarded(&self, (address, guard): (u64, SyncOnDrop<'env>)) -> u64 {
        self.guards.borrow_mut().push(guard);
        address
    }

    /// `cudarc` keeps the error of a failed wait or record in its context.
    fn parked_error(&self) -> Result<()> {
        CudaStream::context(self.foreign).check_err().map_err(error)
    }

    fn finish(&self) -> Result<()> {
        let (recalled, device) = (self.loans.recall(), &self.stream().device().0);
        if recalled.is_err() {
            // Nothing else would keep the memory for the other streams.
            device.late_error.keep(device.synchronize_device());
        }
        self.guards.borrow_mut().clear();
        recalled.and(self.parked_error())
    }
}

/// After an error or a panic too, the slices must learn of the work in flight.
impl Drop for Queue<'_> {
    fn drop(&mut self) {
        if !self.guards.get_mut().is_empty() {
            self.stream().device().0.late_error.keep(self.finish());
        }
    }
}

impl fmt::Debug for Queue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.foreign.handle()).finish()
    }
}

fn error(error: DriverError) -> Error {
    Error::Driver { call: "a call of cudarc", code: error.0 as u32, reason: error.to_string() }
}
