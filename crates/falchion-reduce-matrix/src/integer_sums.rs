//! Sums of integers that may pass the range of `i32`.
//!
//! A first pass sums segments that are too short to overflow, or in `f64` to round. A second kernel adds
//! those in 64 bits, and saturates.

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, global, kernel, thread};
use falchion_core::{ConvertFrom, Real};
use falchion_reduction::matrix::{self, Direction, Pass};
use falchion_reduction::warp::{Lanes, reduce_among};
use falchion_reduction::{Operation, Sum};

/// Where the partial sums lie, and where the results go.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Totals<A> {
    partials: *const A,
    /// The strides of `partials`, which are the first pass's [`Pass::output_strides`].
    strides: [u32; 2],
    segments: u32,
    results: *mut i32,
    count: u32,
}

#[derive(Clone, Copy)]
struct WideSum;

impl Operation<i64> for WideSum {
    #[inline(always)]
    fn identity(self) -> i64 {
        0
    }

    #[inline(always)]
    fn combine(self, earlier: i64, later: i64) -> i64 {
        earlier + later
    }
}

impl<A: Real + Pod> Totals<A> {
    /// The threads that share a result: a warp, unless there is nothing to add.
    #[inline(always)]
    fn lanes(&self) -> Lanes {
        if self.segments > 1 { Lanes::ALL } else { const { Lanes::adjacent(1) } }
    }

    /// # Safety
    /// The partial sums and the results must be valid, and the grid must have threads for each result.
    #[inline(always)]
    unsafe fn add_up(&self) {
        let (lanes, [down, across]) = (self.lanes(), self.strides.map(|it| it as usize));
        let (bits, me) = (lanes.count().trailing_zeros(), thread::thread_idx_x());
        let result = thread::block_idx_x() * (matrix::THREADS >> bits) + (me >> bits);
        let first = me & (lanes.count() - 1);
        let (mut segment, mut total) = (first, 0);
        while result < self.count && segment < self.segments {
            let offset = result as usize * down + segment as usize * across;
            // SAFETY: the first pass wrote this place.
            total += f64::convert_from(unsafe { global::load(self.partials.add(offset)) }) as i64;
            segment += lanes.count();
        }
        let total = reduce_among(WideSum, total, lanes).max(i32::MIN.into()).min(i32::MAX.into());
        if result < self.count && first == 0 {
            // SAFETY: the results have this place, which is this thread's alone.
            unsafe { global::store(self.results.add(result as usize), total as i32) };
        }
    }
}

macro_rules! bodies {
    ($($body:ident),*) => {$(
        /// # Safety
        /// The pass must be valid for the function of this name in [`matrix`].
        #[inline(always)]
        unsafe fn $body(pass: &Pass<i32, f64>) {
            // SAFETY: the caller vouches for the pass, as the callee requires.
            unsafe { matrix::$body(Sum, pass) }
        }
    )*};
}

bodies!(along, across);

kernel! {
    static SUM_ALONG_S32: Kernel<Pass<i32, f64>> {
        body: along,
        resources: crate::kernels::resources::<i32, f64>(Direction::Along),
    }
    static SUM_ACROSS_S32: Kernel<Pass<i32, f64>> {
        body: across,
        resources: crate::kernels::resources::<i32, f64>(Direction::Across),
    }
    static SUM_SEGMENTS_S32: Kernel<Totals<i32>> {
        body: Totals::add_up,
        resources: Resources::new(Arch::Sm75, matrix::THREADS),
    }
    static SUM_SEGMENTS_F64: Kernel<Totals<f64>> {
        body: Totals::add_up,
        resources: Resources::new(Arch::Sm75, matrix::THREADS),
    }
}

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{of_bytes, of_words};

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_arch::Kernel;
    use falchion_runtime::{Result, Stream};

    use super::*;
    use crate::kernels::{Params, Reduction};
    use crate::launch::{Kernels, Rows};

    /// The elements of a segment. This many bytes sum to less than 2³¹, and this many `i32` to no more than
    /// 2⁵³.
    const SEGMENT: u32 = 1 << 22;

    /// Sums rows of `i8` or `u8`.
    ///
    /// # Safety
    /// The rows and a result for each must be valid for work on `stream`.
    pub unsafe fn of_bytes<T: Kernels<i32>>(
        rows: Rows<T>,
        results: *mut i32,
        stream: &Stream,
    ) -> Result<()> {
        let (kernel, reduction) = (T::kernel(rows.direction), Reduction::Sum);
        // SAFETY: the caller vouches for the memory, and the grid is the pass's.
        unsafe {
            if rows.length() <= SEGMENT as usize {
                return crate::launch::run(reduction, rows.pass(), results, stream);
            }
            in_segments(rows, &SUM_SEGMENTS_S32, results, stream, |pass| {
                kernel.launch(stream, [pass.blocks(), 1, 1], &Params { pass, reduction })
            })
        }
    }

    /// Sums rows of `i32`.
    ///
    /// # Safety
    /// As for [`of_bytes`].
    pub unsafe fn of_words(rows: Rows<i32>, results: *mut i32, stream: &Stream) -> Result<()> {
        let kernel = match rows.direction {
            Direction::Along => &SUM_ALONG_S32,
            Direction::Across => &SUM_ACROSS_S32,
        };
        // SAFETY: the caller vouches for the memory, and the grid is the pass's.
        unsafe {
            in_segments(rows, &SUM_SEGMENTS_F64, results, stream, |pass| {
                kernel.launch(stream, [pass.blocks(), 1, 1], &pass)
            })
        }
    }

    /// # Safety
    /// As for [`of_bytes`]. `launch` must queue the pass that it is given.
    unsafe fn in_segments<T: Pod, A: Real + Pod>(
        rows: Rows<T>,
        last: &Kernel<Totals<A>>,
        results: *mut i32,
        stream: &Stream,
        launch: impl FnOnce(Pass<T, A>) -> Result<()>,
    ) -> Result<()> {
        let pass = rows.pass().with_segments_up_to(SEGMENT);
        let scratch = stream.scratch(pass.output_bytes())?;
        let (partials, count) = (scratch.device_ptr().cast::<A>(), rows.count() as u32);
        launch(pass.writing_to(partials))?;
        let (strides, segments) = (pass.output_strides(), pass.segments());
        let totals = Totals { partials, strides, segments, results, count };
        let blocks = count.div_ceil(matrix::THREADS / totals.lanes().count());
        // SAFETY: the caller vouches for the results, and the scratch memory is freed after the launch.
        unsafe { last.launch(stream, [blocks, 1, 1], &totals) }
    }
}
