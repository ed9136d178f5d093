//! A mixture-of-experts layer: a sort, two grouped products and a weighted sum.

mod experts;
mod workspace;

use std::ptr;

use falchion_core::{Element, ElementType, Stored, e4m3};
use falchion_epilogue::Activation;
use falchion_gemm::internal::{VECTOR_BYTES, checked_workspace};
use falchion_gemm::routing::{Routing, Sort, Sorted};
use falchion_gemm::{Error, GemmKernel, MAX_EXTENT, Operand, Plan, Problem, Quantize};
use falchion_runtime::{self as runtime, MatrixView, MatrixViewMut, Slice, SliceMut, Stream};

use self::experts::Activations;
pub use self::experts::Experts;
use self::workspace::Parts;
use crate::{Handle, Launched};

const NO_EXPERTS: &str = "a layer needs at least one expert";

/// y\[t\] = Σⱼ weight\[t, j\] · Downₑ(activation(Gateₑ·x\[t\]) ⊙ Upₑ·x\[t\]) with e = id\[t, j\], ready to run.
///
/// It never waits for the host, can be captured in a graph, and gives the same bits on every run. The results of both
/// products are rounded to `T`, which is `f16`, `bf16` or `f32`.
///
/// ```
/// # use falchion::{Activation, Device, DeviceMatrix, Experts, Handle, Routing};
/// # let device = Device::emulator();
/// # let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
/// // Two experts of width 1, each with a gate's row, an up row and a down row.
/// let gate_up = DeviceMatrix::from_slice(&stream, 4, 1, &[1.0f32, 2.0, 1.0, 3.0])?;
/// let down = DeviceMatrix::from_slice(&stream, 2, 1, &[10.0f32, 100.0])?;
/// let experts = [Experts::new(gate_up.view(), 2)?, Experts::new(down.view(), 2)?];
///
/// let x = DeviceMatrix::from_slice(&stream, 1, 1, &[1.0f32])?;
/// let ids = DeviceMatrix::from_slice(&stream, 1, 2, &[1, 0])?;
/// let weights = DeviceMatrix::from_slice(&stream, 1, 2, &[0.5f32, 0.25])?;
/// let mut y = DeviceMatrix::zeros(&stream, 1, 1)?;
///
/// let layer = handle.moe(x.view(), experts, Routing::new(ids.view(), weights.view()), y.view_mut());
/// layer.activation(Activation::Relu).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [155.0]);
/// # Ok::<(), falchion::Error>(())
/// ```
#[doc(alias("fused_moe", "fused_experts"))]
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Moe<'a, T> {
    handle: &'a Handle,
    x: MatrixView<'a, T>,
    /// Each expert's gate and up rows, and its down rows.
    experts: [Experts<'a, T>; 2],
    routing: Routing<'a>,
    y: MatrixViewMut<'a, T>,
    activation: Activation,
    is_interleaved: bool,
    has_weights_on_input: bool,
    workspace: Option<SliceMut<'a, u8>>,
}

/// What a layer has left in the workspace that it was lent. Nothing orders later uses of it but the layer's stream.
#[doc(hidden)]
#[derive(Debug)]
pub struct Stages<'a, T> {
    pub launched: [Launched; 2],
    pub sorted: Sorted<'a>,
    /// The results of the two products, with a row for each choice.
    pub results: [MatrixView<'a, T>; 2],
}

/// The parts of a layer's workspace.
struct Memory<'a, T> {
    sort: SliceMut<'a, u32>,
    /// For each product, the codes and the scales of its input if its weights are 8-bit floats.
    quantized: [(MatrixViewMut<'a, e4m3>, MatrixViewMut<'a, f32>); 2],
    results: [MatrixViewMut<'a, T>; 2],
}

/// A layer's checked sort, the choice for each product, and the bytes of its own parts and of the products' workspace.
struct Planned<'a> {
    sort: Sort<'a>,
    choices: [(&'static GemmKernel, Plan); 2],
    bytes: [usize; 2],
}

/// The sizes of the groups, and each row's token and weight.
type Order<'a> = (Slice<'a, u32>, Slice<'a, u32>, Slice<'a, f32>);

impl Handle {
    /// A mixture-of-experts layer with SwiGLU, from the tokens `x` to `y`, which both are tokens × hidden.
    ///
    /// The first of the `experts` are 2·width × hidden, with the gate's rows before the up rows. The second are
    /// hidden × width.
    pub fn moe<'a, T: Element + Stored>(
        &'a self,
        x: MatrixView<'a, T>,
        experts: [Experts<'a, T>; 2],
        routing: Routing<'a>,
        y: MatrixViewMut<'a, T>,
    ) -> Moe<'a, T> {
        let (activation, is_interleaved, has_weights_on_input) = (Activation::Silu, false, false);
        Moe {
            handle: self,
            x,
            experts,
            routing,
            y,
            activation,
            is_interleaved,
            has_weights_on_input,
            workspace: None,
        }
    }
}

