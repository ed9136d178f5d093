//! Which row of a scatter writes a row that several indices name.

use falchion_arch::short::THREADS;
use falchion_arch::short_kernel;
use falchion_arch::{atomic, global, thread};

/// A word for each row of a scatter's result. Once [found](Self::find), those that an index names hold the number of the
/// last such index. The others are never used, so they need not be cleared.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Owners {
    pub words: *mut u32,
    pub rows: u32,
    pub indices: *const u32,
    /// The number of the indices, and where device memory says how many of them count, or null if all do.
    pub count: u32,
    pub end: *const u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Params {
    owners: Owners,
    /// Whether this is the first launch, which clears the words that the second raises.
    is_clearing: bool,
}

/// # Safety
/// As for [`Owners::find`].
#[inline(always)]
unsafe fn claim(&Params { owners, is_clearing }: &Params) {
    let number = thread::block_idx_x() * THREADS + thread::thread_idx_x();
    // SAFETY: the conditions are the same, and only indices that exist and words that exist are used.
    unsafe {
        let end = if owners.end.is_null() { u32::MAX } else { global::load(owners.end) };
        if number >= owners.count.min(end) {
            return;
        }
        let row = global::load(owners.indices.add(number as usize));
        if row < owners.rows {
            let raise = |owner: u32| if is_clearing { 0 } else { owner.max(number) };
            atomic::update(owners.words.add(row as usize), raise);
        }
    }
}

short_kernel!(pub(crate) static CLAIM [CLAIM_ROWS, CLAIM_ROWS_DEPENDENT]: Params = claim, shared: 0);

#[cfg(not(target_arch = "nvptx64"))]
impl Owners {
    /// Queues the two launches that find the owners.
    ///
    /// # Safety
    /// The words, the indices and the end must be aligned memory of the stream's device. Nothing else may use the words
    /// meanwhile, or write the others. There are from 1 to 2³⁰ indices.
    pub unsafe fn find(self, stream: &falchion_runtime::Stream) -> falchion_runtime::Result<()> {
        let grid = [self.count.div_ceil(THREADS), 1, 1];
        // SAFETY: the caller vouches for the memory.
        let launch = |is_clearing| unsafe {
            CLAIM.launch(stream, grid, &Params { owners: self, is_clearing })
        };
        [true, false].into_iter().try_for_each(launch)
    }
}
