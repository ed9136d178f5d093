//! Copying a tensor with any strides into packed lines that are padded with zeros.

use bytemuck::{Pod, cast_slice_mut};
use falchion_arch::{global, short_kernel, thread};
use falchion_core::FastDivmod;

const VECTOR_BYTES: u32 = 16;
/// The vectors of a line that one thread writes, which make whole sectors.
const THREAD_VECTORS: u32 = 4;

/// A copy of a tensor with up to six axes. The first becomes the contiguous *lines*, and the others are packed in their order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rearrange {
    /// The axes as the threads share them, from the one with the least stride in the source on.
    walks: [Walk; 6],
    /// The source's elements from one of a line to the next.
    line_stride: usize,
    /// The elements of a line in the source, and in the result.
    lengths: [u32; 2],
    element_bytes: u32,
    threads: u32,
    bytes: usize,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Walk {
    /// The elements that a step makes in the source, and in the result.
    strides: [usize; 2],
    steps: FastDivmod,
    /// The elements that it makes along the line.
    along: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    copy: Rearrange,
    source: *const u8,
    result: *mut u8,
}

#[cfg(not(target_arch = "nvptx64"))]
impl Rearrange {
    /// The copy of elements of 1, 2 or 4 `bytes`. The source's `axes` each have an extent and a stride, and the result's lines
    /// have this `length`. There is none if that is no whole number of 16-byte vectors, or if the copy needs 2³¹ threads.
    pub fn new(bytes: usize, [line, outer @ ..]: [[usize; 2]; 6], length: usize) -> Option<Self> {
        let (along, mut packed) = ((THREAD_VECTORS * VECTOR_BYTES) as usize / bytes, length);
        let walk = |steps: usize, strides, along: usize| {
            Some(Walk {
                strides,
                steps: FastDivmod::new(steps.try_into().ok()?),
                along: along as u32,
            })
        };
        let mut walks =
            [walk(length.div_ceil(along), [along.wrapping_mul(line[1]), along], along)?; 6];
        for (its, [extent, stride]) in walks[1..].iter_mut().zip(outer) {
            *its = walk(extent, [stride, packed], 0)?;
            packed = packed.checked_mul(extent)?;
        }
        walks.sort_by_key(|it| if it.along > 0 { line[1] } else { it.strides[0] });
        let threads = walks
            .iter()
            .try_fold(1i32, |all, it| all.checked_mul(it.steps.divisor().try_into().ok()?))?;
        let is_valid =
            matches!(bytes, 1 | 2 | 4) && (length * bytes).is_multiple_of(VECTOR_BYTES as usize);
        is_valid.then_some(Self {
            walks,
            line_stride: line[1],
            lengths: [line[0].min(length) as u32, length.try_into().ok()?],
            element_bytes: bytes as u32,
            threads: threads as u32,
            bytes: packed.checked_mul(bytes)?,
        })
    }

    /// The length of the result.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Queues the copy.
    ///
    /// # Safety
    /// Each element of the source must be aligned to its size, and readable on `stream`. `result` must be
    /// [`bytes`](Self::bytes) of its memory, aligned to 16, that nothing else uses meanwhile.
    pub unsafe fn run(
        &self,
        source: *const u8,
        result: *mut u8,
        stream: &falchion_runtime::Stream,
    ) -> falchion_runtime::Result<()> {
        let grid = [self.threads.div_ceil(falchion_arch::short::THREADS).max(1), 1, 1];
        // SAFETY: the caller vouches for the memory.
        unsafe { REARRANGE.launch(stream, grid, &Params { copy: *self, source, result }) }
    }

    /// Has the driver compile the copy's kernel for `device` now, instead of on its first use.
    pub fn load(device: &falchion_runtime::Device) -> falchion_runtime::Result<()> {
        REARRANGE.load(device)
    }
}

/// # Safety
/// As for [`Rearrange::run`].
#[inline(always)]
unsafe fn rearrange(params: &Params) {
    if thread::index_1d() >= params.copy.threads {
        return;
    }
    // SAFETY: the conditions are the same.
    unsafe {
        match params.copy.element_bytes {
            1 => copy_part::<u8>(params),
            2 => copy_part::<u16>(params),
            _ => copy_part::<u32>(params),
        }
    }
}

/// Copies the calling thread's part of a line.
///
/// # Safety
/// As for [`Rearrange::run`], with elements of the size of `T`.
#[inline(always)]
unsafe fn copy_part<T: Pod>(Params { copy, source, result }: &Params) {
    let (mut from, mut to) = (source.cast::<T>(), result.cast::<T>());
    let (mut rest, mut first) = (thread::index_1d(), 0);
    for walk in &copy.walks {
        let step;
        (rest, step) = walk.steps.divmod(rest);
        from = from.wrapping_add(walk.strides[0].wrapping_mul(step as usize));
        to = to.wrapping_add(walk.strides[1] * step as usize);
        first += walk.along * step;
    }
    let ([given, padded], per_vector) =
        (copy.lengths.map(|it| it.saturating_sub(first)), VECTOR_BYTES / size_of::<T>() as u32);
    for start in (0..THREAD_VECTORS).map(|number| number * per_vector) {
        if start >= padded {
            break;
        }
        let mut vector = [0u32; 4];
        for (index, element) in (start..).zip(cast_slice_mut::<_, T>(&mut vector)) {
            let address = from.wrapping_add(copy.line_stride.wrapping_mul(index as usize));
            // SAFETY: only the source's elements are read.
            *element = unsafe { global::load_or_zero(address, index < given) };
        }
        // SAFETY: the vector lies in the thread's own part of the line.
        unsafe { global::store(to.add(start as usize).cast(), vector) };
    }
}

short_kernel!(static REARRANGE [REARRANGE_LINES, REARRANGE_LINES_DEPENDENT]: Params = rearrange, shared: 0);