impl<'a, T: Element + Stored> Moe<'a, T> {
    /// Gives the gate another activation than SiLU. gpt-oss has [`Activation::ClampedSwiglu`].
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Says that gate rows and up rows take turns, also in the bias, as they do in gpt-oss.
    pub fn interleaved(self) -> Self {
        Self { is_interleaved: true, ..self }
    }

    /// Has each weight multiply its expert's input and not its result, as in Llama 4.
    #[doc(alias = "apply_router_weight_on_input")]
    pub fn weights_on_input(self) -> Self {
        Self { has_weights_on_input: true, ..self }
    }

    /// Lends the call memory, so that it allocates none. It needs [`workspace_bytes`](Self::workspace_bytes), aligned to 16,
    /// and may hold anything.
    pub fn workspace(self, workspace: SliceMut<'a, u8>) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// The device memory that the layer takes while it runs on `stream`, or why it cannot run.
    pub fn workspace_bytes(&self, stream: &Stream) -> Result<usize, Error> {
        Ok(self.plan(stream)?.total_bytes())
    }

    /// Queues the layer on `stream` without waiting, and says how its two products ran. Only its last launch writes y.
    pub fn run(self, stream: &Stream) -> Result<[Launched; 2], Error> {
        let planned = self.plan(stream)?;
        let scratch =
            self.workspace.is_none().then(|| stream.scratch(planned.total_bytes())).transpose()?;
        Ok(self.queue(planned, scratch.as_ref().map(|it| it.device_ptr()), stream)?.launched)
    }

    /// As [`run`](Self::run), for a layer with a workspace.
    #[doc(hidden)]
    pub fn run_in_stages(self, stream: &Stream) -> Result<Stages<'a, T>, Error> {
        let planned = self.plan(stream)?;
        self.queue(planned, None, stream)
    }

    /// Checks the shapes, and returns the tokens, the hidden size and the width.
    fn checked_size(&self) -> Result<[usize; 3], Error> {
        let ([gate_up, down], y) = (&self.experts, self.y.view());
        let ([tokens, hidden], width) = ([self.x.rows(), self.x.columns()], down.shape()[1]);
        if ![ElementType::F16, ElementType::Bf16, ElementType::F32].contains(&T::ELEMENT) {
            return Err(Error::Unsupported(format!("for a layer of experts in {}", T::ELEMENT)));
        }
        if gate_up.count == 0 {
            return Err(Error::InvalidOption(NO_EXPERTS));
        }
        if down.count != gate_up.count {
            return Err(Error::mismatch(
                Operand::Argument("`down`"),
                "number of experts",
                down.count,
                gate_up.count,
            ));
        }
        if tokens.max(hidden).max(width) > MAX_EXTENT {
            return Err(Error::TooLarge(tokens, width, hidden));
        }
        require_shape("each expert's `down`", down.shape(), [hidden, width])?;
        require_shape("each expert's `gate_up`", gate_up.shape(), [2 * width, hidden])?;
        require_shape(
            "the matrix of ids",
            self.routing.shape(),
            [tokens, self.routing.shape()[1]],
        )?;
        require_shape("y", [y.rows(), y.columns()], [tokens, hidden])?;
        gate_up.check_bias("the bias of `gate_up`")?;
        down.check_bias("the bias of `down`")?;
        Ok([tokens, hidden, width])
    }

    fn plan(&self, stream: &Stream) -> Result<Planned<'a>, Error> {
        if stream.device() != self.handle.device() {
            return Err(runtime::Error::WrongDevice("stream").into());
        }
        self.checked_size()?;
        let sort = Sort::new(self.routing, self.experts[0].count)?;
        // SAFETY: the products are only planned.
        let mut parts = unsafe { Parts::new(ptr::without_provenance_mut(VECTOR_BYTES)) };
        let Memory { sort: words, quantized, results: [mut hidden, rows] } =
            self.memory(&sort, &mut parts);
        let (words, len) = (words.into_slice(), rows.view().rows());
        let order = (
            words.range(0..self.experts[0].count)?,
            words.range(0..len)?,
            words.range(0..len)?.cast(),
        );
        let [of_x, of_hidden] =
            quantized.map(|(codes, scales)| (codes.into_view(), scales.into_view()));

