//! The memory pool behind scratch memory.

use std::{mem, ptr};

use cudarc::driver::sys;

use super::context::{Context, call};
use crate::error::Result;

/// What the pool keeps through a synchronisation. The default pool keeps nothing, so that the next
/// allocation maps memory again, and its settings are shared with every library in the process.
const KEPT_BYTES: u64 = 256 << 20;

/// A `CUmemoryPool`. It holds no memory until it is first used.
pub(super) struct Pool(usize);

impl Pool {
    pub fn create(context: &Context, ordinal: u32) -> Result<Self> {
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
        // SAFETY: this attribute is a `u64`, and nothing else has seen the pool.
        unsafe {
            call!(context, cuMemPoolSetAttribute(handle, threshold, (&raw mut kept).cast()))
                .inspect_err(|_| pool.destroy(context))?;
        }
        Ok(pool)
    }

    pub fn handle(&self) -> sys::CUmemoryPool {
        self.0 as sys::CUmemoryPool
    }

    /// # Safety
    /// The pool must not be used again.
    pub unsafe fn destroy(&self, context: &Context) {
        // SAFETY: the pool is ours, and the driver lets queued frees finish.
        _ = unsafe { call!(context, cuMemPoolDestroy(self.handle())) };
    }
}
