//! Buffers and streams of other libraries, used in place.

#[cfg(feature = "cudarc-0-19")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "cudarc-0-19")]
mod enqueue;
mod loans;
mod scope;

use std::ffi::c_void;

use bytemuck::Pod;

#[cfg(feature = "cudarc-0-19")]
pub use self::enqueue::{CudarcSlice, Queue};
pub use self::scope::Scope;

/// A stream of another library. The features `cust` and `cudarc-0-19` implement this.
///
/// # Safety
/// The handles must be a `CUstream` and its context, which live while `self` is borrowed.
pub unsafe trait ForeignStream {
    /// The `CUstream`.
    fn handle(&self) -> *mut c_void;

    /// Its `CUcontext`, or null to have that found as [`Stream::from_raw`](crate::Stream::from_raw) does.
    fn context_handle(&self) -> *mut c_void {
        std::ptr::null_mut()
    }
}

/// Device memory of another library. The features `cust` and `cudarc-0-19` implement this.
///
/// # Safety
/// The memory must stay allocated while `self` is borrowed, and every bit pattern must be valid in it.
pub unsafe trait ForeignSlice {
    /// The type that the library stores.
    type Element: Pod;

    /// The address, the number of elements, and the stream on which the library has ordered the
    /// memory's earlier writes, if it tracks them.
    fn for_reading(&self) -> (u64, usize, Option<&dyn ForeignStream>);
}

/// Device memory of another library that may be written.
///
/// # Safety
/// Nothing else may reach the memory while `self` is borrowed mutably.
pub unsafe trait ForeignSliceMut: ForeignSlice {
    /// Does what [`ForeignSlice::for_reading`] does, and orders the earlier reads too.
    fn for_writing(&mut self) -> (u64, usize, Option<&dyn ForeignStream>) {
        self.for_reading()
    }
}