        let choose = |problem: Problem<'_>| self.handle.choose(&problem.fitted_to(stream));
        let first = choose(self.gate_up(of_x, order, hidden.reborrow()))?;
        let inputs = Activations { values: hidden.view(), quantized: of_hidden };
        let second = choose(self.experts[1].product(inputs, order.0, rows))?;
        let bytes = [parts.bytes, first.1.workspace_bytes().max(second.1.workspace_bytes())];
        Ok(Planned { sort, choices: [first, second], bytes })
    }

    fn memory<'w>(&self, sort: &Sort<'_>, parts: &mut Parts<'w>) -> Memory<'w, T> {
        let ([tokens, top_k], [hidden, width]) = (self.routing.shape(), self.experts[1].shape());
        let ([first, second], rows) = (self.experts.map(|it| it.is_block_fp8()), tokens * top_k);
        Memory {
            sort: parts.slice(sort.words()),
            quantized: [
                parts.quantized([tokens, hidden], first),
                parts.quantized([rows, width], second),
            ],
            results: [parts.matrix([rows, width]), parts.matrix([rows, hidden])],
        }
    }

    /// The first product, which gathers the tokens, or their `quantized` form.
    fn gate_up<'p>(
        &self,
        quantized: (MatrixView<'p, e4m3>, MatrixView<'p, f32>),
        (sizes, tokens, weights): Order<'p>,
        d: MatrixViewMut<'p, T>,
    ) -> Problem<'p>
    where
        'a: 'p,
    {
        let problem = self.experts[0]
            .product(Activations { values: self.x, quantized }, sizes, d)
            .gather(tokens);
        let gated = if self.is_interleaved { Problem::gated } else { Problem::gated_stacked };
        let problem = gated(problem, self.activation);
        if self.has_weights_on_input { problem.row_scales(weights) } else { problem }
    }

    /// Queues all launches, in the `scratch` memory or else in the workspace that was lent.
    fn queue(
        mut self,
        planned: Planned<'a>,
        scratch: Option<*mut u8>,
        stream: &Stream,
    ) -> Result<Stages<'a, T>, Error> {
        let start = match (scratch, &mut self.workspace) {
            (Some(scratch), _) => scratch,
            (None, Some(lent)) => checked_workspace(lent, planned.total_bytes(), stream)?,
            (None, None) => {
                return Err(Error::InvalidOption(
                    "the stages of a layer are kept only in a workspace",
                ));
            }
        };
        // SAFETY: the memory has the planned bytes, and is this stream's until the launches have finished.
        let mut parts = unsafe { Parts::new(start) };
        let Memory { sort, quantized: [of_x, of_hidden], results: [mut hidden, mut rows] } =
            self.memory(&planned.sort, &mut parts);
        let mut workspace = parts.slice(planned.bytes[1]);
        let mut multiply = |index: usize, problem: Problem<'_>| {
            let (kernel, plan) = planned.choices[index];
            Launched::run(
                kernel,
                problem.fitted_to(stream).split(plan.split()).workspace(workspace.reborrow()),
                stream,
            )
        };
        let quantize = |index: usize,
                        values,
                        (mut codes, mut scales): (
            MatrixViewMut<'a, e4m3>,
            MatrixViewMut<'a, f32>,
        )| {
            if self.experts[index].is_block_fp8() {
                Quantize::new::<T>(values, codes.reborrow(), scales.reborrow()).run(stream)?;
            }
            Ok::<_, Error>((codes.into_view(), scales.into_view()))
        };

        let sorted = planned.sort.run(sort, stream)?;
        let order = (sorted.sizes(), sorted.tokens(), sorted.weights());
        let first =
            multiply(0, self.gate_up(quantize(0, self.x, of_x)?, order, hidden.reborrow()))?;
        let hidden = hidden.into_view();
        let inputs = Activations { values: hidden, quantized: quantize(1, hidden, of_hidden)? };
        let second = multiply(1, self.experts[1].product(inputs, order.0, rows.reborrow()))?;
        sorted.combine(rows.view(), !self.has_weights_on_input, self.y, stream)?;
        Ok(Stages { launched: [first, second], sorted, results: [hidden, rows.into_view()] })
    }
}

impl Planned<'_> {
    fn total_bytes(&self) -> usize {
        self.bytes[0].saturating_add(self.bytes[1])
    }
}

fn require_shape(name: &'static str, has: [usize; 2], needs: [usize; 2]) -> Result<(), Error> {
    if has == needs { Ok(()) } else { Err(Error::shape(Operand::Argument(name), has, needs)) }
}
