//! A direct convolution in `f64` on the host, with a bound for each element.

use falchion_core::ElementType;
use rayon::prelude::*;

use crate::activation::Activation;
use crate::any_matrix::format;
use crate::layer::Layer;
use crate::options::Accumulator;
use crate::rule::{Dot, Rule, TRUNCATION_TERMS};
use crate::tally::Tally;
use crate::verdict::Verdict;

/// Which of a convolution's three tensors is the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Pass {
    Forward,
    DataGradient,
    WeightGradient,
}

/// A spatial axis of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The pixels of x.
    pub input: usize,
    /// The pixels of y.
    pub output: usize,
    /// The taps of the filter.
    pub taps: usize,
    /// The pixels of x from one window to the next.
    pub stride: usize,
    /// The zeros before the first pixel of x.
    pub padding: usize,
    /// The pixels of x from one tap to the next.
    pub dilation: usize,
}

/// A tensor, as the value of each element in the packed order, in which channels are innermost.
pub type Values<'a> = &'a (dyn Fn(usize) -> f64 + Sync);

/// clamp(activation(α·scales·sum + bias + β·C)) for one pass of a convolution.
///
/// The bound is that of a [`Gemm`](crate::Gemm) whose k is the number of the element's own terms. A mismatch has the result's
/// pixel as its row, and the channel as its column.
///
/// ```
/// use falchion_reference::conv::{Axis, Conv, Pass};
/// use falchion_reference::numbers::ElementType::F32;
///
/// let axis = Axis { input: 3, output: 2, taps: 2, stride: 1, padding: 0, dilation: 1 };
/// let conv = Conv::new(Pass::Forward, [F32; 3], 1, [1, 1, 1], vec![axis]);
/// let (x, w) = (|at: usize| [1.0, 2.0, 3.0][at], |at: usize| [1.0, 10.0][at]);
/// assert!(conv.check([&x, &w], &|at| [21.0, 32.0][at], 1).passed());
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Conv<'a> {
    /// What is computed.
    pub pass: Pass,
    /// The types of the two inputs, and of the result.
    pub types: [ElementType; 3],
    /// The number of images.
    pub images: usize,
    /// The channels of x, those of y, and the groups that divide both.
    pub channels: [usize; 3],
    /// The spatial axes, from the outermost on.
    pub axes: Vec<Axis>,
    /// α, which is 1 at first. With 0 the inputs are not read.
    pub alpha: f64,
    /// β and C.
    pub c: Option<(f64, Values<'a>)>,
    /// The scale of each channel of the result.
    pub scales: Option<Values<'a>>,
    /// The bias of each.
    pub bias: Option<Values<'a>>,
    /// The activation.
    pub activation: Activation,
    /// The clamp.
    pub range: Option<[f32; 2]>,
}

