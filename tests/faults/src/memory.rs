//! Device memory that can be viewed as any type.

use std::ops::Range;

use anyhow::Result;
use bytemuck::Pod;
use falchion::Stream;
use falchion::runtime::{Scratch, Slice, SliceMut};

/// An allocation of its own, which only the work of one stream may use.
#[derive(Debug)]
pub struct Memory<'a> {
    scratch: Scratch<'a>,
    bytes: usize,
    stream: &'a Stream,
}

impl<'a> Memory<'a> {
    /// Memory that holds anything.
    pub fn new(stream: &'a Stream, bytes: usize) -> Result<Self> {
        Ok(Self { scratch: stream.scratch(bytes)?, bytes, stream })
    }

    /// A copy of `data`.
    pub fn holding<T: Pod>(stream: &'a Stream, data: &[T]) -> Result<Self> {
        let memory = Self::new(stream, size_of_val(data))?;
        memory.write(0, bytemuck::cast_slice(data))?;
        Ok(memory)
    }

    /// The size of the allocation.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The address of a byte.
    pub fn address(&self, byte: usize) -> *mut u8 {
        self.scratch.device_ptr().wrapping_add(byte)
    }

    /// All whole elements of `T` in the allocation.
    pub fn slice<T: Pod>(&self) -> Slice<'_, T> {
        self.slice_mut().into_slice()
    }

    /// All whole elements of `T` in the allocation, for writing.
    pub fn slice_mut<T: Pod>(&self) -> SliceMut<'_, T> {
        // SAFETY: the memory is aligned for any type. Its one stream orders all uses, and frees it last.
        unsafe { SliceMut::from_raw(self.address(0).cast(), self.bytes / size_of::<T>()) }
    }

    /// Waits for the stream, and returns these bytes.
    pub fn read(&self, bytes: Range<usize>) -> Result<Vec<u8>> {
        Ok(self.slice().range(bytes)?.to_vec(self.stream)?)
    }

    /// Overwrites the bytes from `start` on.
    pub fn write(&self, start: usize, data: &[u8]) -> Result<()> {
        Ok(self.slice_mut().range(start..start + data.len())?.copy_from(self.stream, data)?)
    }
}
