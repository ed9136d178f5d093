//! `cudarc`'s streams, slices and views.
//!
//! Asking for a pointer makes the slice's own stream wait for its earlier uses. The guard that comes
//! with the pointer can go at once: a scope's work is over before the borrow is.

use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice,
};

use super::{ForeignSlice, ForeignSliceMut, ForeignStream};

// SAFETY: the stream owns its handle.
unsafe impl ForeignStream for Arc<CudaStream> {
    fn handle(&self) -> *mut c_void {
        self.cu_stream().cast()
    }

    fn context_handle(&self) -> *mut c_void {
        self.context().cu_ctx().cast()
    }
}

macro_rules! lend {
    (read $($memory:ty),*) => {$(
        // SAFETY: `cudarc` ties the memory to the value, and `T` is plain data.
        unsafe impl<T: Pod> ForeignSlice for $memory {
            type Element = T;

            fn for_reading(&self) -> (u64, usize, Option<&dyn ForeignStream>) {
                let home = DeviceSlice::stream(self);
                (self.device_ptr(home).0, self.len(), Some(home))
            }
        }
    )*};
    (write $($memory:ty),*) => {$(
        // SAFETY: `cudarc` itself writes the memory through `&mut self`.
        unsafe impl<T: Pod> ForeignSliceMut for $memory {
            fn for_writing(&mut self) -> (u64, usize, Option<&dyn ForeignStream>) {
                let home = Arc::clone(DeviceSlice::stream(self));
                let address = self.device_ptr_mut(&home).0;
                (address, self.len(), Some(DeviceSlice::stream(self)))
            }
        }
    )*};
}

lend!(read CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
lend!(write CudaSlice<T>, CudaViewMut<'_, T>);
