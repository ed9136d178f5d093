//! Allocating and freeing: in stream order from pools, or at once on a device that has none.

use std::{mem, ptr};

use cudarc::driver::sys::{self, CUpointer_attribute as Attribute, CUresult};

use super::Cuda;
use super::context::{Context, first_error};
use super::driver::{self, call};
use crate::backend::{Lifetime, RawStream};
use crate::error::{Error, Result};

/// What the pool keeps through a synchronisation. The default pool keeps nothing, so that the next
/// allocation maps memory again, and its settings are shared with every library in the process.
const KEPT_BYTES: u64 = 256 << 20;

/// The `CUmemoryPool` behind scratch memory. It holds no memory until it is first used.
pub(super) struct Pool(usize);

impl Pool {
    pub fn create(context: Context, ordinal: u32) -> Result<Self> {
        let location = [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32, ordinal];
        // SAFETY: zero is every field's default. A location is a kind and an ordinal, under names
        // that differ between CUDA versions.
        let properties = unsafe {
            sys::CUmemPoolProps {
                allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location: mem::transmute::<[u32; 2], sys::CUmemLocation>(location),
                ..mem::zeroed()
            }
        };
        let (mut handle, mut kept) = (ptr::null_mut(), KEPT_BYTES);
        // SAFETY: the call reads one local and writes another.
        unsafe { call!(context, cuMemPoolCreate(&mut handle, &properties)) }?;
        let pool = Self(handle as usize);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: this attribute is a `u64`.
        match unsafe {
            call!(context, cuMemPoolSetAttribute(handle, threshold, (&raw mut kept).cast()))
        } {
            Ok(()) => Ok(pool),
            Err(error) => first_error(Err(error), pool.destroy(context)),
        }
    }

    pub fn destroy(self, context: Context) -> Result<()> {
        // SAFETY: the pool is ours, and the driver lets queued frees finish.
        unsafe { call!(context, cuMemPoolDestroy(self.0 as sys::CUmemoryPool)) }
    }
}

impl Cuda {
    /// # Safety
    /// The stream must be live.
    pub(super) unsafe fn allocate_uninitialized(
        &self,
        stream: RawStream,
        bytes: usize,
        lifetime: Lifetime,
    ) -> Result<u64> {
        let (mut address, context, stream) = (0, self.primary.of(stream), stream.cu_stream());
        // SAFETY: the caller vouches for the stream, and each call writes one local.
        let allocated = unsafe {
            match (&self.scratch, lifetime) {
                (None, _) => call!(self.primary.context, cuMemAlloc_v2(&mut address, bytes)),
                (Some(_), Lifetime::Buffer) => {
                    call!(context, cuMemAllocAsync(&mut address, bytes, stream))
                }
                (Some(Pool(pool)), Lifetime::Scratch) => {
                    call!(context, cuMemAllocFromPoolAsync(&mut address, bytes, *pool as _, stream))
                }
            }
        };
        match allocated {
            Err(error) if driver::is(&error, CUresult::CUDA_ERROR_OUT_OF_MEMORY) => {
                Err(Error::OutOfMemory(bytes as u128))
            }
            other => other.map(|()| address),
        }
    }

    /// # Safety
    /// The stream must be live, and ordered after every use of this allocation.
    pub(super) unsafe fn deallocate(&self, stream: RawStream, address: u64) -> Result<()> {
        let (context, stream) = (self.primary.of(stream), stream.cu_stream());
        // SAFETY: the caller vouches for both.
        unsafe {
            if self.scratch.is_some() {
                return call!(context, cuMemFreeAsync(address, stream));
            }
            call!(context, cuStreamSynchronize(stream))?;
            call!(self.primary.context, cuMemFree_v2(address))
        }
    }

    /// Whether kernels on `stream` can use the memory at `address`.
    pub(super) fn is_mapped(&self, stream: RawStream, address: u64) -> Result<bool> {
        let (mut ordinal, mut owner): (u32, sys::CUcontext) = (u32::MAX, ptr::null_mut());
        let mut attributes = [
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            Attribute::CU_POINTER_ATTRIBUTE_CONTEXT,
        ];
        let mut values = [(&raw mut ordinal).cast(), (&raw mut owner).cast()];
        let (attributes, values) = (attributes.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the call writes the two locals. It does not fail on an address that it does not know.
        unsafe {
            call!(self.primary.of(stream), cuPointerGetAttributes(2, attributes, values, address))
        }?;
        if Some(ordinal) != self.properties.ordinal {
            return Ok(false);
        }
        // SAFETY: the context of live memory is alive. Memory from a pool has none, and all can use it.
        let home = unsafe { self.primary.describe(owner) }?;
        Ok(owner.is_null() || home.and_then(|it| it.address_space) == stream.address_space())
    }
}
