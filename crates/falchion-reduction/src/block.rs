//! Reducing one value of 1 to 16 bytes from each thread of a block.

use bytemuck::Pod;
use falchion_arch::shared::SharedPtr;
use falchion_arch::thread;
use falchion_arch::warp::{THREADS, lane_id};

use crate::{Operation, warp, words};

/// The shared memory that [`reduce`] needs for a `T` in a block of `threads` threads.
pub const fn shared_bytes<T>(threads: u32) -> u32 {
    threads.div_ceil(THREADS) * (words::count::<T>() * size_of::<u32>()) as u32
}

/// Gives every thread the result of the whole block, which must be made of whole warps.
///
/// Each warp [reduces](warp::reduce) its values, and the warps' results are then combined from the
/// first to the last. The identity takes no part.
///
/// Every thread must make the call, and lend the same [`shared_bytes`] at `shared`. A barrier must
/// lie between any other use of that memory and the call. The call ends with one, so the memory is
/// free when it returns.
///
/// ```
/// use falchion_arch::{Arch, Resources, shared};
/// use falchion_reduction::{Sum, block};
///
/// const RESOURCES: Resources =
///     Resources::new(Arch::Sm75, 256).with_shared_bytes(block::shared_bytes::<f32>(256));
///
/// fn share_of_total(value: f32) -> f32 {
///     value / block::reduce(Sum, value, shared::base())
/// }
/// ```
#[inline(always)]
pub fn reduce<T: Pod>(operation: impl Operation<T>, value: T, shared: SharedPtr<u32>) -> T {
    let (width, height) = (thread::block_dim_x(), thread::block_dim_y());
    let row = thread::thread_idx_z() * height + thread::thread_idx_y();
    let own_warp = (row * width + thread::thread_idx_x()) / THREADS;
    let warps = width * height * thread::block_dim_z() / THREADS;
    let place = |warp: u32, word: usize| shared.offset(word as u32 * warps + warp);

    let own = words::split(warp::reduce(operation, value));
    if lane_id() == 0 {
        for (index, &word) in own[..words::count::<T>()].iter().enumerate() {
            place(own_warp, index).store(word);
        }
    }
    thread::sync_threads();

    let result_of = |warp| words::join(|index| place(warp, index).load());
    let mut result = result_of(0);
    for warp in 1..warps {
        result = operation.combine(result, result_of(warp));
    }
    thread::sync_threads();
    result
}
