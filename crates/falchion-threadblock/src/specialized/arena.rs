//! Sharing out a block's shared memory.

use falchion_arch::shared::{self, SharedPtr};
use falchion_warp::SwizzledTile;

/// The shared memory that no part has taken yet. [`Roles::run`](super::Roles::run) makes it.
///
/// Tiles come from its start and barriers from its end, so alignment wastes nothing, and a block needs
/// just the sum of its parts' `shared_bytes`. Every address folds to a constant.
#[derive(Debug)]
pub struct Arena {
    start: u32,
    end: u32,
    pub(super) consumers: u32,
    /// The index in the block of the first consumer's first warp.
    pub(super) first_consumer_warp: u32,
}

impl Arena {
    #[inline(always)]
    pub(super) fn new(bytes: u32, consumers: u32, first_consumer_warp: u32) -> Self {
        Self { start: 0, end: bytes, consumers, first_consumer_warp }
    }

    /// Takes a multiple of 1024 `bytes`, which are aligned as a swizzled tile must be.
    #[inline(always)]
    #[track_caller]
    pub fn tiles<T>(&mut self, bytes: u32) -> SharedPtr<T> {
        assert!(
            bytes.is_multiple_of(SwizzledTile::ALIGNMENT),
            "tiles take multiples of 1024 bytes"
        );
        self.require(bytes);
        self.start += bytes;
        shared::base().byte_offset(self.start - bytes)
    }

    /// Takes the `bytes` for some barriers, at 8 each.
    #[inline(always)]
    #[track_caller]
    pub fn barriers(&mut self, bytes: u32) -> SharedPtr<u64> {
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
