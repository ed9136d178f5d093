//! The host's handle to a GEMM kernel.

use std::fmt;
use std::marker::PhantomData;

use falchion_arch::Kernel;
use falchion_core::{Element, Float, GemmCoord};
use falchion_epilogue::{LinearCombination, OutputOp, Source};
use falchion_layout::{LayoutTranspose, Matrix};
use falchion_runtime::Stream;
use falchion_threadblock::GemmConfig;
use falchion_threadblock::scheduler::TileScheduler;
use falchion_threadblock::tma_mainloop::{self, TmaMainloop};

use super::lines::Lines;
use super::{Description, Error, Operand, Problem};
use crate::warp_specialized::Params;

/// The rows of D in one band of the [`TileScheduler`]: about the side of the square that the 132
/// multiprocessors of an H100 cover at once.
const BAND_ROWS: u32 = 2048;

/// A kernel for inputs of type `T` with the output operation `Op`.
/// [`gemm_kernel!`](crate::gemm_kernel) declares one.
pub struct GemmKernel<T, Op: OutputOp> {
    kernel: &'static Kernel<Params<Op>>,
    description: Description,
    boxes: [[u32; 2]; 2],
    input: PhantomData<T>,
}

/// A problem that has passed every check that needs no address.
struct Plan {
    /// Whether D is column-major, so that the kernel computes the transpose. The rest describes that.
    is_transposed: bool,
    size: GemmCoord,
    /// A and B, if they are read.
    inputs: Option<[Lines; 2]>,
    d: Lines,
}

impl<T: Float, Op: OutputOp> GemmKernel<T, Op> {
    #[doc(hidden)]
    pub const fn new<C: GemmConfig>(kernel: &'static Kernel<Params<Op>>) -> Self {
        let description = Description {
            name: kernel.name(),
            input: T::TYPE,
            output: Op::Output::TYPE,
            layout_a: C::LayoutA::ORDER,
            layout_b: C::LayoutB::ORDER,
            tile: C::TILE,
            stages: C::STAGES,
            cluster: C::CLUSTER,
        };
        let boxes = [TmaMainloop::<C>::BOX_A, TmaMainloop::<C>::BOX_B];
        Self { kernel, description, boxes, input: PhantomData }
    }

    /// What it was built from.
    pub const fn description(&self) -> &Description {
        &self.description
    }

    /// Says why the extents, orders or leading dimensions of `problem` do not suit it, if they do not.
    pub fn can_implement(&self, problem: &Problem<'_, T, Op::Output>) -> Result<(), Error> {
        self.plan(problem).map(drop)
    }

    /// Returns `None` if D is empty.
    fn plan(&self, problem: &Problem<'_, T, Op::Output>) -> Result<Option<Plan>, Error> {
        let GemmCoord { m, n, k } = problem.size()?;
        if m == 0 || n == 0 {
            return Ok(None);
        }
        let d_in = |order| Lines::of(Operand::D, problem.d.view(), order);
        let (is_transposed, d) = match (d_in(Matrix::RowMajor), d_in(Matrix::ColumnMajor)) {
            (Ok(d), _) => (false, d),
            (_, Ok(d)) => (true, d),
            (Err(Error::WrongOrder(_)), Err(error)) | (Err(error), _) => return Err(error),
        };
        let (size, [(first, a), (second, b)]) = match is_transposed {
            false => (GemmCoord::new(m, n, k), [(Operand::A, problem.a), (Operand::B, problem.b)]),
            true => (
                GemmCoord::new(n, m, k),
                [(Operand::B, problem.b.t()), (Operand::A, problem.a.t())],
            ),
        };
        let Description { layout_a, layout_b, .. } = self.description;
        let inputs = match k > 0 && problem.alpha != 0.0 {
            true => Some([Lines::of(first, a, layout_a)?, Lines::of(second, b, layout_b)?]),
            false => None,
        };
        Ok(Some(Plan { is_transposed, size, inputs, d }))
    }

    /// Launches a problem that is already turned as `plan` says.
    fn launch(
        &self,
        Plan { size, inputs, d, .. }: Plan,
        mut problem: Problem<'_, T, Op::Output>,
        output: Op,
        stream: &Stream,
    ) -> Result<(), Error> {
        let (device, Description { tile, cluster, .. }) = (stream.device(), self.description);
        let resident_clusters = self.kernel.resident_clusters(device)?;
        let mainloop = match inputs {
            Some([a, b]) => tma_mainloop::Params::new(
                a.map(device, problem.a.device_ptr(stream)?, self.boxes[0])?,
                b.map(device, problem.b.device_ptr(stream)?, self.boxes[1])?,
                size.k.div_ceil(tile.k),
            ),
            None => tma_mainloop::Params::default(),
        };
        let d = d.destination(&mut problem.d, stream)?;
        let patch = tile.mn() * cluster;
        let scheduler = TileScheduler::new(size.mn().div_ceil(patch), BAND_ROWS / patch.row)
            .ok_or(Error::TooLarge(size.m as usize, size.n as usize, size.k as usize))?;
        let blocks = scheduler.patches().min(resident_clusters) * cluster.row * cluster.column;
        let params = Params { mainloop, d, scheduler, output };
        // SAFETY: the maps describe views that were just taken for this stream, and making the output
        // operation vouched for the memory that it reads.
        Ok(unsafe { self.kernel.launch(stream, [blocks, 1, 1], &params) }?)
    }
}

impl<T: Float, U: Float> GemmKernel<T, LinearCombination<U>> {
    /// Checks `problem` and queues it on `stream`, without allocating or waiting.
    ///
    /// A, B and D must start at multiples of 16 bytes, as must their rows or columns. C may lie anyhow.
    pub fn run(&self, problem: Problem<'_, T, U>, stream: &Stream) -> Result<(), Error> {
        let Some(plan) = self.plan(&problem)? else { return Ok(()) };
        let problem = if plan.is_transposed { problem.transposed() } else { problem };
        let c = problem.c.unwrap_or(problem.d.view());
        let strides = [c.row_stride(), c.column_stride()];
        // SAFETY: the view has this extent, and was taken for the stream of the one launch below.
        let c = unsafe { Source::new(c.device_ptr(stream)?, plan.size.mn(), strides) };
        // An empty product adds nothing, even if α is not finite.
        let alpha = if plan.inputs.is_some() { problem.alpha } else { 1.0 };
        let output = LinearCombination::new(alpha, problem.effective_beta(), c);
        self.launch(plan, problem, output, stream)
    }
}

impl<T, Op: OutputOp> fmt::Debug for GemmKernel<T, Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(f)
    }
}
