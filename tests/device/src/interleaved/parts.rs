//! Kernels of one block, each with one part of the epilogue replaced.

use core::cell::Cell;

use falchion::arch::mma::S8M8N8K16;
use falchion::arch::{Arch, Resources, global, kernel, shared, thread};
use falchion::epilogue::{
    AccumulatorFragmentIterator, InterleavedEpilogue, InterleavedTileIterator, LinearCombination,
    OutputOp, OutputTileIterator, Share, Source, Target, TensorOpFragmentIterator,
};
use falchion::layout::{ColumnMajorInterleaved, RowMajorInterleaved};
use falchion::numbers::typenum::U8;
use falchion::numbers::{Array, MatrixCoord};
use falchion::threadblock::mainloop::{self, DoubleBuffered, Mainloop, Operands, WarpGrid};
use falchion::warp::{Accumulator, TensorOp};

type Mma = TensorOp<S8M8N8K16, 4, 4>;
type Tiles = InterleavedTileIterator<Mma, i8>;
type Fragments<'a> = TensorOpFragmentIterator<'a, Mma, i8>;

falchion::gemm::gemm_config! {
    struct Config;
    mma: Mma, layouts: (ColumnMajorInterleaved<32>, RowMajorInterleaved<32>),
    tile: (64, 64, 64), stages: 2, mainloop: DoubleBuffered
}

/// The threads of the block.
pub const THREADS: u32 = WarpGrid::<Config>::THREADS;

const NO_SHARED_MEMORY: Resources = Resources::new(Arch::Sm75, THREADS);
const STAGES: Resources = NO_SHARED_MEMORY.with_shared_bytes(mainloop::shared_bytes::<Config>());

/// A product of at most 64×64, in place.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Job {
    /// A and B.
    pub operands: Operands,
    /// C and D.
    pub d: *mut u8,
    /// The extent of C and D.
    pub extent: MatrixCoord,
    /// α and β.
    pub output: LinearCombination<i8, i32>,
    /// Where [`ROW_MAJOR`] writes how many steps of C each thread read.
    pub reads: *mut u32,
}

impl Job {
    #[inline(always)]
    fn multiply(&self) -> Accumulator<Mma> {
        DoubleBuffered::multiply::<Config>(&self.operands, MatrixCoord::new(0, 0), shared::base())
    }

    #[inline(always)]
    fn tiles(&self) -> Tiles {
        // SAFETY: the launch vouches for D, and each warp has its own part.
        unsafe { Tiles::new(self.d, self.extent, WarpGrid::<Config>::place().offset()) }
    }
}

/// The larger of the sum and C on and below the diagonal, and 0 above it.
#[derive(Clone, Copy)]
struct LowerMaximum;

impl OutputOp for LowerMaximum {
    type Sum = i32;
    type Output = i8;

    #[inline(always)]
    fn apply<S: Share<i8>>(&self, sums: Array<i32, S::Len>, share: &S) -> Array<i8, S::Len> {
        let larger = sums.convert::<i8>().max(share.source());
        Array::from_fn(|index| {
            let at = share.position(index as u32);
            if at.column <= at.row { larger.get(index) } else { 0 }
        })
    }
}

/// The same steps over a row-major matrix, counting those that are read.
struct RowMajorTiles<'a> {
    steps: Tiles,
    source: Source<i8>,
    target: Target<i8>,
    reads: &'a Cell<u32>,
}

impl OutputTileIterator for RowMajorTiles<'_> {
    type Element = i8;
    type Len = U8;

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        self.steps.position(index)
    }

    #[inline(always)]
    fn extent(&self) -> MatrixCoord {
        self.target.extent()
    }

    #[inline(always)]
    fn load(&self) -> Array<i8, U8> {
        self.reads.update(|reads| reads + 1);
        Array::from_fn(|index| self.source.get(self.position(index as u32)))
    }

    #[inline(always)]
    fn store(&self, values: Array<i8, U8>) {
        for index in 0..8 {
            self.target.set(self.position(index), values.get(index as usize));
        }
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.steps.advance();
    }
}

/// Accumulators that are the number of the step, times 32, plus the lane.
struct Numbered(i32);

impl AccumulatorFragmentIterator for Numbered {
    type Sum = i32;
    type Len = U8;

    const STEPS: u32 = Fragments::STEPS;

    #[inline(always)]
    fn load(&self) -> Array<i32, U8> {
        Array::splat(self.0)
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.0 += 32;
    }
}

#[inline(always)]
fn lower_maximum(job: &Job) {
    let sums = job.multiply();
    InterleavedEpilogue::new(LowerMaximum, job.tiles(), job.tiles()).store(Fragments::new(&sums));
}

#[inline(always)]
fn row_major(job: &Job) {
    let (sums, reads, ld) = (job.multiply(), Cell::new(0), job.extent.column as usize);
    // SAFETY: the launch vouches for D, and each element is one thread's.
    let (source, target) = unsafe {
        (Source::new(job.d.cast(), job.extent, [ld, 1]), Target::new(job.d.cast(), job.extent, ld))
    };
    let tiles = || RowMajorTiles { steps: job.tiles(), source, target, reads: &reads };
    InterleavedEpilogue::new(job.output, tiles(), tiles()).store(Fragments::new(&sums));
    // SAFETY: the launch vouches for a count for each thread.
    unsafe { global::store(job.reads.add(thread::thread_idx_x() as usize), reads.get()) };
}

#[inline(always)]
fn numbered(job: &Job) {
    let fragments = Numbered(falchion::arch::warp::lane_id() as i32);
    InterleavedEpilogue::new(job.output, job.tiles(), job.tiles()).store(fragments);
}

kernel! {
    /// Another output operation: the lower triangle of max(A·B, C).
    pub static LOWER_MAXIMUM: Kernel<Job> { body: lower_maximum, resources: STAGES }
    /// Another tile iterator: C and D are row-major.
    pub static ROW_MAJOR: Kernel<Job> { body: row_major, resources: STAGES }
    /// Another fragment iterator, whose accumulators are 32·step + lane. The block has no shared memory.
    pub static NUMBERED: Kernel<Job> { body: numbered, resources: NO_SHARED_MEMORY }
}
