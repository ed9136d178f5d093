//! Verifying and timing a mixture-of-experts layer.
//!
//! A bound through both products would pass almost anything. So each stage is checked by itself, on what the one before
//! has left in the workspace.

mod problem;
mod router;

use falchion::numbers::ElementType::{Bf16, F16, F32};
use falchion::numbers::{Element, Float, Stored, bf16, e4m3, f16};
use falchion::packed::WeightView;
use falchion::{
    Buffer, DeviceMatrix, Experts, Launched, MatrixView, MatrixViewMut, Moe, Quantize, Stream,
};
use fastrand::Rng;

pub use self::problem::MoeProblem;
use self::router::Router;
use super::matrix::{Matrix, Placing};
use super::operands::{BLOCK, Operands, Weight};
use super::{Gate, Problem};
use crate::error::{Error, Result};
use crate::gpu::Graph;
use crate::profiler::Profiler;
use crate::rotation::REPLAYS;
use crate::rounds::median;
use crate::values::random_values;

/// The calls in a timed graph.
const CALLS: usize = 4;

/// A type of tokens.
trait Token: Element + Stored + Float {}

impl<T: Element + Stored + Float> Token for T {}

/// A layer's operands on the device.
#[derive(Debug)]
pub struct MoeTrial<'a> {
    inputs: Inputs<'a>,
    y: Matrix,
}

#[derive(Debug)]
struct Inputs<'a> {
    profiler: &'a Profiler,
    problem: MoeProblem,
    x: Matrix,
    router: Router,
    /// The two products' weights. Their rows are replaced by the layer's own as it is verified.
    products: [Operands; 2],
}

impl<'a> MoeTrial<'a> {
    /// Makes the operands from this `seed`.
    pub fn new(profiler: &'a Profiler, problem: MoeProblem, seed: u64) -> Result<Self> {
        problem.check(profiler)?;
        let (MoeProblem { size: [tokens, _, hidden], element, .. }, stream) =
            (problem, profiler.stream());
        let random = &mut Rng::with_seed(seed);
        let [first, second] =
            problem.products().map(|it| Operands::new(&it, random.u64(..), stream));
        let [of_x, of_y] = [(); 2].map(|()| {
            if problem.is_irregular { Placing::draw(random) } else { Placing::default() }
        });
        // The gate's arguments are then near 1. A power of two keeps each value exact.
        let scale = (hidden.isqrt().next_power_of_two() as f32).recip();
        let values = Vec::from_iter(
            random_values(element, tokens * hidden, random).into_iter().map(|it| it * scale),
        );
        let x = Matrix::new((element, [tokens, hidden]), of_x, &values, stream)?;
        let y = Matrix::new(
            (element, [tokens, hidden]),
            Placing { is_column_major: false, ..of_y },
            &[],
            stream,
        )?;
        let (router, products) = (Router::new(&problem, random, stream)?, [first?, second?]);
        Ok(Self { inputs: Inputs { profiler, problem, x, router, products }, y })
    }

    /// Runs the layer, checks each stage against the reference and that nothing else was written, and says how its
    /// products ran.
    pub fn verify(&mut self) -> Result<[Launched; 2]> {
        let launched = match self.inputs.problem.element {
            F16 => self.verify_as::<f16>(),
            Bf16 => self.verify_as::<bf16>(),
            _ => self.verify_as::<f32>(),
        }?;
        let is_intact = self.y.has_intact_padding(self.inputs.profiler.stream())?;
        if is_intact { Ok(launched) } else { Err(Error::Overrun("the layer")) }
    }

    /// The median seconds of a call, among calls in a graph. All read the same weights.
    pub fn time(&mut self) -> Result<f64> {
        let Self { inputs, y } = self;
        let stream = inputs.profiler.stream();
        if stream.device().is_emulator() {
            return Err(Error::Untimed);
        }
        let mut run = |_| match inputs.problem.element {
            F16 => inputs.run::<f16>(y),
            Bf16 => inputs.run::<bf16>(y),
            _ => inputs.run::<f32>(y),
        };
        // The first run waits for the compiler.
        run(0)?;
        let graph = Graph::capture(stream, CALLS, run)?;
        // SAFETY: the trial outlives the replays, each of which is waited for.
        let seconds = (0..REPLAYS).map(|_| unsafe { graph.time(stream) });
        Ok(median(seconds.collect::<Result<Vec<_>>>()?))
    }

