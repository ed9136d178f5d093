//! Borrowed device memory.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::error::{Error, Result};
use crate::stream::Stream;
use crate::usage::Usage;

/// A run of elements in device memory that may be read.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a, T> {
    address: u64,
    len: usize,
    /// `None` for raw memory, whose uses its owner orders.
    usage: Option<&'a Usage>,
    element: PhantomData<&'a [T]>,
}

/// A run of elements in device memory that may be written.
#[derive(Debug)]
pub struct SliceMut<'a, T>(pub(crate) Slice<'a, T>);

impl<'a, T: Pod> Slice<'a, T> {
    pub(crate) fn new(address: u64, len: usize, usage: &'a Usage) -> Self {
        Self { address, len, usage: Some(usage), element: PhantomData }
    }

    /// Wraps a device pointer.
    ///
    /// # Safety
    /// `len` aligned elements at `pointer` must be memory of the device that the slice is used on.
    /// They must stay allocated and unwritten until the work that reads them has finished, which
    /// may be after `'a` ends.
    pub unsafe fn from_raw(pointer: *const T, len: usize) -> Self {
        Self { address: pointer as u64, len, usage: None, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first element, for checking its alignment. This orders no work.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The elements in `range`.
    pub fn range(self, range: Range<usize>) -> Result<Self> {
        if range.start > range.end || range.end > self.len {
            let len = self.len;
            return Err(Error::InvalidView(format!(
                "{range:?} is outside a slice of {len} elements"
            )));
        }
        let address = self.address + (range.start * size_of::<T>()) as u64;
        Ok(Self { address, len: range.len(), ..self })
    }

    /// The same memory as elements of another type, which has the same size and no greater alignment.
    pub fn cast<U: Pod>(self) -> Slice<'a, U> {
        const {
            assert!(
                size_of::<U>() == size_of::<T>() && align_of::<U>() <= align_of::<T>(),
                "the types must be laid out alike"
            );
        }
        Slice { address: self.address, len: self.len, usage: self.usage, element: PhantomData }
    }

    /// The bytes of the first `len` elements, which the slice must have.
    pub(crate) fn leading_bytes(self, len: usize) -> Slice<'a, u8> {
        let Self { address, usage, .. } = self;
        Slice { address, len: len * size_of::<T>(), usage, element: PhantomData }
    }

    /// The address, for work that is queued on `stream` while this borrow lasts.
    ///
    /// The stream is made to wait for the memory's last write.
    pub fn device_ptr(&self, stream: &Stream) -> Result<*const T> {
        self.usage.map_or(Ok(()), |usage| usage.read_on(stream))?;
        Ok(self.address as *const T)
    }

    /// Orders `stream` as for a write, on behalf of whoever made this slice from a mutable one.
    ///
    /// # Safety
    /// No other thread may be using the memory's buffer.
    #[doc(hidden)]
    pub unsafe fn order_write(&self, stream: &Stream) -> Result<()> {
        self.usage.map_or(Ok(()), |usage| usage.write_on(stream))
    }

    /// Waits for the work that writes these elements, and copies them to the host.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        stream.prepare_to_wait("copy to the host")?;
        let address = self.device_ptr(stream)? as u64;
        let mut data = host_zeros(self.len)?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut data);
        if !bytes.is_empty() {
            // SAFETY: the slice is valid, and the stream is ordered after its writers.
            unsafe { stream.device().0.download(stream.raw, address, bytes) }?;
        }
        Ok(data)
    }
}

impl<'a, T: Pod> SliceMut<'a, T> {
    /// Wraps a device pointer.
    ///
    /// # Safety
    /// As for [`Slice::from_raw`], and nothing else may read the elements meanwhile either. So no
    /// input of the same call may overlap them, which is not detected.
    pub unsafe fn from_raw(pointer: *mut T, len: usize) -> Self {
        // SAFETY: the caller's promise is the stronger one.
        Self(unsafe { Slice::from_raw(pointer, len) })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Borrows the elements for reading.
    pub fn as_slice(&self) -> Slice<'_, T> {
        self.0
    }

    /// Gives up the right to write, for the rest of the borrow.
    pub fn into_slice(self) -> Slice<'a, T> {
        self.0
    }

    /// Borrows the elements for a shorter time.
    pub fn reborrow(&mut self) -> SliceMut<'_, T> {
        SliceMut(self.0)
    }

    /// The elements in `range`.
    pub fn range(self, range: Range<usize>) -> Result<Self> {
        self.0.range(range).map(Self)
    }

    /// The address, for work that is queued on `stream` while this borrow lasts.
    ///
    /// The stream is made to wait for every earlier use of the memory.
    pub fn device_ptr_mut(&mut self, stream: &Stream) -> Result<*mut T> {
        // SAFETY: the whole buffer is borrowed exclusively.
        unsafe { self.0.order_write(stream) }?;
        Ok(self.0.address as *mut T)
    }

    /// Overwrites the elements with `data`, which must be as long.
    pub fn copy_from(&mut self, stream: &Stream, data: &[T]) -> Result<()> {
        if data.len() != self.0.len {
            let (given, len) = (data.len(), self.0.len);
            return Err(Error::InvalidView(format!(
                "{given} elements cannot fill a slice of {len}"
            )));
        }
        stream.prepare_to_wait("copy from the host")?;
        let (address, bytes) = (self.device_ptr_mut(stream)? as u64, bytemuck::cast_slice(data));
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the slice is valid and as long, and the stream is ordered after its other users.
        unsafe { stream.device().0.upload(stream.raw, bytes, address) }
    }
}

/// The host's side of a copy, which may well be larger than its memory.
pub(crate) fn host_zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::OutOfHostMemory(len as u128 * size_of::<T>() as u128))
}

#[cfg(test)]
mod tests {
    use crate::recorder::Recorder;
    use crate::{Buffer, DeviceMatrix, Error};

    #[test]
    fn a_copy_that_the_host_cannot_hold_is_an_error() {
        let (_, [stream]) = Recorder::with_streams();
        let copy = Buffer::<u32>::zeros(&stream, 1 << 60).unwrap().to_vec(&stream);
        assert!(matches!(copy, Err(Error::OutOfHostMemory(bytes)) if bytes == 1 << 62));
        let copy = DeviceMatrix::<u8>::zeros(&stream, 1 << 30, 1 << 30).unwrap().to_vec(&stream);
        assert!(matches!(copy, Err(Error::OutOfHostMemory(_))));
    }
}
