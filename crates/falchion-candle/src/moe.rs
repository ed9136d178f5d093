//! A mixture-of-experts layer.

use candle_core::{D, DType, Device, Result, Tensor, bail};
use falchion::Activation;
use falchion::packed::{PackedWeight, WeightLayout};

use crate::Falchion;
use crate::routed::Routed;
use crate::stack::as_stack;

/// For each token, the sum of `weight · down(activation(gate(x)) · up(x))` over the experts that it has chosen.
///
/// It gives the same bits on every run. It has no gradient, and a backward pass through it fails.
#[derive(Clone, Debug)]
pub struct Moe {
    pub(crate) falchion: Falchion,
    /// The gate and up rows of all experts, and their down rows.
    pub(crate) experts: [Tensor; 2],
    /// With these, the experts are rows of bytes.
    pub(crate) packed: Option<[WeightLayout; 2]>,
    pub(crate) biases: Option<[Tensor; 2]>,
    pub(crate) activation: Activation,
    pub(crate) is_interleaved: bool,
    pub(crate) has_weights_on_input: bool,
}

impl Moe {
    /// The layer with SwiGLU. `gate_up` has the shape (experts, 2·width, hidden), with each gate's rows before its up rows,
    /// and `down` has (experts, hidden, width).
    pub fn new(falchion: &Falchion, gate_up: Tensor, down: Tensor) -> Result<Self> {
        gate_up.dims3().and(down.dims3())?;
        Ok(Self::of(falchion, [as_stack(gate_up)?, as_stack(down)?], None))
    }

    /// As [`new`](Self::new), for a quantised weight of each expert, which are copied to `device`. The tokens are then
    /// `bf16` or `f16`.
    pub fn packed(
        falchion: &Falchion,
        gate_up: &[PackedWeight],
        down: &[PackedWeight],
        device: &Device,
    ) -> Result<Self> {
        let ((first, of_first), (second, of_second)) =
            (joined(gate_up, device)?, joined(down, device)?);
        Ok(Self::of(falchion, [first, second], Some([of_first, of_second])))
    }

    fn of(falchion: &Falchion, experts: [Tensor; 2], packed: Option<[WeightLayout; 2]>) -> Self {
        Self {
            falchion: falchion.clone(),
            experts,
            packed,
            biases: None,
            activation: Activation::Silu,
            is_interleaved: false,
            has_weights_on_input: false,
        }
    }

    /// Adds biases of the shapes (experts, 2·width) and (experts, hidden).
    pub fn bias(self, gate_up: &Tensor, down: &Tensor) -> Result<Self> {
        gate_up.dims2().and(down.dims2())?;
        Ok(Self { biases: Some([gate_up.contiguous()?, down.contiguous()?]), ..self })
    }

    /// Gives the gate another activation than SiLU. gpt-oss has [`Activation::ClampedSwiglu`].
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Says that gate rows and up rows take turns, as they do in gpt-oss.
    pub fn interleaved(self) -> Self {
        Self { is_interleaved: true, ..self }
    }

    /// Has each weight multiply its expert's input and not its result, as in Llama 4.
    pub fn weights_on_input(self) -> Self {
        Self { has_weights_on_input: true, ..self }
    }

    /// The layer's result for `x` of shape (..., hidden), whose `ids` and `weights` have the shape (..., top_k).
    ///
    /// An id of no expert adds nothing. The weights are not normalised.
    pub fn forward(&self, x: &Tensor, ids: &Tensor, weights: &Tensor) -> Result<Tensor> {
        let [of_x, of_ids] = [x, ids].map(|it| it.dims().split_last().map(|(_, tokens)| tokens));
        if of_x.is_none() || of_x != of_ids || ids.dims() != weights.dims() {
            bail!(
                "x has shape {:?}, but the ids {:?} and their weights {:?}",
                x.shape(),
                ids.shape(),
                weights.shape()
            );
        }
        if !ids.dtype().is_int() {
            bail!("the ids are {:?}, but must be integers", ids.dtype());
        }
        let ids = if ids.dtype() == DType::U32 { ids } else { &ids.to_dtype(DType::I64)? };
        let rows = |it: &Tensor| as_stack(it.unsqueeze(0)?.flatten_to(D::Minus2)?);
        let (ids, weights) = (rows(ids)?, rows(&weights.to_dtype(DType::F32)?)?);
        Routed { layer: self.clone(), x: rows(x)?, ids, weights }.apply()?.reshape(x.shape())
    }
}

/// A row of bytes for each of the `weights`, and their layout.
fn joined(weights: &[PackedWeight], device: &Device) -> Result<(Tensor, WeightLayout)> {
    let Some(layout) = weights.first().map(PackedWeight::layout) else {
        bail!("a layer needs at least one expert")
    };
    if let Some(expert) = weights.iter().position(|it| it.layout() != layout) {
        bail!(
            "expert {expert} is packed as {:?}, but the first as {layout:?}",
            weights[expert].layout()
        );
    }
    let bytes = Vec::from_iter(weights.iter().map(PackedWeight::as_bytes)).concat();
    Ok((Tensor::from_vec(bytes, (weights.len(), layout.bytes()), device)?, layout))
}
