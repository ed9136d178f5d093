//! One convolution, described option by option and then run.

use falchion_epilogue::Activation;
use falchion_epilogue::fusion::Fusion;
use falchion_gemm::internal::checked_workspace;
use falchion_gemm::{Error, GemmKernel, Math, Operand, Plain, Plan, Problem, RawMatrix, Split};
use falchion_layout::Matrix::RowMajor;
use falchion_runtime::{self as runtime, SliceMut, Stream};

use super::implicit::{self, ConvParts};
use super::options::{Channels, Epilogue, PerAxis};
use super::plan::{ConvPlan, Library};
use super::shape::{Pass, Shape, Window};
use super::view::{ImageView, ImageViewMut};
use crate::Geometry;

/// One pass of y\[n, p, k\] = Σ x\[n, p·stride − padding + r·dilation, c\] · w\[k, r, c\], summed over the taps r and the
/// channels c of k's group. Outside the image x is zero, and the filter is not flipped.
///
/// The result is clamp(activation(α·scales·sum + bias + β·C)), as that of a GEMM is. `By` is the [`Library`] that chooses a
/// kernel, if there is one. Setting an option again replaces its value.
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
#[doc(alias("Conv2dProblemSize", "conv2d", "conv3d"))]
pub struct Conv<'a, By = ()> {
    by: By,
    pass: Pass,
    /// The two inputs in the order of x, the filter and y.
    inputs: [ImageView<'a>; 2],
    result: ImageViewMut<'a>,
    c: Option<ImageView<'a>>,
    stride: PerAxis,
    padding: [PerAxis; 2],
    dilation: PerAxis,
    groups: usize,
    epilogue: Epilogue<'a>,
    math: Math,
    split: Option<Split>,
    kernel: Option<&'a str>,
    workspace: Option<SliceMut<'a, u8>>,
}

impl<'a> Conv<'a> {
    /// The forward pass, which computes `y`.
    pub fn forward(x: ImageView<'a>, w: ImageView<'a>, y: ImageViewMut<'a>) -> Self {
        Self::new((), Pass::Forward, [x, w], y)
    }

    /// The gradient of x, which is also the transposed convolution of `dy`. Its shape must be given, since several have the
    /// same y. A pixel that no window reaches has a sum of zero.
    pub fn data_gradient(dy: ImageView<'a>, w: ImageView<'a>, dx: ImageViewMut<'a>) -> Self {
        Self::new((), Pass::DataGradient, [w, dy], dx)
    }

    /// The gradient of the filter. It takes α, β and C, and no other fused option.
    pub fn weight_gradient(x: ImageView<'a>, dy: ImageView<'a>, dw: ImageViewMut<'a>) -> Self {
        Self::new((), Pass::WeightGradient, [x, dy], dw)
    }
}

