//! A thread's place in the grid, and the block's barriers.
//!
//! The names are those of `cuda_std::thread`, so a kernel written for it ports by changing an import.
//! Its fences, and its functions that return a vector, such as `block_dim`, are not here.

special_registers! {
    /// The thread's x index in its block.
    thread_idx_x = "%tid.x", thread[0];
    /// The thread's y index in its block.
    thread_idx_y = "%tid.y", thread[1];
    /// The thread's z index in its block.
    thread_idx_z = "%tid.z", thread[2];
    /// The block's x index in the grid.
    block_idx_x = "%ctaid.x", block[0];
    /// The block's y index in the grid.
    block_idx_y = "%ctaid.y", block[1];
    /// The block's z index in the grid.
    block_idx_z = "%ctaid.z", block[2];
    /// The threads of a block along x.
    block_dim_x = "%ntid.x", block_extent[0];
    /// The threads of a block along y.
    block_dim_y = "%ntid.y", block_extent[1];
    /// The threads of a block along z.
    block_dim_z = "%ntid.z", block_extent[2];
    /// The blocks of the grid along x.
    grid_dim_x = "%nctaid.x", grid_extent[0];
    /// The blocks of the grid along y.
    grid_dim_y = "%nctaid.y", grid_extent[1];
    /// The blocks of the grid along z.
    grid_dim_z = "%nctaid.z", grid_extent[2];
}

/// The thread's x index in the whole grid.
#[inline(always)]
pub fn index_1d() -> u32 {
    block_idx_x() * block_dim_x() + thread_idx_x()
}

/// The thread's index in the whole grid, counted block after block with x fastest.
#[inline(always)]
pub fn index() -> u32 {
    let block = (block_idx_z() * grid_dim_y() + block_idx_y()) * grid_dim_x() + block_idx_x();
    ((block * block_dim_z() + thread_idx_z()) * block_dim_y() + thread_idx_y()) * block_dim_x()
        + thread_idx_x()
}

/// Whether this is the first thread of the first block.
#[inline(always)]
pub fn first() -> bool {
    block_idx_x() | block_idx_y() | block_idx_z() | thread_idx_x() | thread_idx_y() | thread_idx_z()
        == 0
}

/// The threads in a warp.
#[inline(always)]
pub const fn warp_size() -> u32 {
    crate::warp::THREADS
}

/// `value`, which rustc then does not know.
///
/// As a loop's bound it keeps the loop from being unrolled. Inside a loop it keeps what follows from
/// the value from being computed ahead and held in registers.
#[inline(always)]
pub fn opaque(value: u32) -> u32 {
    instruction!(
        ptx = {
            let copy;
            asm!("mov.u32 {}, {};", out(reg32) copy, in(reg32) value, options(nomem));
            copy
        },
        emulated = value,
    )
}

/// Waits for every thread of the block, and sees what they have written. All must make the same call.
#[inline(always)]
#[track_caller]
#[doc(alias = "__syncthreads")]
pub fn sync_threads() {
    collective!(ptx = asm!("bar.sync 0;"), emulated = emulator::barrier::sync_block(0, None))
}

/// Waits at the block's barrier `number`, from 1 to 15, until whole warps of `threads` threads in
/// all have reached it. They may wait at different places in the code, which `bar.sync` would not allow.
#[inline(always)]
#[track_caller]
#[doc(alias("bar.sync", "named_barrier"))]
pub fn sync_some_threads(number: u32, threads: u32) {
    collective!(
        ptx = asm!("barrier.sync {}, {};", in(reg32) number, in(reg32) threads),
        emulated = emulator::barrier::sync_block(number, Some(threads)),
    )
}
