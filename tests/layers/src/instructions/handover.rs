//! Handing data from block to block within a launch.

use falchion_arch::{Arch, Resources, global, kernel, shared, thread};

/// The threads of a block.
pub const THREADS: u32 = 64;

/// The parameter of [`SUM_IN_LAST_BLOCK`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Handover {
    /// Counts the blocks that have arrived, in steps of 3, from 0.
    pub counter: *mut u32,
    /// Room for a [`part`] from each thread of the grid.
    pub parts: *mut [u32; 4],
    /// Room for a sum from each thread of a block.
    pub sums: *mut u32,
    /// Makes this launch's parts differ from the last one's.
    pub round: u32,
}

/// What the thread at this `index` in the grid hands over.
#[inline(always)]
pub fn part(index: u32, round: u32) -> [u32; 4] {
    [index, round, index ^ round, 1]
}

/// # Safety
/// The pointers must be as [`Handover`] says.
unsafe fn sum_in_last_block(&Handover { counter, parts, sums, round }: &Handover) {
    let (me, index, blocks) = (thread::thread_idx_x(), thread::index_1d(), thread::grid_dim_x());
    // SAFETY: each thread has a part to itself.
    unsafe { global::store_coherent(parts.add(index as usize), part(index, round)) };
    global::fence();
    thread::sync_threads();
    let earlier = shared::base::<u32>();
    if me == 0 {
        // SAFETY: all accesses to the counter are atomic.
        earlier.store(unsafe { global::fetch_add(counter, 3) });
    }
    thread::sync_threads();
    if earlier.load() != 3 * (blocks - 1) {
        return;
    }
    let sum = (0..blocks).fold(0, |sum, block| {
        // SAFETY: every block has arrived. The parts are read by other threads than wrote them.
        let [a, b, c, d] =
            unsafe { global::load_coherent(parts.add(((block + 1) * THREADS - 1 - me) as usize)) };
        sum + a + b + c + d
    });
    // SAFETY: one block gets here, and each of its threads has a sum to itself.
    unsafe { global::store(sums.add(me as usize), sum) };
}

kernel! {
    /// The last block to arrive adds up the words of all blocks' parts, in reverse order of threads.
    pub static SUM_IN_LAST_BLOCK: Kernel<Handover> {
        body: sum_in_last_block,
        resources: Resources::new(Arch::Sm75, THREADS).with_shared_bytes(4),
    }
}