    fn verify_as<T: Token>(&mut self) -> Result<[Launched; 2]> {
        let Self { inputs, y } = self;
        let (stream, MoeProblem { size: [tokens, ..], top_k, .. }) =
            (inputs.profiler.stream(), inputs.problem);
        let layer = inputs.layer(y.view_mut::<T>()?)?;
        let mut workspace =
            Buffer::from_slice(stream, &vec![u8::MAX; layer.workspace_bytes(stream)?])?;
        let stages = layer.workspace(workspace.as_mut_slice()).run_in_stages(stream)?;

        let router = &inputs.router;
        let sizes = Vec::from_iter(router.rows.iter().map(|rows| rows.len() as u32));
        if stages.sorted.sizes().to_vec(stream)? != sizes
            || stages.sorted.places().to_vec(stream)? != router.places()
        {
            return Err(Error::WrongRouting("the sort"));
        }
        let (launched, [hidden, rows]) =
            (stages.launched, stages.results.map(|it| copied(it, stream)));
        let (hidden, rows) = (hidden?, rows?);

        let [first, second] = inputs.problem.products();
        let (of_x, k) =
            (values(inputs.x.part(0..tokens).view::<T>()?, &first, stream)?, first.size[2]);
        let gathered =
            Vec::from_iter(router.sorted.iter().map(|choice| &of_x[choice / top_k * k..][..k]))
                .concat();
        let scales = Vec::from_iter(router.sorted.iter().map(|&choice| router.weights[choice]));
        let scales = inputs
            .problem
            .has_weights_on_input
            .then(|| Buffer::from_slice(stream, &scales))
            .transpose()?;
        inputs.check_product(0, (&gathered, scales), hidden.view(), launched[0])?;
        inputs.check_product(
            1,
            (&values(hidden.view(), &second, stream)?, None),
            rows.view(),
            launched[1],
        )?;
        inputs.check_sum(&rows.to_vec(stream)?, &y.part(0..tokens).view::<T>()?.to_vec(stream)?)?;
        Ok(launched)
    }
}

