//! A layer of experts with its tokens, as an operation of candle's and as a call of Falchion's.

use candle_core::{CpuStorage, CustomOp1, DType, Layout, Result, Shape, Tensor, bail};
use falchion::numbers::{Element, Stored, bf16, f16};
use falchion::packed::WeightView;
use falchion::routing::ExpertId;
use falchion::runtime::{Slice, SliceMut};
use falchion::{Experts, MatrixViewMut, Routing, Stream};

use crate::stack::Stack;
use crate::{Moe, emulator};

/// Each tensor is one matrix of a [`Stack`], with a row for each token.
pub struct Routed {
    pub layer: Moe,
    pub x: Tensor,
    pub ids: Tensor,
    pub weights: Tensor,
}

/// The memory of a call's tensors, each from its first element on.
pub struct Memory<'a, T, Id> {
    pub x: Slice<'a, T>,
    pub ids: Slice<'a, Id>,
    pub weights: Slice<'a, f32>,
    /// The experts are among these, unless they are packed. The biases follow.
    pub values: Vec<Slice<'a, T>>,
    pub bytes: Vec<Slice<'a, u8>>,
}

/// Calls the generic `function` with the types of the `call`'s tokens and ids.
macro_rules! with_types {
    ($call:expr, $($function:ident)::+) => {
        match ($call.x.dtype(), $call.ids.dtype() == DType::U32) {
            (DType::BF16, true) => $($function)::+::<bf16, u32>($call),
            (DType::BF16, false) => $($function)::+::<bf16, i64>($call),
            (DType::F16, true) => $($function)::+::<f16, u32>($call),
            (DType::F16, false) => $($function)::+::<f16, i64>($call),
            (DType::F32, true) => $($function)::+::<f32, u32>($call),
            (DType::F32, false) => $($function)::+::<f32, i64>($call),
            (other, _) => bail!("a layer of experts takes bf16, f16 and f32, but not {other:?}"),
        }
    };
}

impl Routed {
    /// Checks the types and the devices, and computes the layer.
    pub fn apply(self) -> Result<Tensor> {
        let (x, (values, bytes)) = (&self.x, self.parameters());
        self.layer.falchion.check_location(x)?;
        if let Some(other) = values.iter().find(|it| it.dtype() != x.dtype()) {
            bail!(
                "a weight or a bias of the experts is {:?}, but x is {:?}",
                other.dtype(),
                x.dtype()
            );
        }
        let all = [&[x, &self.ids, &self.weights][..], &values, &bytes].concat();
        if let Some(other) = all.iter().find(|it| !it.device().same_device(x.device())) {
            bail!("a tensor of the layer is on {:?}, but x is on {:?}", other.device(), x.device());
        }
        // candle then knows that a gradient would have to pass the operation.
        let tracked = all.into_iter().find(|it| it.track_op()).unwrap_or(x).clone();
        tracked.apply_op1(self)
    }

    /// The tensors of [`Memory::values`], and those of [`Memory::bytes`].
    pub fn parameters(&self) -> (Vec<&Tensor>, Vec<&Tensor>) {
        let (experts, biases) = (self.layer.experts.iter(), self.layer.biases.iter().flatten());
        match self.layer.packed {
            Some(_) => (biases.collect(), experts.collect()),
            None => (experts.chain(biases).collect(), Vec::new()),
        }
    }

    /// Queues the layer into the contiguous `y`.
    pub fn queue<T: Element + Stored, Id: ExpertId>(
        &self,
        memory: Memory<'_, T, Id>,
        y: SliceMut<'_, T>,
        stream: &Stream,
    ) -> std::result::Result<(), falchion::Error> {
        let (layer, Memory { values, bytes, .. }) = (&self.layer, &memory);
        let stack = |tensor: &Tensor| {
            Stack::of(tensor.layout()).expect("a tensor that is no stack has been copied")
        };
        let experts = |index: usize| {
            let (all, count) = (&layer.experts[index], layer.experts[index].dims()[0]);
            let experts = match layer.packed {
                Some(layouts) => Experts::packed(
                    WeightView::new(layouts[index], bytes[index]).expect("a layer has all bytes"),
                    count,
                ),
                None => Experts::strided(
                    stack(all).view(values[index])?,
                    count,
                    stack(all).batch_stride,
                ),
            };
            Ok::<_, falchion::Error>(match &layer.biases {
                Some(biases) => {
                    experts.bias(stack(&biases[index]).view(values[values.len() - 2 + index])?)
                }
                None => experts,
            })
        };
        let routing = Routing::new(
            stack(&self.ids).view(memory.ids)?,
            stack(&self.weights).view(memory.weights)?,
        );
        let x = stack(&self.x).view(memory.x)?;
        let y = MatrixViewMut::row_major(y, x.rows(), x.columns(), x.columns())?;

        let mut call = layer
            .falchion
            .handle
            .moe(x, [experts(0)?, experts(1)?], routing, y)
            .activation(layer.activation);
        if layer.is_interleaved {
            call = call.interleaved();
        }
        if layer.has_weights_on_input {
            call = call.weights_on_input();
        }
        call.run(stream).map(drop)
    }
}

impl CustomOp1 for Routed {
    fn name(&self) -> &'static str {
        "falchion-moe"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((with_types!(self, emulator::run_layer)?, self.x.shape().clone()))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        _: &candle_core::CudaStorage,
        _: &Layout,
    ) -> Result<(candle_core::CudaStorage, Shape)> {
        Ok((with_types!(self, crate::cuda::run_layer)?, self.x.shape().clone()))
    }
}
