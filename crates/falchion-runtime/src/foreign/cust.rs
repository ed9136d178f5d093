//! `cust`'s streams and buffers. Its safe copies and fills go to the legacy default stream, and may
//! still be running when they return, so a scope waits for that stream.
//!
//! A `DeviceSlice` cannot be lent, since safe code can copy one and keep it after its buffer is gone.

use std::ffi::c_void;

use bytemuck::Pod;
use cust::memory::{DeviceBuffer, DeviceCopy};

use super::{ForeignSlice, ForeignSliceMut, ForeignStream};
use crate::backend::RawStream;

// SAFETY: the stream owns its handle.
unsafe impl ForeignStream for cust::stream::Stream {
    fn handle(&self) -> *mut c_void {
        self.as_inner().cast()
    }
}

struct LegacyStream;

// SAFETY: every context has that stream.
unsafe impl ForeignStream for LegacyStream {
    fn handle(&self) -> *mut c_void {
        RawStream::LEGACY as *mut c_void
    }
}

// SAFETY: the buffer owns its memory, and `T` is plain data.
unsafe impl<T: DeviceCopy + Pod> ForeignSlice for DeviceBuffer<T> {
    type Element = T;

    fn for_reading(&self) -> (u64, usize, Option<&dyn ForeignStream>) {
        (self.as_device_ptr().as_raw(), self.len(), Some(&LegacyStream))
    }
}

// SAFETY: `cust` itself writes the memory through `&mut self`.
unsafe impl<T: DeviceCopy + Pod> ForeignSliceMut for DeviceBuffer<T> {}