impl<'a, By> Conv<'a, By> {
    /// The `pass` that computes `result` from the other two tensors, which are in the order of x, the filter and y.
    pub fn new(by: By, pass: Pass, inputs: [ImageView<'a>; 2], result: ImageViewMut<'a>) -> Self {
        Self {
            by,
            pass,
            inputs,
            result,
            c: None,
            stride: 1.into(),
            padding: [0.into(); 2],
            dilation: 1.into(),
            groups: 1,
            epilogue: Epilogue::NONE,
            math: Math::Standard,
            split: None,
            kernel: None,
            workspace: None,
        }
    }

    /// The pixels of x from one window to the next. The default is 1.
    pub fn stride(self, stride: impl Into<PerAxis>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// The zeros on each side of x. The default is 0.
    pub fn padding(self, padding: impl Into<PerAxis>) -> Self {
        Self { padding: [padding.into(); 2], ..self }
    }

    /// The zeros `before` the first pixel of x, and `after` the last.
    pub fn unequal_padding(self, before: impl Into<PerAxis>, after: impl Into<PerAxis>) -> Self {
        Self { padding: [before.into(), after.into()], ..self }
    }

    /// The pixels of x from one tap to the next. The default is 1.
    pub fn dilation(self, dilation: impl Into<PerAxis>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }

    /// Cuts the channels of x and of y into so many groups, each of which is a convolution of its own.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Scales the sums. The default is 1. With 0 the inputs do not count.
    pub fn alpha(mut self, alpha: impl Into<f64>) -> Self {
        self.epilogue.alpha = alpha.into();
        self
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0, with which C is not read.
    pub fn beta(mut self, beta: impl Into<f64>) -> Self {
        self.epilogue.beta = Some(beta.into());
        self
    }

    /// Adds a residual of the result's shape and type. Without it, C is what the result holds before.
    pub fn c(self, c: ImageView<'a>) -> Self {
        Self { c: Some(c), ..self }
    }

    /// Adds an entry of `bias`, which has the result's type, to each channel.
    pub fn bias(mut self, bias: impl Into<Channels<'a>>) -> Self {
        self.epilogue.bias = Some(bias.into());
        self
    }

    /// Scales the sums of each channel by its `f32` in `scales`, or all of them if there is one.
    pub fn scales(mut self, scales: impl Into<Channels<'a>>) -> Self {
        self.epilogue.scales = Some(scales.into());
        self
    }

    /// Applies `activation` to each element, after C is added.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.epilogue.activation = activation;
        self
    }

    /// Limits each result to this range, last of all. A NaN stays one.
    pub fn clamp(mut self, least: f32, most: f32) -> Self {
        self.epilogue.range = Some([least, most]);
        self
    }

    /// Chooses other arithmetic than the standard one: [`Math::Tf32`].
    pub fn math(self, math: Math) -> Self {
        Self { math, ..self }
    }

    /// Cuts the sums in this way, instead of the one that is expected to be fastest. The depthwise kernel cuts only a weight
    /// gradient, and always adds its slices in a second launch.
    pub fn split(self, split: Split) -> Self {
        Self { split: Some(split), ..self }
    }

    /// Lends the call memory, so that it allocates none. It needs [`ConvPlan::workspace_bytes`], aligned to 16, and may hold
    /// anything.
    pub fn workspace(self, workspace: SliceMut<'a, u8>) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Queues the convolution on `stream` as `plan` says, without choosing anything or waiting.
    pub fn run_planned(mut self, plan: &ConvPlan, stream: &Stream) -> Result<(), Error> {
        let shape = self.checked()?;
        if shape.anywhere() != plan.shape {
            return Err(Error::InvalidOption(
                "the plan was made for other types, shapes, strides, alignments or options",
            ));
        }
        if stream.device().capability() != plan.capability {
            return Err(runtime::Error::WrongDevice("stream").into());
        }
        // SAFETY: the shape is the plan's, and its memory is claimed.
        self.queue(plan.workspace_bytes(), stream, |epilogue, workspace| unsafe {
            plan.run(&shape, epilogue, workspace, stream)
        })
    }

    /// Queues the forward pass, or a data gradient without a stride, on a `kernel` of one's own. The result needs contiguous
    /// channels and evenly spaced pixels.
    pub fn run_on<P: ConvParts>(
        self,
        kernel: &GemmKernel<Plain, P>,
        stream: &Stream,
    ) -> Result<(), Error> {
        self.run_own(kernel, stream, &|problem, geometry| kernel.run(problem, geometry, stream))
    }

    /// As [`run_on`](Self::run_on), for a `kernel` with a `fusion`, which takes the place of all fused options but C.
    ///
    /// Its rows are the result's pixels, its columns are a group's channels, and its batches are the groups.
    pub fn run_fused<F: Fusion, P: ConvParts>(
        self,
        kernel: &GemmKernel<F, P>,
        fusion: F,
        stream: &Stream,
    ) -> Result<(), Error> {
        self.run_own(kernel, stream, &|problem, geometry| {
            kernel.run(problem, geometry, fusion, stream)
        })
    }

    fn run_own<F, P>(
        mut self,
        kernel: &GemmKernel<F, P>,
        stream: &Stream,
        multiply: &dyn Fn(Problem<'_>, Geometry) -> Result<Plan, Error>,
    ) -> Result<(), Error> {
        let (shape, device, own) =
            (self.checked()?, stream.device(), (kernel.description(), false));
        kernel.check(device)?;
        if shape.result().is_empty() {
            return Ok(());
        }
        let ways = implicit::ways(own, (&shape, &self.epilogue), device, &|it| {
            kernel.candidates(it, device)
        })?;
        let best = ways
            .into_iter()
            .min_by(|first, second| first.cost.total_cmp(&second.cost))
            .expect("there is a way");
        let shape = Shape { split: Some(best.split), ..shape };
        // SAFETY: the memory is claimed, and the workspace is that of the shape's split.
        self.queue(best.workspace_bytes, stream, |epilogue, workspace| unsafe {
            implicit::run(own, (&shape, epilogue), workspace, stream, multiply)
        })
    }

    /// Makes the checks that no kernel has a say in.
    fn checked(&self) -> Result<Shape, Error> {
        let (&Self { pass, inputs: [first, second], groups, epilogue, .. }, rank) =
            (self, self.result.rank);
        if let Some(other) =
            [Some(first), Some(second), self.c].into_iter().flatten().find(|it| it.rank != rank)
        {
            return Err(Error::mismatch(
                Operand::Argument("an input"),
                "number of spatial axes",
                other.rank,
                rank,
            ));
        }
        let [x, w, y] = match (pass, [first.tensor, second.tensor], self.result.tensor) {
            (Pass::Forward, [x, w], y)
            | (Pass::DataGradient, [w, y], x)
            | (Pass::WeightGradient, [x, y], w) => [x, w, y],
        };
        let (strides, dilations) =
            (self.stride.of_rank("stride", rank, 1)?, self.dilation.of_rank("dilation", rank, 1)?);
        let [before, after] = [
            self.padding[0].of_rank("padding", rank, 0)?,
            self.padding[1].of_rank("padding", rank, 0)?,
        ];
        let is_heavy = !matches!(epilogue.activation, Activation::Identity | Activation::Relu);
        let shape = Shape {
            pass,
            rank,
            x,
            w,
            y,
            c: self.c.map(|c| c.tensor),
            windows: [0, 1, 2].map(|axis| Window {
                stride: strides[axis],
                dilation: dilations[axis],
                before: before[axis],
            }),
            groups,
            math: self.math,
            split: self.split,
            epilogue: [epilogue.alpha != 0.0, epilogue.has_layer(), is_heavy],
        };
        shape.check(after)?;
        if pass == Pass::WeightGradient && epilogue.has_layer() {
            return Err(Error::InvalidOption(
                "a weight gradient takes no bias, scales, activation or clamp",
            ));
        }
        epilogue.check(shape.result().element, shape.result().channels.extent)?;
        // The rules for the scalars, the activation, the clamp and the split are those of a product.
        let none = RawMatrix::new(shape.result().element, std::ptr::null(), [0, 0], RowMajor, 0);
        // SAFETY: it is only checked.
        let product = unsafe {
            Epilogue { scales: None, bias: None, ..epilogue }
                .on(Problem::from_raw([none; 2], None, none, 1), [1; 2])
        }?;
        self.split.into_iter().fold(product, Problem::split).check()?;
        Ok(shape)
    }

    /// Claims all the memory for `stream`, and calls `launch` with a workspace of so many `bytes`.
    fn queue(
        &mut self,
        bytes: usize,
        stream: &Stream,
        launch: impl FnOnce(&Epilogue<'_>, SliceMut<'_, u8>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut scratch = None;
        let start = match self.workspace.as_mut().filter(|_| bytes > 0) {
            Some(lent) => checked_workspace(lent, bytes, stream)?,
            None => Option::insert(&mut scratch, stream.scratch(bytes)?).device_ptr(),
        };
        let images = self.inputs.iter().chain(&self.c).map(|it| it.memory);
        for memory in images.chain(
            [self.epilogue.scales, self.epilogue.bias].into_iter().flatten().map(|it| it.memory),
        ) {
            memory.device_ptr(stream)?;
        }
        self.result.memory.device_ptr_mut(stream)?;
        // SAFETY: the workspace is this stream's until the launches have finished.
        launch(&self.epilogue, unsafe { SliceMut::from_raw(start, bytes) })
    }
}

impl<'a, By: Library> Conv<'a, &'a By> {
    /// Uses the catalogue's kernel of this name.
    pub fn kernel(self, name: &'a str) -> Self {
        Self { kernel: Some(name), ..self }
    }

    /// Picks a kernel and queues it on `stream`, and says how it ran.
    ///
    /// It does not wait, except that the driver compiles a kernel on its first use. It allocates only to copy an input and to
    /// split a sum, and then in stream order.
    pub fn run(self, stream: &Stream) -> Result<ConvPlan, Error> {
        if stream.device() != self.by.device() {
            return Err(runtime::Error::WrongDevice("stream").into());
        }
        let plan = self.choose()?;
        self.run_planned(&plan, stream).map(|()| plan)
    }

    /// The plan that [`run`](Self::run) would follow. The library remembers it, and nothing is compiled.
    pub fn choose(&self) -> Result<ConvPlan, Error> {
        let shape = self.checked()?;
        let choose = || Ok(ConvPlan::rank(self.by, self.kernel, &shape, &self.epilogue)?[0]);
        if self.kernel.is_some() { choose() } else { self.by.remembered(shape.anywhere(), choose) }
    }

    /// [Chooses](Self::choose), and has the driver compile the kernels now. With a [`workspace`](Self::workspace),
    /// [`run_planned`](Self::run_planned) then neither waits nor allocates.
    pub fn plan(&self) -> Result<ConvPlan, Error> {
        let plan = self.choose()?;
        self.load(&plan).map(|()| plan)
    }

    /// All the plans among which the library chooses, from the best on.
    pub fn rank(&self) -> Result<Vec<ConvPlan>, Error> {
        ConvPlan::rank(self.by, self.kernel, &self.checked()?, &self.epilogue)
    }

    /// Has the driver compile the kernels of one of the [ranked](Self::rank) plans.
    #[doc(hidden)]
    pub fn load(&self, plan: &ConvPlan) -> Result<(), Error> {
        plan.load(&self.checked()?, &self.epilogue, self.by.device())
    }
}
