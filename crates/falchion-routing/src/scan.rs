//! A block's prefix sums.

use falchion_arch::shared::SharedPtr;
use falchion_arch::short::THREADS;
use falchion_arch::{thread, warp};

const WARPS: u32 = THREADS / warp::THREADS;

/// The shared memory that a [`scan`] takes, in words.
pub const SCAN_WORDS: u32 = WARPS;

/// What a thread learns from a [`scan`].
pub struct Prefix {
    /// The start, joined with the values of the threads before this one.
    pub before: u32,
    /// The start, joined with all threads' values.
    pub total: u32,
}

/// Joins `start` and the threads' values in their order. `join` is associative, and 0 changes nothing.
///
/// All threads of the block call this. It begins with no barrier, and ends with one.
#[inline(always)]
pub fn scan(
    start: u32,
    value: u32,
    join: impl Fn(u32, u32) -> u32,
    shared: SharedPtr<u32>,
) -> Prefix {
    let (lane, warp) = (warp::lane_id(), thread::thread_idx_x() / warp::THREADS);
    let from_earlier = |value: u32, distance: u32| {
        let received = warp::shuffle(value, lane.wrapping_sub(distance));
        if lane >= distance { received } else { 0 }
    };
    let mut through = value;
    for step in 0..warp::THREADS.ilog2() {
        through = join(from_earlier(through, 1 << step), through);
    }
    if lane == warp::THREADS - 1 {
        shared.offset(warp).store(through);
    }
    let in_warp = from_earlier(through, 1);
    thread::sync_threads();
    let (mut before, mut total) = (start, start);
    for other in 0..WARPS {
        total = join(total, shared.offset(other).load());
        before = if other < warp { total } else { before };
    }
    thread::sync_threads();
    Prefix { before: join(before, in_warp), total }
}
