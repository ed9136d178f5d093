//! The options that make a product a layer of a neural network.

use falchion_runtime::{Slice, Stream};

use super::Gemm;
use crate::activation::Activation;
use crate::any_matrix::AnyMatrix;
use crate::error::Error;
use crate::layer::{Layer, Vectors};
use crate::matrix::Matrix;

/// A layer, as its product was given it.
#[derive(Debug)]
pub(super) struct LayerOptions<'a> {
    /// The row scales, the column scales and the bias.
    vectors: [Option<AnyMatrix<'a>>; 3],
    activation: Activation,
    tolerance: Option<f64>,
    range: Option<[f32; 2]>,
    pub is_gated: bool,
}

/// With any of these options, D = clamp(activation(x)), where x = α·scales·A·B + bias + β·C.
///
/// Each vector adds a rounding to the error of x. An element is right if it comes from some x within
/// that error. All batches share the vectors, and nothing may be complex.
///
/// ```
/// use falchion_reference::{Activation, Gemm};
/// use falchion_runtime::{Buffer, Device, DeviceMatrix};
///
/// let stream = Device::emulator().new_stream()?;
/// let a = DeviceMatrix::from_slice(&stream, 2, 1, &[1.0f32, 3.0])?;
/// let bias = Buffer::from_slice(&stream, &[-2.0f32, 1.0])?;
/// let layer = Gemm::new(a.view(), a.view().t()).bias(bias.as_slice()).activation(Activation::Relu);
/// assert_eq!(layer.product(&stream)?, [0.0, 4.0, 1.0, 10.0]);
/// # Ok::<(), falchion_reference::Error>(())
/// ```
impl<'a> Gemm<'a> {
    /// Scales each row of the product by its entry in `scales`, or all of them if there is one.
    pub fn row_scales(mut self, scales: Slice<'a, f32>) -> Self {
        self.layer.vectors[0] = Some(scales.into());
        self
    }

    /// Scales each column of the product by its entry in `scales`, or all of them if there is one.
    pub fn column_scales(mut self, scales: Slice<'a, f32>) -> Self {
        self.layer.vectors[1] = Some(scales.into());
        self
    }

    /// Adds an entry of `bias`, which is a slice or a single row, to each column.
    pub fn bias(mut self, bias: impl Into<AnyMatrix<'a>>) -> Self {
        self.layer.vectors[2] = Some(bias.into());
        self
    }

    /// Applies `activation` to each element, after C is added.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.layer.activation = activation;
        self
    }

    /// Makes column j of D activation(column 2j of x)·(column 2j + 1), so that D has n/2 columns.
    pub fn gated(mut self, activation: Activation) -> Self {
        self.layer.is_gated = true;
        self.activation(activation)
    }

    /// Limits each result to this range, last of all. A NaN stays one.
    pub fn clamp(mut self, least: f32, most: f32) -> Self {
        self.layer.range = Some([least, most]);
        self
    }

    /// Lets the activation be off by `relative_to_x`·|x|. The default is 2.5·10⁻⁴ for
    /// [`FastGeluTanh`](Activation::FastGeluTanh), 4·10⁻⁷ for the other GELUs and SiLU, 5·10⁻⁷ for the clamped gate, and otherwise 0.
    pub fn activation_tolerance(mut self, relative_to_x: f64) -> Self {
        self.layer.tolerance = Some(relative_to_x);
        self
    }

    /// The layer and its vectors, with `absent` for those that it lacks.
    pub(super) fn lower_layer(
        &self,
        stream: &Stream,
        absent: Matrix,
    ) -> Result<(Layer, Vectors), Error> {
        self.require_valid_layer()?;
        let LayerOptions { activation, tolerance, range, is_gated, .. } = self.layer;
        let mut vectors = [absent; 3];
        for (matrix, vector) in vectors.iter_mut().zip(&self.layer.vectors) {
            if let Some(vector) = vector {
                *matrix = vector.matrix(stream, 0)?;
            }
        }
        let is_exact = self.is_exact && activation.minimum().is_none();
        let layer = Layer {
            activation,
            tolerance: tolerance.unwrap_or(activation.tolerance()),
            gate_roundoff: if is_exact { 0.0 } else { self.accumulator.precision().roundoff },
            range: range.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]).map(f64::from),
            is_present: self.layer.is_present(),
            is_gated,
        };
        Ok((layer, vectors))
    }

    fn require_valid_layer(&self) -> Result<(), Error> {
        let (layer, [m, n]) = (&self.layer, self.extent());
        let needs =
            [("the row scales", m, true), ("the column scales", n, true), ("the bias", n, false)];
        for (vector, (name, needs, may_be_single)) in layer.vectors.iter().zip(needs) {
            let has = vector.as_ref().map_or(needs, |vector| vector.extent[1]);
            if has != needs && !(may_be_single && has == 1) {
                let message =
                    format!("A·B is {m}×{n}, so {name} must have {needs} entries, not {has}");
                return Err(Error::MismatchedShapes(message));
            }
        }
        if let [.., Some(bias)] = &layer.vectors {
            bias.require_unpacked()?;
            bias.require_extent("the bias", [1, n], "a row of A·B")?;
        }
        let is_complex =
            self.is_complex() || layer.vectors.iter().flatten().any(AnyMatrix::is_complex);
        let is_ordered = layer.range.is_none_or(|[least, most]| least <= most);
        let rules = [
            (!(layer.is_present() && is_complex), "a layer cannot be complex"),
            (!layer.is_gated || n % 2 == 0, "a gated layer needs an even number of columns in B"),
            (is_ordered, "a clamp needs two numbers, the lower one first"),
            (
                layer.tolerance.is_none_or(|it| it >= 0.0),
                "an activation's tolerance must be 0 or more",
            ),
        ];
        match rules.into_iter().find(|&(holds, _)| !holds) {
            Some((_, rule)) => Err(Error::InvalidLayer(rule)),
            None => Ok(()),
        }
    }
}

impl LayerOptions<'_> {
    pub fn none() -> Self {
        Self {
            vectors: [None, None, None],
            activation: Activation::Identity,
            tolerance: None,
            range: None,
            is_gated: false,
        }
    }

    pub fn is_present(&self) -> bool {
        let has_function = self.activation != Activation::Identity || self.range.is_some();
        has_function || self.tolerance.is_some() || self.is_gated || self.vector_count() > 0
    }

    pub fn vector_count(&self) -> usize {
        self.vectors.iter().flatten().count()
    }
}
