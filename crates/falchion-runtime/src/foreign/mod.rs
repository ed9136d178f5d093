//! Buffers and streams of other libraries, used in place.

#[cfg(feature = "cudarc-0-19")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;

use std::ffi::c_void;
use std::marker::PhantomData;

use bytemuck::Pod;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::slice::{Slice, SliceMut};
use crate::stream::Stream;
use crate::usage::Usage;

/// A stream of another library. The features `cust` and `cudarc-0-19` implement this.
///
/// # Safety
/// The handle must be a `CUstream` that lives while `self` is borrowed.
pub unsafe trait ForeignStream {
    /// The `CUstream`.
    fn handle(&self) -> *mut c_void;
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
    /// As [`ForeignSlice::for_reading`], with the earlier reads ordered too.
    fn for_writing(&mut self) -> (u64, usize, Option<&dyn ForeignStream>) {
        self.for_reading()
    }
}

/// Lends foreign memory to Falchion for `'env`, which lasts until its work has finished.
#[derive(Debug)]
pub struct Scope<'env> {
    stream: Stream,
    usage: Usage,
    borrows: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl Device {
    /// Runs `work` with another library's stream and buffers, then waits for all that it queued.
    ///
    /// To queue work without waiting, use the unsafe [`Stream::from_raw`] and [`Slice::from_raw`].
    pub fn scope<'env, T, E: From<Error>>(
        &self,
        stream: &'env impl ForeignStream,
        work: impl FnOnce(&Scope<'env>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the stream is borrowed for longer than the scope lives.
        let stream = unsafe { Stream::from_raw(self, stream.handle()) }?;
        let scope = Scope { usage: Usage::written_on(&stream), stream, borrows: PhantomData };
        let result = work(&scope)?;
        scope.finish()?;
        Ok(result)
    }
}

impl<'env> Scope<'env> {
    /// The foreign stream.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Borrows foreign memory as elements of `T`, which must be the size of those it stores: a
    /// library that cannot hold `bf16` lends `u16`.
    pub fn slice<T: Pod, S: ForeignSlice + ?Sized>(&self, memory: &'env S) -> Result<Slice<'_, T>> {
        self.adopt::<T, S::Element>(memory.for_reading())
    }

    /// Borrows foreign memory for writing, with the same rule for `T`.
    pub fn slice_mut<T: Pod, S: ForeignSliceMut + ?Sized>(
        &self,
        memory: &'env mut S,
    ) -> Result<SliceMut<'_, T>> {
        self.adopt::<T, S::Element>(memory.for_writing()).map(SliceMut)
    }

    fn adopt<T: Pod, Stored>(
        &self,
        (address, len, home): (u64, usize, Option<&dyn ForeignStream>),
    ) -> Result<Slice<'_, T>> {
        const {
            let same =
                size_of::<T>() == size_of::<Stored>() && align_of::<T>() <= align_of::<Stored>();
            assert!(same, "foreign memory can only be viewed as elements of its own size");
        }
        let device = self.stream.device();
        if len > 0 && !device.0.owns_memory(address) {
            return Err(Error::WrongDevice("buffer"));
        }
        if let Some(home) = home {
            // SAFETY: the stream is borrowed for longer than this wrapper lives.
            let home = unsafe { Stream::from_raw(device, home.handle()) }?;
            self.stream.wait_for(&home.history)?;
        }
        // Other streams that take the slice will wait for this one.
        self.usage.write_on(&self.stream)?;
        Ok(Slice::new(address, len, &self.usage))
    }

    fn finish(&self) -> Result<()> {
        self.usage.write_on(&self.stream)?;
        self.stream.synchronize()
    }
}

/// An error or a panic must not end the borrows while work is in flight either.
impl Drop for Scope<'_> {
    fn drop(&mut self) {
        _ = self.finish();
    }
}