impl Conv<'_> {
    /// The plain sums. The arguments are the fields of those names.
    pub fn new(
        pass: Pass,
        types: [ElementType; 3],
        images: usize,
        channels: [usize; 3],
        axes: Vec<Axis>,
    ) -> Self {
        let (c, scales, bias, activation, range) = (None, None, None, Activation::Identity, None);
        Self { pass, types, images, channels, axes, alpha: 1.0, c, scales, bias, activation, range }
    }

    /// The pixels of the result in all its images or filters, and its channels.
    pub fn extent(&self) -> [usize; 2] {
        let ([x, y, groups], count) =
            (self.channels, |of: fn(&Axis) -> usize| self.axes.iter().map(of).product::<usize>());
        match self.pass {
            Pass::Forward => [self.images * count(|it| it.output), y],
            Pass::DataGradient => [self.images * count(|it| it.input), x],
            Pass::WeightGradient => [y * count(|it| it.taps), x / groups],
        }
    }

    /// Checks all channels of every pixel of the `result` whose number is a multiple of `step`, and of its last pixel. The
    /// `inputs` are the other two of x, the filter and y, in that order.
    pub fn check(&self, inputs: [Values<'_>; 2], result: Values<'_>, step: usize) -> Verdict {
        let ([rows, columns], output) = (self.extent(), format(self.types[2]));
        let layer = self.layer();
        let check_row = |row: usize| {
            let (sums, terms) = self.sums(inputs, row);
            let rule = self.rule(terms, &layer);
            let check = |(column, dot): (usize, Dot)| {
                let (at, entry) = (row * columns + column, |vector: Option<Values<'_>>| {
                    vector.map(|it| it(column))
                });
                let c = self.c.filter(|it| it.0 != 0.0).map_or(0.0, |(_, c)| c(at));
                let argument = Layer::argument(
                    &rule,
                    dot,
                    [c, 0.0],
                    [None, entry(self.scales), entry(self.bias)],
                );
                let [expected, _] = layer.finish(argument, argument[0]);
                Tally::of_part(output, (0, row as u64, column as u64), 0, result(at), expected)
            };
            sums.into_iter().enumerate().map(check).fold(Tally::default(), Tally::merge)
        };
        let checked =
            (0..rows).into_par_iter().filter(|row| row % step.max(1) == 0 || row + 1 == rows);
        Verdict::new(checked.map(check_row).reduce(Tally::default, Tally::merge), false)
    }

    /// The sum of each channel of the result's pixel with this number, and the terms that each has.
    fn sums(&self, [first, second]: [Values<'_>; 2], row: usize) -> (Vec<Dot>, usize) {
        let ([of_x, of_y, groups], [_, columns]) = (self.channels, self.extent());
        let (inputs, outputs) = (of_x / groups, of_y / groups);
        let taps: usize = self.axes.iter().map(|it| it.taps).product();
        let meetings = if self.alpha == 0.0 { Vec::new() } else { self.meetings(row) };
        let terms = match self.pass {
            Pass::Forward => inputs,
            Pass::DataGradient => outputs,
            Pass::WeightGradient => 1,
        };
        let subnormals = self.rule(meetings.len() * terms, &self.layer()).subnormals;
        let dot = |column: usize| {
            let (mut sum, mut magnitude) = (0.0, 0.0);
            for &[x, tap, y] in &meetings {
                for term in 0..terms {
                    // The filter and its channel.
                    let (k, c) = match self.pass {
                        Pass::Forward => (column, term),
                        Pass::DataGradient => (column / inputs * outputs + term, column % inputs),
                        Pass::WeightGradient => (row / taps, column),
                    };
                    let [x, w, y] = [
                        x * of_x + k / outputs * inputs + c,
                        (k * taps + tap) * inputs + c,
                        y * of_y + k,
                    ];
                    let (a, b) = match self.pass {
                        Pass::Forward => (first(x), second(w)),
                        Pass::DataGradient => (second(y), first(w)),
                        Pass::WeightGradient => (second(y), first(x)),
                    };
                    sum += a * b;
                    magnitude += (a * b).abs()
                        + if subnormals.reach > 0.0 { subnormals.excess(a, b) } else { 0.0 };
                }
            }
            Dot { sum: [sum, 0.0], magnitude: [magnitude, 0.0] }
        };
        ((0..columns).map(dot).collect(), meetings.len() * terms)
    }

    /// Each pixel of x, tap and pixel of y that meet in the result's pixel with this number.
    fn meetings(&self, mut row: usize) -> Vec<[usize; 3]> {
        let (mut all, mut pitches) = (vec![[0; 3]], [1; 3]);
        for &Axis { input, output, taps, stride, padding, dilation } in self.axes.iter().rev() {
            let extent = [output, input, taps][self.pass as usize];
            let (own, mut along) = (row % extent, Vec::new());
            let (of_taps, of_y) = match self.pass {
                Pass::Forward => (0..taps, own..own + 1),
                Pass::DataGradient => (0..taps, 0..output),
                Pass::WeightGradient => (own..own + 1, 0..output),
            };
            for (tap, y) in of_taps.flat_map(|tap| of_y.clone().map(move |y| (tap, y))) {
                let x = (y * stride + tap * dilation).checked_sub(padding).filter(|&x| x < input);
                along.extend(
                    x.filter(|&x| self.pass != Pass::DataGradient || x == own).map(|x| [x, tap, y]),
                );
            }
            all = joined(&all, &along, pitches);
            (row, pitches) =
                (row / extent, [pitches[0] * input, pitches[1] * taps, pitches[2] * output]);
        }
        let images = if self.pass == Pass::WeightGradient { 0..self.images } else { row..row + 1 };
        joined(&all, &Vec::from_iter(images.map(|image| [image, 0, image])), pitches)
    }

    fn layer(&self) -> Layer {
        let has_function = self.activation != Activation::Identity || self.range.is_some();
        Layer {
            activation: self.activation,
            tolerance: self.activation.tolerance(),
            gate_roundoff: 0.0,
            range: self.range.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]).map(f64::from),
            is_present: has_function || self.scales.is_some() || self.bias.is_some(),
            is_gated: false,
        }
    }

    fn rule(&self, terms: usize, layer: &Layer) -> Rule {
        let ([a, b, result], depth, beta) =
            (self.types, terms as u64, self.c.map_or(0.0, |it| it.0));
        let accumulator = if a.is_fp8() { Accumulator::PromotedFp8 } else { Accumulator::F32 };
        let after = 2.0 + [self.scales, self.bias].iter().flatten().count() as f64;
        let is_whole = format(result).is_integer()
            && !layer.is_present
            && self.alpha.fract() == 0.0
            && beta.fract() == 0.0;
        let (sum_roundings, epilogue_roundings) = match format(a).is_integer() {
            true => (0.0, if is_whole { 0.0 } else { after + 1.0 }),
            false => {
                (terms as f64 + TRUNCATION_TERMS + accumulator.short_sum_roundings(depth), after)
            }
        };
        Rule {
            alpha: [self.alpha, 0.0],
            beta: [beta, 0.0],
            depth,
            precision: accumulator.precision(),
            sum_roundings,
            epilogue_roundings,
            subnormals: accumulator.subnormals([a, b], depth, sum_roundings),
            is_complex: false,
            is_xor: false,
        }
    }
}

/// Each of the `inner` places within each of the `outer` ones, whose steps are these `pitches`.
fn joined(inner: &[[usize; 3]], outer: &[[usize; 3]], pitches: [usize; 3]) -> Vec<[usize; 3]> {
    let within = |outer: &[usize; 3]| {
        let start = [0, 1, 2].map(|it| outer[it] * pitches[it]);
        inner.iter().map(move |inner| [0, 1, 2].map(|it| start[it] + inner[it]))
    };
    outer.iter().flat_map(within).collect()
}
