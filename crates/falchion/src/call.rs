//! One product, described option by option and then run.

use std::marker::PhantomData;

use falchion_core::{Stored, e4m3};
use falchion_epilogue::Activation;
use falchion_epilogue::fusion::MatrixMut;
use falchion_gemm::packed::WeightView;
use falchion_gemm::{BatchStrides, Error, GroupSizes, Math, Problem, Split};
use falchion_runtime::{self as runtime, MatrixView, MatrixViewMut, Slice, SliceMut, Stream};

use crate::{Handle, Launched};

/// D = α·A·B + β·C, ready to run, where C and D hold `T`.
///
/// As in BLAS, C is not read when β is 0, nor A and B when α is 0.
///
/// ```
/// # use falchion::{Activation, Buffer, Device, DeviceMatrix, Handle};
/// # let device = Device::emulator();
/// # let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
/// let x = DeviceMatrix::from_slice(&stream, 1, 2, &[1.0f32, 2.0])?;
/// let w = DeviceMatrix::from_slice(&stream, 2, 2, &[3.0f32, 4.0, -5.0, -6.0])?;
/// let bias = Buffer::from_slice(&stream, &[0.5f32, 0.5])?;
/// let mut y = DeviceMatrix::<f32>::zeros(&stream, 1, 2)?;
///
/// let product = handle.gemm(x.view(), w.view().t(), y.view_mut());
/// product.alpha(2).bias(&bias).activation(Activation::Relu).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [22.5, 0.0]);
/// # Ok::<(), falchion::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Gemm<'a, T> {
    handle: &'a Handle,
    problem: Problem<'a>,
    kernel: Option<&'a str>,
    output: PhantomData<T>,
}

impl Handle {
    /// D = A·B. Each matrix may be row-major or column-major, with any leading dimension.
    pub fn gemm<'a, A: Stored, B: Stored, D: Stored>(
        &'a self,
        a: MatrixView<'a, A>,
        b: MatrixView<'a, B>,
        d: MatrixViewMut<'a, D>,
    ) -> Gemm<'a, D> {
        Gemm { handle: self, problem: Problem::new(a, b, d), kernel: None, output: PhantomData }
    }

    /// D = A·Wᵀ, for a quantised or sparse `weight` W of n rows and k columns, and a row-major D.
    ///
    /// It needs the feature `quantized` or `sparse`. [`packed`](crate::packed) makes such weights.
    pub fn linear<'a, A: Stored, D: Stored>(
        &'a self,
        a: MatrixView<'a, A>,
        weight: impl Into<WeightView<'a>>,
        d: MatrixViewMut<'a, D>,
    ) -> Gemm<'a, D> {
        Gemm {
            handle: self,
            problem: Problem::with_weight(a, weight, d),
            kernel: None,
            output: PhantomData,
        }
    }
}

impl<'a> Gemm<'a, e4m3> {
    /// Makes D the codes of the result, and writes the scale of each 1×128 block to `scales`, as
    /// [`Problem::d_scales`] says. A bias and C are then `f32`.
    pub fn d_scales(self, scales: impl Into<MatrixMut<'a, f32>>) -> Gemm<'a, f32> {
        let Self { handle, problem, kernel, .. } = self;
        Gemm { handle, problem: problem.d_scales(scales), kernel, output: PhantomData }
    }
}

impl<'a, T: Stored> Gemm<'a, T> {
    crate::options::shared_options!();

    /// Makes column j of D activation(column 2j)·(column 2j + 1), as [`Problem::gated`] says.
    pub fn gated(self, activation: Activation) -> Self {
        Self { problem: self.problem.gated(activation), ..self }
    }

    /// As [`gated`](Self::gated), with the gate's columns first and then the others, as checkpoints hold them. See
    /// [`Problem::gated_stacked`].
    pub fn gated_stacked(self, activation: Activation) -> Self {
        Self { problem: self.problem.gated_stacked(activation), ..self }
    }

    /// Makes the bits of a row of D depend neither on m nor on the row's place, as [`Problem::batch_invariant`] says.
    pub fn batch_invariant(self) -> Self {
        Self { problem: self.problem.batch_invariant(), ..self }
    }

    /// Says whether to conjugate A, and whether B. Real elements stay as they are.
    pub fn conjugate(self, a: bool, b: bool) -> Self {
        Self { problem: self.problem.conjugate(a, b), ..self }
    }

