//! Hopper's copy: one dependent launch for up to two matrices, each in either order.
//!
//! A small copy takes less time than its launch, which this hides along with that of the next kernel.

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, dependent, kernel, thread};
#[cfg(not(target_arch = "nvptx64"))]
use falchion_runtime::{Device, Result, Stream};

use crate::{copy, transpose};

/// The copy of one matrix, or of one batch.
#[derive(Clone, Copy)]
#[repr(C, u32)]
#[cfg_attr(target_arch = "nvptx64", expect(dead_code, reason = "the host chooses"))]
pub(crate) enum Job {
    Copy(copy::Params),
    Transpose(transpose::Params),
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    /// The blocks of the first job. Any others are the second's.
    first_blocks: u32,
    jobs: [Job; 2],
}

const RESOURCES: Resources = transpose::resources(Arch::Sm90a);

kernel! {
    static REPACK_PAIR_1: Kernel<Params> { body: pair::<u8>, resources: RESOURCES }
    static REPACK_PAIR_2: Kernel<Params> { body: pair::<u16>, resources: RESOURCES }
    static REPACK_PAIR_4: Kernel<Params> { body: pair::<u32>, resources: RESOURCES }
    static REPACK_PAIR_8: Kernel<Params> { body: pair::<u64>, resources: RESOURCES }
    static REPACK_PAIR_16: Kernel<Params> { body: pair::<u128>, resources: RESOURCES }
}

#[cfg(not(target_arch = "nvptx64"))]
impl Job {
    /// Queues this job, in one launch with the `other` if the GPU is Hopper.
    ///
    /// # Safety
    /// The matrices of both must be valid for work on `stream`, and have stored units of `unit_bytes`.
    pub unsafe fn run(self, other: Option<Self>, unit_bytes: usize, stream: &Stream) -> Result<()> {
        if let Some(kernel) = pair_kernel(unit_bytes, stream.device()) {
            let params =
                Params { first_blocks: self.blocks(), jobs: [self, other.unwrap_or(self)] };
            let blocks = params.first_blocks.saturating_add(other.map_or(0, |it| it.blocks()));
            // SAFETY: the caller vouches for the matrices, and the kernel waits first.
            return unsafe { kernel.launch_dependent(stream, [blocks, 1, 1], &params) };
        }
        // SAFETY: the caller vouches for the matrices.
        [Some(self), other].into_iter().flatten().try_for_each(|job| unsafe {
            let grid = [job.blocks(), 1, 1];
            match job {
                Self::Copy(params) => params.kernel().launch(stream, grid, &params),
                Self::Transpose(params) => params.kernel(unit_bytes).launch(stream, grid, &params),
            }
        })
    }

    /// Has the driver compile the kernel that [`run`](Self::run) launches.
    pub fn load(&self, unit_bytes: usize, device: &Device) -> Result<()> {
        match (pair_kernel(unit_bytes, device), self) {
            (Some(kernel), _) => kernel.resident_clusters(device),
            (None, Self::Copy(params)) => params.kernel().resident_clusters(device),
            (None, Self::Transpose(params)) => params.kernel(unit_bytes).resident_clusters(device),
        }
        .map(drop)
    }

    fn blocks(&self) -> u32 {
        match self {
            Self::Copy(params) => params.assignment.blocks(),
            Self::Transpose(params) => params.assignment.blocks(),
        }
    }
}

/// The kernel for two jobs, if `device` is Hopper.
#[cfg(not(target_arch = "nvptx64"))]
fn pair_kernel(
    unit_bytes: usize,
    device: &Device,
) -> Option<&'static falchion_arch::Kernel<Params>> {
    (device.capability() == Arch::Sm90a.capability()).then_some(match unit_bytes {
        1 => &REPACK_PAIR_1,
        2 => &REPACK_PAIR_2,
        4 => &REPACK_PAIR_4,
        8 => &REPACK_PAIR_8,
        _ => &REPACK_PAIR_16,
    })
}

/// # Safety
/// The matrices must be valid.
#[inline(always)]
unsafe fn pair<T: Pod + Into<u128>>(Params { first_blocks, jobs: [first, second] }: &Params) {
    // Each job has its own copy of the code, so that its parameters are read as constants.
    // SAFETY: the caller vouches for the matrices, and the grid has the blocks of both jobs.
    unsafe {
        match thread::block_idx_x().checked_sub(*first_blocks) {
            None => run_block::<T>(first, thread::block_idx_x()),
            Some(block) => run_block::<T>(second, block),
        }
    }
}

/// # Safety
/// The matrices must be valid, and `block` must be one of the job's.
#[inline(always)]
unsafe fn run_block<T: Pod + Into<u128>>(job: &Job, block: u32) {
    dependent::wait_for_previous();
    dependent::let_next_start();
    // SAFETY: the conditions are the same.
    unsafe {
        match job {
            Job::Copy(params) => copy::copy_block::<true>(params, block),
            Job::Transpose(params) => transpose::transpose_block::<T, true>(params, block),
        }
    }
}
