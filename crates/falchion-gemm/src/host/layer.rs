//! The options that make a problem a fused linear operation.

use bytemuck::Pod;
use falchion_core::{Element, ElementType, GemmCoord};
use falchion_epilogue::Activation;
use falchion_epilogue::fusion::Vector;
use falchion_epilogue::internal::{self, Access, Layer, Use};

use super::{Error, Operand, Problem};

/// The fused linear options that a problem was given.
#[derive(Clone, Copy, Debug)]
pub(super) struct LayerOptions<'a> {
    /// The scales of the rows, and of the columns.
    scales: [Option<internal::Operand<'a>>; 2],
    bias: Option<(internal::Operand<'a>, ElementType)>,
    pub activation: Activation,
    range: [f32; 2],
    /// The activation of a gate.
    pub gate: Option<Activation>,
    /// Whether all the gate's columns come before all the others.
    pub is_stacked: bool,
}

/// With any of these, D = clamp(activation(α·scales·A·B + bias + β·C)), computed in `f32` and rounded once.
/// A D of `f64` or of complex numbers takes only the bias, which is added in its own type.
///
/// All batches and groups share a vector, unless it is [`Vector::batched`].
impl<'a> Problem<'a> {
    /// Adds an entry of `bias`, which has D's type, to each column.
    pub fn bias<T: Element + Pod>(self, bias: impl Into<Vector<'a, T>>) -> Self {
        self.with_layer(|layer| layer.bias = Some((bias.into().erased(), T::TYPE)))
    }

    /// Scales each row of the product by its entry in `scales`, or all of them if there is one.
    pub fn row_scales(self, scales: impl Into<Vector<'a, f32>>) -> Self {
        self.with_layer(|layer| layer.scales[0] = Some(scales.into().erased()))
    }

    /// Scales each column of the product by its entry in `scales`, or all of them if there is one.
    pub fn column_scales(self, scales: impl Into<Vector<'a, f32>>) -> Self {
        self.with_layer(|layer| layer.scales[1] = Some(scales.into().erased()))
    }

    /// Applies `activation` to each element, after C is added.
    pub fn activation(self, activation: Activation) -> Self {
        self.with_layer(|layer| layer.activation = activation)
    }

    /// Makes column j of D activation(column 2j)·(column 2j + 1). With [`Activation::Silu`] that is SwiGLU.
    ///
    /// So the gate's and the other weights take turns in B's columns, as they do in the bias and the
    /// scales. D is row-major with half the columns, and there is no C and no other activation.
    pub fn gated(self, activation: Activation) -> Self {
        self.with_layer(|layer| (layer.gate, layer.is_stacked) = (Some(activation), false))
    }

    /// As [`gated`](Self::gated), for weights as checkpoints hold them: of B's 2n columns, the first n are the gate's.
    /// So column j of D is activation(column j)·(column n + j). The bias and the scales are in that order too.
    ///
    /// Hopper's kernels, and all for packed weights, read both halves of a column-major B where they lie, if its batches are
    /// whole columns apart. The others first interleave it in the workspace, and all do so with the bias and the scales.
    pub fn gated_stacked(self, activation: Activation) -> Self {
        self.with_layer(|layer| (layer.gate, layer.is_stacked) = (Some(activation), true))
    }

    /// Limits each result to this range, last of all. A NaN stays one.
    pub fn clamp(self, least: f32, most: f32) -> Self {
        self.with_layer(|layer| layer.range = [least, most])
    }

    fn with_layer(mut self, change: impl FnOnce(&mut LayerOptions<'a>)) -> Self {
        change(self.layer.get_or_insert(LayerOptions::NONE));
        self
    }
}

impl<'a> LayerOptions<'a> {
    pub const NONE: Self = Self {
        scales: [None; 2],
        bias: None,
        activation: Activation::Identity,
        range: Layer::UNCLAMPED,
        gate: None,
        is_stacked: false,
    };

    /// Whether there is a bias, and no other option.
    pub fn is_only_bias(&self) -> bool {
        let is_linear = self.activation == Activation::Identity
            && self.gate.is_none()
            && self.range == Layer::UNCLAMPED;
        self.bias.is_some() && self.scales.iter().all(Option::is_none) && is_linear
    }

    /// The options without those that have a length of m.
    pub fn for_any_rows(self) -> Self {
        Self { scales: [None, self.scales[1]], ..self }
    }

    /// The vectors that have an entry for each column: the scales, and then the bias.
    pub fn column_vectors(&mut self) -> [Option<&mut internal::Operand<'a>>; 2] {
        let scales = self.scales[1].as_mut().filter(|scales| scales.extent.column > 1);
        [scales, self.bias.as_mut().map(|(bias, _)| bias)]
    }

    /// The scales and the bias, with their names.
    pub fn uses(&self) -> impl Iterator<Item = (Operand, Use<'a>)> {
        let [per_row, per_column] = Layer::AXES;
        let scales = |index: usize, at| {
            let operand = self.scales[index]?;
            let is_single = operand.extent.column == 1;
            let at = if is_single { falchion_epilogue::Projection::PER_TENSOR } else { at };
            Some(Use { operand, at, bytes: size_of::<f32>(), access: Access::Read })
        };
        let bias = self.bias.map(|(operand, element)| {
            let bytes = element.bits() as usize / 8;
            Use { operand, at: per_column, bytes, access: Access::Read }
        });
        let names = [Operand::RowScales, Operand::ColumnScales, Operand::Bias];
        let uses = [scales(0, per_row), scales(1, per_column), bias];
        names.into_iter().zip(uses).filter_map(|(name, used)| Some((name, used?)))
    }

    pub fn check(&self, output: ElementType, size: GemmCoord, batches: u32) -> Result<(), Error> {
        if let Some((_, has)) = self.bias.filter(|&(_, element)| element != output) {
            return Err(Error::WrongType { operand: Operand::Bias, has, needs: output });
        }
        if self.gate.is_some() && self.activation != Activation::Identity {
            return Err(Error::InvalidOption(
                "a gated product has one activation, which `gated` names",
            ));
        }
        if self.range[0].partial_cmp(&self.range[1]).is_none_or(|order| order.is_gt()) {
            return Err(Error::InvalidOption("a clamp needs two numbers, the lower one first"));
        }
        self.uses()
            .try_for_each(|(name, used)| super::extras::check(name, used, size, [batches; 2]))
    }

    /// The form that crosses the launch of the product, or of its transpose.
    pub fn for_launch(&self, is_transposed: bool) -> Layer<'static> {
        let absent = internal::Operand::absent();
        let mut scales = self.scales.map(|scales| scales.map_or(absent, |it| it.detached()));
        for single in scales.iter_mut().filter(|scales| scales.extent.column == 1) {
            (single.extent.column, single.strides) = (u32::MAX, [0; 2]);
        }
        let mut biases = [absent, self.bias.map_or(absent, |(bias, _)| bias.detached())];
        if is_transposed {
            scales.reverse();
            biases.reverse();
        }
        Layer {
            scales,
            biases,
            activation: self.gate.unwrap_or(self.activation),
            range: self.range,
        }
    }
}