    /// Chooses other arithmetic than the standard one, such as [`Math::Tf32`].
    pub fn math(self, math: Math) -> Self {
        Self { problem: self.problem.math(math), ..self }
    }

    /// Computes `count` products, as [`Problem::batched`] says.
    ///
    /// ```
    /// # use falchion::{BatchStrides, Buffer, Device, Handle, MatrixView, MatrixViewMut};
    /// # let device = Device::emulator();
    /// # let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    /// // Three rows, each a batch of its own, times one column that they share.
    /// let rows = Buffer::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    /// let column = Buffer::from_slice(&stream, &[10.0f32, 1.0])?;
    /// let mut results = Buffer::<f32>::zeros(&stream, 3)?;
    ///
    /// let a = MatrixView::row_major(rows.as_slice(), 1, 2, 2)?;
    /// let b = MatrixView::column_major(column.as_slice(), 2, 1, 2)?;
    /// let d = MatrixViewMut::row_major(results.as_mut_slice(), 1, 1, 1)?;
    /// handle.gemm(a, b, d).batched(3, BatchStrides { a: 2, b: 0, c: 0, d: 1 }).run(&stream)?;
    /// assert_eq!(results.to_vec(&stream)?, [12.0, 34.0, 56.0]);
    /// # Ok::<(), falchion::Error>(())
    /// ```
    pub fn batched(self, count: usize, strides: BatchStrides) -> Self {
        Self { problem: self.problem.batched(count, strides), ..self }
    }

    /// Gives each group of rows its own B, as [`Problem::grouped`] says.
    pub fn grouped(self, sizes: impl Into<GroupSizes<'a>>, b_stride: usize) -> Self {
        Self { problem: self.problem.grouped(sizes, b_stride), ..self }
    }

    /// Gives each group along K its own C and D, as [`Problem::grouped_k`] says.
    pub fn grouped_k(self, sizes: impl Into<GroupSizes<'a>>, stride: usize) -> Self {
        Self { problem: self.problem.grouped_k(sizes, stride), ..self }
    }

    /// Multiplies the rows of A that the `indices` name, as [`Problem::gather`] says.
    pub fn gather(self, indices: Slice<'a, u32>) -> Self {
        Self { problem: self.problem.gather(indices), ..self }
    }

    /// Writes the rows of D that the `indices` name, as [`Problem::scatter`] says.
    pub fn scatter(self, indices: Slice<'a, u32>) -> Self {
        Self { problem: self.problem.scatter(indices), ..self }
    }

    /// Cuts K in this way, instead of the one that is expected to be fastest.
    pub fn split(self, split: Split) -> Self {
        Self { problem: self.problem.split(split), ..self }
    }

    /// Lends the call memory, so that it allocates none. [`Handle::choose`] says how much it needs.
    pub fn workspace(self, workspace: SliceMut<'a, u8>) -> Self {
        Self { problem: self.problem.workspace(workspace), ..self }
    }

    /// Uses the catalogue's kernel of this name, and repacks the inputs if it needs that.
    pub fn kernel(self, name: &'a str) -> Self {
        Self { kernel: Some(name), ..self }
    }

    /// Picks a kernel and queues it on `stream`.
    ///
    /// It does not wait, except that the driver compiles a kernel on its first use. It allocates only
    /// to repack an input, to split K, and for groups or indices, and then in stream order.
    pub fn run(self, stream: &Stream) -> Result<Launched, Error> {
        let Self { handle, problem, kernel, .. } = self;
        match kernel {
            Some(name) => {
                handle.check_stream(stream)?;
                Launched::run(handle.find(name)?, problem, stream)
            }
            None => handle.run(problem, stream),
        }
    }
}

impl Handle {
    /// Picks a kernel for `problem`, and queues it on `stream`.
    pub fn run(&self, problem: Problem<'_>, stream: &Stream) -> Result<Launched, Error> {
        self.check_stream(stream)?;
        let problem = problem.fitted_to(stream);
        let (kernel, plan) = self.choose(&problem)?;
        Launched::run(kernel, problem.split(plan.split()), stream)
    }

    fn check_stream(&self, stream: &Stream) -> Result<(), Error> {
        if stream.device() == self.device() {
            Ok(())
        } else {
            Err(runtime::Error::WrongDevice("stream").into())
        }
    }
}
