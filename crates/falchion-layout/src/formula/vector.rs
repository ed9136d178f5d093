//! Elements one after another.

use crate::ValidityError;
use crate::validity::{Expected, require};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Vector;

impl Vector {
    #[inline(always)]
    pub const fn offset(self, _: [u64; 1], index: u32) -> u64 {
        index as u64
    }

    #[inline(always)]
    pub const fn inverse(self, _: [u64; 1], offset: u64) -> u32 {
        offset as u32
    }

    pub const fn packed(self, _: u32) -> [u64; 1] {
        [1]
    }

    pub const fn capacity(self, _: [u64; 1], length: u32) -> u64 {
        length as u64
    }

    pub const fn check(self, [stride]: [u64; 1], _: u32) -> Result<(), ValidityError> {
        require(stride, Expected::Exactly(1), "the stride of a packed vector must be 1")
    }
}
