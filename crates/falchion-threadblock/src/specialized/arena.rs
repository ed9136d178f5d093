//! Sharing out a block's shared memory.

use falchion_arch::shared::{self, SharedPtr};

/// The shared memory that no part has taken yet. [`Roles::run`](super::Roles::run) makes it.
///
/// Tiles come from its start and barriers from its end, so alignment wastes nothing, and a block needs
/// just the sum of its parts' `shared_bytes`. Every address folds to a constant.
#[derive(Debug)]
pub struct Arena {
    start: u32,
    end: u32,
    pub(super) consumers: u32,
}

impl Arena {
    #[inline(always)]
    pub(super) fn new(bytes: u32, consumers: u32) -> Self {
        Self { start: 0, end: bytes, consumers }
    }

    /// Whole swizzled tiles are a multiple of their alignment, so the next is aligned too.
    #[inline(always)]
    #[track_caller]
    pub(super) fn tiles<T>(&mut self, bytes: u32) -> SharedPtr<T> {
        self.require(bytes);
        self.start += bytes;
        shared::base().byte_offset(self.start - bytes)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn barriers(&mut self, bytes: u32) -> SharedPtr<u64> {
        self.require(bytes);
        self.end -= bytes;
        shared::base().byte_offset(self.end)
    }

    #[inline(always)]
    #[track_caller]
    fn require(&self, bytes: u32) {
        assert!(bytes <= self.end - self.start, "`SHARED_BYTES` must count every part");
    }
}
