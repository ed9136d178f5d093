//! A linear layer with its bias, residual and activation.

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{D, DType, Device, Error, Module, Result, Tensor, bail};
use falchion::Activation;
use falchion::packed::{GgufKind, PackedWeight};

use crate::Falchion;
use crate::product::Product;
use crate::stack::as_stack;

/// `activation(x · weightᵀ + bias + residual)`, which one kernel computes and rounds once.
///
/// For `f64`, or if candle tracks one of the tensors for gradients, only the product is Falchion's, and candle's own
/// operations do the rest.
#[derive(Clone, Debug)]
pub struct Linear {
    weight: Tensor,
    product: Product,
}

impl Linear {
    /// A layer with a `weight` of shape (n, k) and a `bias` of shape (n), as `candle_nn::Linear` has them.
    pub fn new(falchion: &Falchion, weight: Tensor, bias: Option<Tensor>) -> Self {
        Self { weight, product: Product { bias, ..Product::plain(falchion) } }
    }

    /// As [`new`](Self::new), for one of candle's quantised tensors of the type Q4_0, Q8_0, Q4K or Q6K. It is repacked
    /// once, and can then be dropped.
    ///
    /// An input of `f32` is rounded to `bf16`, and gives `f32`. No gradient passes the product.
    pub fn quantized(falchion: &Falchion, weight: &QTensor, bias: Option<Tensor>) -> Result<Self> {
        let kind = match weight.dtype() {
            GgmlDType::Q4_0 => GgufKind::Q4_0,
            GgmlDType::Q8_0 => GgufKind::Q8_0,
            GgmlDType::Q4K => GgufKind::Q4_K,
            GgmlDType::Q6K => GgufKind::Q6_K,
            other => bail!(
                "Falchion takes Q4_0, Q8_0, Q4K and Q6K, but not {other:?}: dequantise it for `Linear::new`"
            ),
        };
        let packed = PackedWeight::from_gguf(&weight.data()?, kind, weight.shape().dims2()?.into());
        Self::packed(falchion, &packed.map_err(Error::wrap)?, &weight.device(), bias)
    }

    /// As [`quantized`](Self::quantized), for any quantised or 2:4 sparse `weight`, which is copied to `device`.
    pub fn packed(
        falchion: &Falchion,
        weight: &PackedWeight,
        device: &Device,
        bias: Option<Tensor>,
    ) -> Result<Self> {
        let product = Product { bias, packed: Some(weight.layout()), ..Product::plain(falchion) };
        Ok(Self { weight: Tensor::new(weight.as_bytes(), device)?, product })
    }

    /// Applies `activation` to each result, in place of any earlier activation or gate.
    pub fn activation(mut self, activation: Activation) -> Self {
        (self.product.activation, self.product.is_gated) = (Some(activation), false);
        self
    }

    /// Makes the result `activation(gate) · up`, which for [`Activation::Silu`] is SwiGLU.
    ///
    /// The first half of the weight's rows and of the bias is the gate's, so the result has n / 2 columns.
    pub fn gated(mut self, activation: Activation) -> Self {
        (self.product.activation, self.product.is_gated) = (Some(activation), true);
        self
    }

    /// Makes the bits of a row of the result independent of the input's other rows.
    pub fn batch_invariant(mut self) -> Self {
        self.product.is_batch_invariant = true;
        self
    }

    /// As `forward`, and adds `residual` before the activation. It has the result's shape. A gate takes none.
    pub fn forward_with_residual(&self, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.apply(x, Some(residual))
    }

    fn apply(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let shape = self.shape(x, residual)?;
        let (x, residual) = (as_rows(x)?, residual.map(as_rows).transpose()?);
        let bias = self.product.bias.as_ref().map(Tensor::contiguous).transpose()?;
        let product = Product { bias, residual, ..self.product.clone() };

        let addends = product.addends().into_iter().flatten();
        let is_tracked = addends.chain([&x, &self.weight]).any(Tensor::track_op);
        let b = if product.packed.is_some() { self.weight.clone() } else { self.weight.t()? };
        let result = match is_tracked || x.dtype() == DType::F64 {
            true => unfused(product, &x, &b)?,
            false => product.apply(&x, &b)?,
        };
        result.reshape(shape)
    }

    /// Checks the shapes, and returns that of the result.
    fn shape(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Vec<usize>> {
        let of_weight = self
            .product
            .packed
            .map_or_else(|| self.weight.shape().clone(), |it| it.shape()[..].into());
        let (of_x, is_gated) = (x.shape(), self.product.is_gated);
        let (rows, n) = match (x.dims(), of_weight.dims()) {
            ([rows @ .., k], [n, depth]) if k == depth => (rows, *n),
            _ => bail!("cannot multiply x of shape {of_x:?} and a weight of shape {of_weight:?}"),
        };
        if let Some(bias) = self.product.bias.as_ref().filter(|bias| bias.dims() != [n]) {
            bail!("the bias has shape {:?}, but the weight has {n} rows", bias.shape());
        }
        if is_gated && n % 2 == 1 {
            bail!("a gate needs a weight with an even number of rows, but it has {n}");
        }
        let shape = [rows, &[n >> u32::from(is_gated)]].concat();
        match residual {
            Some(_) if is_gated => bail!("a gated product takes no residual"),
            Some(residual) if residual.dims() != shape => {
                bail!("the residual has shape {:?}, but the result {shape:?}", residual.shape())
            }
            _ => Ok(shape),
        }
    }
}

impl Module for Linear {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.apply(x, None)
    }
}

/// The matrix of the tensor's rows, over all its leading axes.
fn as_rows(tensor: &Tensor) -> Result<Tensor> {
    as_stack(if tensor.rank() == 1 {
        tensor.unsqueeze(0)?
    } else {
        tensor.flatten_to(D::Minus2)?
    })
}

/// The result of `product` from a plain product and candle's operations.
fn unfused(product: Product, x: &Tensor, b: &Tensor) -> Result<Tensor> {
    let plain = Product {
        packed: product.packed,
        is_batch_invariant: product.is_batch_invariant,
        ..Product::plain(&product.falchion)
    };
    let mut addends = product.addends().into_iter().flatten();
    let sums = addends.try_fold(plain.apply(x, b)?, |sums, it| sums.broadcast_add(it))?;
    let activate = |sums: Tensor| match product.activation {
        None | Some(Activation::Identity) => Ok(sums),
        Some(Activation::Relu) => sums.relu(),
        Some(Activation::Gelu) => sums.gelu_erf(),
        Some(Activation::GeluTanh | Activation::FastGeluTanh) => sums.gelu(),
        Some(Activation::Silu) => sums.silu(),
        Some(other) => bail!("candle has no operation for the activation {other:?}"),
    };
    if !product.is_gated {
        return activate(sums);
    }
    let half = sums.dim(1)? / 2;
    activate(sums.narrow(1, 0, half)?)? * sums.narrow(1, half, half)?
}
