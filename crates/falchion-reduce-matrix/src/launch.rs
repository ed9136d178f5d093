//! Checking a reduction and queueing its passes.

use bytemuck::Pod;
use falchion_arch::Kernel;
use falchion_core::Real;
use falchion_reduction::matrix::{Direction, MAX_EXTENT, Pass};
use falchion_runtime::{Error, MatrixView, Result, SliceMut, Stream};

use crate::kernels::{Params, Reduction};

/// An element whose matrices can be reduced. The trait is sealed.
pub trait Reducible: Real + Kernels<Self::Output> {
    /// The type of the arithmetic and the results: `f32` for `f16`, `bf16` and `f32`, `f64` for
    /// itself, and `i32` for `i8`, `u8` and `i32`.
    type Output: Real + Kernels<Self::Output>;
}

pub trait Kernels<A: 'static>: Pod {
    /// What queues its sums, if passes of its own kernels could overflow.
    const SUM: Option<SumRows<Self, A>> = None;

    fn kernel(direction: Direction) -> &'static Kernel<Params<Self, A>>;
}

pub type SumRows<T, A> = unsafe fn(Rows<T>, *mut A, &Stream) -> Result<()>;

/// The rows to reduce, as the lines of a [`Pass`]. No extent is above [`MAX_EXTENT`].
#[derive(Clone, Copy, Debug)]
pub struct Rows<T> {
    pub direction: Direction,
    start: *const T,
    extent: [usize; 2],
    pitch: usize,
}

impl<T: Pod> Rows<T> {
    pub fn count(&self) -> usize {
        self.extent[usize::from(self.direction == Direction::Across)]
    }

    pub fn length(&self) -> usize {
        self.extent[usize::from(self.direction == Direction::Along)]
    }

    pub fn pass<A: Pod>(&self) -> Pass<T, A> {
        Pass::new(self.direction, self.start, self.extent, self.pitch).expect("the extents fit")
    }
}

/// Queues the reduction of each row of `matrix` into one element of `output`, and does not wait.
///
/// The matrix may have either order and any leading dimension. The results' bits depend only on its
/// elements, extents and order, apart from the sign and payload of a NaN. A single row whose
/// elements are adjacent counts as row-major.
///
/// An extent above 2³⁰ is an error, and so is an `output` whose length is not the number of rows.
/// After an error, `output` is as it was.
pub fn reduce_rows<T: Reducible>(
    reduction: Reduction,
    matrix: MatrixView<'_, T>,
    output: SliceMut<'_, T::Output>,
    stream: &Stream,
) -> Result<()> {
    reduce(reduction, matrix, output, stream, |rule| refusal("rows", matrix, rule))
}

/// Queues the reduction of each column, which is [`reduce_rows`] of the transpose.
pub fn reduce_columns<T: Reducible>(
    reduction: Reduction,
    matrix: MatrixView<'_, T>,
    output: SliceMut<'_, T::Output>,
    stream: &Stream,
) -> Result<()> {
    reduce(reduction, matrix.t(), output, stream, |rule| refusal("columns", matrix, rule))
}

fn reduce<T: Reducible>(
    reduction: Reduction,
    matrix: MatrixView<'_, T>,
    mut output: SliceMut<'_, T::Output>,
    stream: &Stream,
    refuse: impl Fn(String) -> Error,
) -> Result<()> {
    let (rows, columns, len) = (matrix.rows(), matrix.columns(), output.len());
    // A packed single column has two strides of 1, and is better read as one long line.
    let is_packed_column = matrix.row_stride() == 1 && columns <= 1;
    let (direction, extent, pitch) = if matrix.column_stride() == 1 && !is_packed_column {
        (Direction::Along, [rows, columns], matrix.row_stride())
    } else {
        (Direction::Across, [columns, rows], matrix.column_stride())
    };
    if rows.max(columns) > MAX_EXTENT {
        return Err(refuse(format!("an extent may be at most {MAX_EXTENT}")));
    }
    if len != rows {
        return Err(refuse(format!("the output needs {rows} elements, not {len}")));
    }
    if rows == 0 {
        return Ok(());
    }
    let rows = Rows { direction, start: matrix.device_ptr(stream)?, extent, pitch };
    let results = output.device_ptr_mut(stream)?;
    // SAFETY: the view is valid, and the output is borrowed exclusively and has every result.
    unsafe {
        match T::SUM.filter(|_| reduction == Reduction::Sum) {
            Some(sum) => sum(rows, results, stream),
            None => run(reduction, rows.pass(), results, stream),
        }
    }
}

/// Queues `pass` and those after it. Only the last writes to `results`.
///
/// # Safety
/// The pass's matrix and `results` must be valid for work on `stream`.
pub unsafe fn run<T: Kernels<A>, A: Kernels<A>>(
    reduction: Reduction,
    pass: Pass<T, A>,
    results: *mut A,
    stream: &Stream,
) -> Result<()> {
    let scratch = stream.scratch(pass.scratch_bytes())?;
    let partial = pass.writing_to(scratch.device_ptr().cast());
    let next = partial.next();
    let pass = if next.is_some() { partial } else { pass.writing_to(results) };
    let (kernel, grid) = (T::kernel(pass.direction()), [pass.blocks(), 1, 1]);
    // SAFETY: the grid and the scratch memory are the pass's, and the caller vouches for the rest.
    unsafe { kernel.launch(stream, grid, &Params { pass, reduction }) }?;
    // SAFETY: the next pass reads the scratch memory, which is freed after it.
    next.map_or(Ok(()), |next| unsafe { run::<A, A>(reduction, next, results, stream) })
}

fn refusal<T: Pod>(lines: &str, matrix: MatrixView<'_, T>, rule: String) -> Error {
    let (rows, columns) = (matrix.rows(), matrix.columns());
    Error::InvalidView(format!("cannot reduce the {lines} of a {rows}×{columns} matrix: {rule}"))
}
