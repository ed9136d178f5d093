//! The foreign memory that one scope has borrowed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

use crate::error::Result;
use crate::slice::Slice;
use crate::stream::Stream;
use crate::usage::Usage;

/// A scope's stream, and the uses of each slice that it has lent.
#[derive(Debug)]
pub(super) struct Loans {
    /// A usage for each slice, since threads may use different slices at once. None leaves the list. The usages
    /// are dropped before the stream, which then need not mark its end for them.
    usages: Mutex<Vec<Arc<Usage>>>,
    pub stream: Stream,
}

impl Loans {
    pub fn new(stream: Stream) -> Self {
        Self { usages: Mutex::default(), stream }
    }

    /// `len` elements of `Stored` at `address`, viewed as `T`. The stream must already wait for their
    /// earlier uses, and other streams that take the slice will wait for this one.
    pub fn lend<T: Pod, Stored>(&self, address: u64, len: usize) -> Slice<'_, T> {
        const {
            let same =
                size_of::<T>() == size_of::<Stored>() && align_of::<T>() <= align_of::<Stored>();
            assert!(same, "foreign memory can only be viewed as elements of its own size");
        }
        let usage = Arc::new(Usage::lent_on(&self.stream));
        self.usages().push(Arc::clone(&usage));
        // SAFETY: the list keeps it for as long as `self` lives.
        Slice::new(address, len, unsafe { &*Arc::as_ptr(&usage) })
    }

    /// Makes the stream wait for every other stream that took a slice.
    pub fn recall(&self) -> Result<()> {
        self.usages().iter().try_for_each(|usage| usage.write_on(&self.stream))
    }

    fn usages(&self) -> MutexGuard<'_, Vec<Arc<Usage>>> {
        self.usages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