impl Inputs<'_> {
    fn layer<'b, T: Token>(&'b self, y: MatrixViewMut<'b, T>) -> Result<Moe<'b, T>> {
        let MoeProblem { size: [tokens, ..], activation, gate, has_weights_on_input, .. } =
            self.problem;
        let (x, experts) = (self.x.part(0..tokens).view()?, [self.experts(0)?, self.experts(1)?]);
        let layer = self
            .profiler
            .handle()
            .moe(x, experts, self.router.routing()?, y)
            .activation(activation);
        let layer = if gate == Gate::Interleaved { layer.interleaved() } else { layer };
        Ok(if has_weights_on_input { layer.weights_on_input() } else { layer })
    }

    fn run<T: Token>(&self, y: &mut Matrix) -> Result<()> {
        Ok(self.layer(y.view_mut::<T>()?)?.run(self.profiler.stream()).map(drop)?)
    }

    fn experts<T: Token>(&self, product: usize) -> Result<Experts<'_, T>> {
        let (Operands { weight, block_scales, bias, .. }, count) =
            (&self.products[product], self.problem.experts);
        let n = self.problem.products()[product].size[1];
        let experts = match (weight, block_scales) {
            (Weight::Packed { stride: 0, .. }, _) if count > 1 => {
                return Err(Error::InvalidProblem(
                    "the seeded experts do not have one layout".to_owned(),
                ));
            }
            (Weight::Packed { layout, bytes, .. }, _) => {
                Experts::packed(WeightView::new(*layout, bytes.as_slice())?, count)
            }
            (Weight::Dense(all), None) => Experts::new(all.part(0..count * n).view()?, count)?,
            (Weight::Dense(all), Some([_, scales])) => {
                let scales = scales.part(0..count * n.div_ceil(BLOCK)).view()?;
                Experts::block_fp8(all.part(0..count * n).view()?, scales, count)?
            }
        };
        Ok(match bias {
            Some([bias, _]) => experts.bias(bias.part(0..count).view()?),
            None => experts,
        })
    }

    /// Checks the `result` of a `product`, whose rows had these values and scales.
    fn check_product<T: Token>(
        &mut self,
        product: usize,
        (values, scales): (&[f32], Option<Buffer<f32>>),
        result: MatrixView<'_, T>,
        launched: Launched,
    ) -> Result<()> {
        let (stream, problem, operands) =
            (self.profiler.stream(), self.problem.products()[product], &mut self.products[product]);
        let extent = [self.router.sorted.len(), problem.size[2]];
        operands.values[0] = Matrix::new((F32, extent), Placing::default(), values, stream)?;
        operands.rows.clone_from(&self.router.rows);
        for (expert, rows) in operands.rows.iter().enumerate().filter(|(_, rows)| !rows.is_empty())
        {
            let mut reference = operands.reference(&problem, expert)?;
            if let Some(scales) = &scales {
                reference = reference.row_scales(scales.as_slice().range(rows.clone())?);
            }
            let verdict =
                reference.check(stream, result.window(rows.clone(), 0..result.columns())?)?;
            if !verdict.passed() {
                return Err(Error::Wrong {
                    who: launched.kernel().unwrap_or_default(),
                    verdict: verdict.into(),
                });
            }
        }
        Ok(())
    }

    /// Checks that `y` is the sum of each token's `rows` in `f32`, in the order of its choices.
    fn check_sum<T: Token>(&self, rows: &[T], y: &[T]) -> Result<()> {
        let (MoeProblem { size: [.., hidden], top_k, has_weights_on_input, .. }, places) =
            (self.problem, self.router.places());
        let is_right = |(at, has): (usize, &T)| {
            let choices =
                (at / hidden * top_k..).take(top_k).filter(|&choice| places[choice] != u32::MAX);
            let sum = choices.fold(0.0, |sum, choice| {
                let weight = if has_weights_on_input { 1.0 } else { self.router.weights[choice] };
                rows[places[choice] as usize * hidden + at % hidden].to_f32().mul_add(weight, sum)
            });
            let [has, needs] = [has.to_f32(), T::from_f32(sum).to_f32()];
            has == needs || has.is_nan() && needs.is_nan()
        };
        if y.iter().enumerate().all(is_right) {
            Ok(())
        } else {
            Err(Error::WrongRouting("the weighted sum"))
        }
    }
}

fn copied<T: Token>(view: MatrixView<'_, T>, stream: &Stream) -> Result<DeviceMatrix<T>> {
    Ok(DeviceMatrix::from_slice(stream, view.rows(), view.columns(), &view.to_vec(stream)?)?)
}

/// The values that `product` multiplies for these `rows`, which it quantises if its inputs are 8-bit floats.
fn values<T: Token>(
    rows: MatrixView<'_, T>,
    product: &Problem,
    stream: &Stream,
) -> Result<Vec<f32>> {
    if !product.input.is_fp8() {
        return Ok(rows.to_vec(stream)?.into_iter().map(Float::to_f32).collect());
    }
    let (k, blocks) = (rows.columns(), rows.columns().div_ceil(BLOCK));
    let mut codes = DeviceMatrix::<e4m3>::zeros(stream, rows.rows(), k)?;
    let mut scales = DeviceMatrix::zeros(stream, rows.rows(), blocks)?;
    Quantize::new(rows, codes.view_mut(), scales.view_mut()).run(stream)?;
    let (codes, scales) = (codes.to_vec(stream)?, scales.to_vec(stream)?);
    Ok((0..)
        .zip(codes)
        .map(|(at, code)| code.to_f32() * scales[at / k * blocks + at % k / BLOCK])
        .collect())
}
