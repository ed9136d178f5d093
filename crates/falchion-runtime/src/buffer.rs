//! Owned device memory.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::backend::Lifetime;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::release;
use crate::slice::{Slice, SliceMut};
use crate::stream::Stream;
use crate::usage::Usage;

/// The address of an empty buffer, aligned like any other.
pub(crate) const DANGLING: u64 = 256;

/// An array in device memory, aligned to 256 bytes. It is read, written and freed in stream order.
#[derive(Debug)]
pub struct Buffer<T> {
    address: u64,
    len: usize,
    usage: Usage,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Allocates `len` elements whose bytes are zero. A graph cannot capture this.
    pub fn zeros(stream: &Stream, len: usize) -> Result<Self> {
        // The memory would be the graph's, and would not exist until that runs.
        stream.require_running("allocate a buffer")?;
        let address = stream.allocate(len as u128 * size_of::<T>() as u128, Lifetime::Buffer)?;
        Ok(Self { address, len, usage: Usage::written_on(stream), element: PhantomData })
    }

    /// Allocates a copy of `data`.
    pub fn from_slice(stream: &Stream, data: &[T]) -> Result<Self> {
        let mut buffer = Self::zeros(stream, data.len())?;
        buffer.as_mut_slice().copy_from(stream, data)?;
        Ok(buffer)
    }

    /// Waits for the work that writes the buffer, and copies it to the host.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        self.as_slice().to_vec(stream)
    }

    /// Borrows the buffer for reading.
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::new(self.address, self.len, &self.usage)
    }

    /// Borrows the buffer for writing.
    pub fn as_mut_slice(&mut self) -> SliceMut<'_, T> {
        SliceMut(self.as_slice())
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds the memory.
    pub fn device(&self) -> &Device {
        &self.usage.device
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.address != DANGLING {
            // SAFETY: the memory is ours, and all its uses went through `usage`.
            unsafe { release::free(self.address, self.usage.take()) };
        }
    }
}

impl Stream {
    /// The address of `bytes` new bytes, or [`DANGLING`] for none.
    pub(crate) fn allocate(&self, bytes: u128, lifetime: Lifetime) -> Result<u64> {
        if isize::try_from(bytes).map_err(|_| Error::OutOfMemory(bytes))? == 0 {
            return Ok(DANGLING);
        }
        release::free_waiting();
        self.device().0.late_error.take()?;
        // SAFETY: the stream is live and the size is not 0.
        unsafe { self.device().0.allocate(self.raw, bytes as usize, lifetime) }
    }
}
