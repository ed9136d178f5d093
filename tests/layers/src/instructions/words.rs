//! Global memory as the test kernels see it.

use falchion_arch::shared::SharedPtr;
use falchion_arch::{global, thread};

/// An array of words in global memory. Past its end a read gives 0 and a write does nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Words {
    pointer: *mut u32,
    len: u32,
}

/// The parameter of a kernel that computes one array from another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Transfer {
    /// What the kernel reads.
    pub input: Words,
    /// What the kernel writes.
    pub output: Words,
}

impl Words {
    /// Wraps device memory.
    ///
    /// # Safety
    /// The words must be valid while a kernel uses them, and its threads must not race on them.
    pub unsafe fn new(pointer: *mut u32, len: usize) -> Self {
        Self { pointer, len: len as u32 }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> u32 {
        self.len
    }

    #[inline(always)]
    pub(crate) fn pointer(self) -> *mut u32 {
        self.pointer
    }

    #[inline(always)]
    pub(crate) fn get(self, index: u32) -> u32 {
        // SAFETY: the index is in range.
        if index < self.len { unsafe { global::load(self.pointer.add(index as usize)) } } else { 0 }
    }

    #[inline(always)]
    pub(crate) fn set(self, index: u32, value: u32) {
        if index < self.len {
            // SAFETY: the index is in range.
            unsafe { global::store(self.pointer.add(index as usize), value) };
        }
    }

    /// Writes `values` as the record of this number.
    #[inline(always)]
    pub(crate) fn set_record<const N: usize>(self, record: u32, values: [u32; N]) {
        for (field, &value) in values.iter().enumerate() {
            self.set(record * N as u32 + field as u32, value);
        }
    }

    /// The block copies all the words to shared memory.
    #[inline(always)]
    pub(crate) fn copy_to_shared(self, destination: SharedPtr<u32>) {
        share_out(self.len, |index| destination.offset(index).store(self.get(index)));
    }

    /// The block copies `count` words from shared memory, as the record of this number.
    #[inline(always)]
    pub(crate) fn copy_from_shared(self, record: u32, source: SharedPtr<u32>, count: u32) {
        share_out(count, |index| self.set(record * count + index, source.offset(index).load()));
    }
}

/// Divides the indices below `count` among the threads of a one-dimensional block.
#[inline(always)]
pub(crate) fn share_out(count: u32, mut visit: impl FnMut(u32)) {
    let (mut index, step) = (thread::thread_idx_x(), thread::block_dim_x());
    while index < count {
        visit(index);
        index += step;
    }
}
