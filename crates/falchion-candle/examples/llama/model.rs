//! Llama in candle's operations, with a choice of who computes the products.

use anyhow::Result;
use candle_core::{D, DType, Device, Module, Tensor};
use falchion_candle::{Activation, Falchion, Linear};

use crate::checkpoint::{Checkpoint, Config};

pub struct Llama {
    config: Config,
    /// Without it, candle computes the products.
    falchion: Option<Falchion>,
    embeddings: Tensor,
    blocks: Vec<Block>,
    norm: Tensor,
    head: Tensor,
}

struct Block {
    attention_norm: Tensor,
    /// The rows of the queries, the keys and the values.
    qkv: Tensor,
    output: Tensor,
    mlp_norm: Tensor,
    /// The rows of the gate, and then those of the up projection.
    gate_up: Tensor,
    down: Tensor,
}

/// The keys and the values of one block, each of shape (heads, positions, width of a head).
type Cache = [Tensor; 2];

/// What a sequence keeps on the device.
pub struct Context {
    caches: Vec<Cache>,
    /// The number of each position.
    slots: Tensor,
    /// The angle by which each pair of a head turns at each position.
    rates: Tensor,
}

/// What all blocks share in one step.
struct Places<'a> {
    positions: &'a Tensor,
    /// The cosines and the sines of the rotary embedding.
    rotation: [Tensor; 2],
    /// 0 where a token sees a position, and −∞ elsewhere.
    mask: Tensor,
}

impl Llama {
    pub fn new(checkpoint: &Checkpoint, falchion: Option<&Falchion>) -> Result<Self> {
        let block = |at| {
            let weight = |name| checkpoint.weight(&format!("model.layers.{at}.{name}"));
            let [q, k, v] =
                ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"].map(weight);
            anyhow::Ok(Block {
                attention_norm: weight("input_layernorm")?,
                qkv: Tensor::cat(&[q?, k?, v?], 0)?,
                output: weight("self_attn.o_proj")?,
                mlp_norm: weight("post_attention_layernorm")?,
                gate_up: Tensor::cat(&[weight("mlp.gate_proj")?, weight("mlp.up_proj")?], 0)?,
                down: weight("mlp.down_proj")?,
            })
        };
        let embeddings = checkpoint.weight("model.embed_tokens")?;
        Ok(Self {
            config: checkpoint.config.clone(),
            falchion: falchion.cloned(),
            blocks: (0..checkpoint.config.num_hidden_layers).map(block).collect::<Result<_>>()?,
            norm: checkpoint.weight("model.norm")?,
            // A checkpoint with tied embeddings has no head of its own.
            head: checkpoint.weight("lm_head").unwrap_or_else(|_| embeddings.clone()),
            embeddings,
        })
    }

    pub fn device(&self) -> &Device {
        self.head.device()
    }

    /// An empty context for so many positions.
    pub fn context(&self, capacity: usize) -> Result<Context> {
        let (device, width) = (self.device(), self.head_width()?);
        let zeros = || {
            Tensor::zeros(
                (self.config.num_key_value_heads, capacity, width),
                self.head.dtype(),
                device,
            )
        };
        let rates =
            (0..width / 2).map(|at| self.config.rope_theta.powf(-2.0 * at as f32 / width as f32));
        Ok(Context {
            caches: self.blocks.iter().map(|_| Ok([zeros()?, zeros()?])).collect::<Result<_>>()?,
            slots: Tensor::arange(0, capacity as u32, device)?,
            rates: Tensor::from_iter(rates, device)?,
        })
    }

    /// Enters the `tokens` in the `context` at their `positions`, and returns the likeliest next one.
    pub fn step(&self, tokens: &Tensor, positions: &Tensor, context: &Context) -> Result<Tensor> {
        let (Context { caches, slots, rates }, dtype) = (context, self.head.dtype());
        let angles = positions.to_dtype(DType::F32)?.unsqueeze(1)?.broadcast_mul(rates)?;
        let places = &Places {
            positions,
            rotation: [angles.cos()?.to_dtype(dtype)?, angles.sin()?.to_dtype(dtype)?],
            mask: slots.broadcast_le(&positions.unsqueeze(1)?)?.to_dtype(DType::F32)?.log()?,
        };
        let mut x = self.embeddings.index_select(tokens, 0)?;
        for (block, cache) in self.blocks.iter().zip(caches) {
            let qkv = self.linear(&self.normed(&x, &block.attention_norm)?, &block.qkv)?;
            x = self.add_linear(&x, &self.attend(&qkv, places, cache)?, &block.output)?;
            let gated = self.swiglu(&self.normed(&x, &block.mlp_norm)?, &block.gate_up)?;
            x = self.add_linear(&x, &gated, &block.down)?;
        }
        let last = self.normed(&x.narrow(0, x.dim(0)? - 1, 1)?, &self.norm)?;
        Ok(self.linear(&last, &self.head)?.argmax(1)?)
    }

    fn attend(&self, qkv: &Tensor, places: &Places, [keys, values]: &Cache) -> Result<Tensor> {
        let Places { positions, rotation, mask } = places;
        let (count, (groups, capacity, width)) = (qkv.dim(0)?, keys.dims3()?);
        let heads = self.config.num_attention_heads;
        let qkv = qkv.reshape((count, heads + 2 * groups, width))?.transpose(0, 1)?;
        let qk = rotated(&qkv.narrow(0, 0, heads + groups)?, rotation)?;
        let places =
            positions.reshape((1, count, 1))?.broadcast_as((groups, count, width))?.contiguous()?;
        keys.scatter_set(&places, &qk.narrow(0, heads, groups)?.contiguous()?, 1)?;
        values.scatter_set(&places, &qkv.narrow(0, heads + groups, groups)?.contiguous()?, 1)?;

        // The heads that share keys are more rows of one product.
        let queries = qk.narrow(0, 0, heads)?.reshape((groups, (), width))?;
        let scores = self.matmul(&queries, &keys.t()?)?.reshape((heads, count, capacity))?;
        let scores = (scores.to_dtype(DType::F32)? / (width as f64).sqrt())?.broadcast_add(mask)?;
        let weights =
            softmax(&scores)?.to_dtype(values.dtype())?.reshape((groups, (), capacity))?;
        let mixed = self.matmul(&weights, values)?.reshape((heads, count, width))?;
        Ok(mixed.transpose(0, 1)?.flatten_from(1)?)
    }

    fn normed(&self, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
        let wide = x.to_dtype(DType::F32)?;
        let rms = (wide.sqr()?.mean_keepdim(1)? + self.config.rms_norm_eps)?.sqrt()?;
        Ok(wide.broadcast_div(&rms)?.to_dtype(x.dtype())?.broadcast_mul(weight)?)
    }

    fn head_width(&self) -> Result<usize> {
        let heads = self.config.num_attention_heads + 2 * self.config.num_key_value_heads;
        Ok(self.blocks[0].qkv.dim(0)? / heads)
    }

    fn matmul(&self, a: &Tensor, b: &Tensor) -> candle_core::Result<Tensor> {
        self.falchion.as_ref().map_or_else(|| a.matmul(b), |falchion| falchion.matmul(a, b))
    }

    fn linear(&self, x: &Tensor, weight: &Tensor) -> candle_core::Result<Tensor> {
        self.matmul(x, &weight.t()?)
    }

    fn add_linear(
        &self,
        residual: &Tensor,
        x: &Tensor,
        weight: &Tensor,
    ) -> candle_core::Result<Tensor> {
        let Some(falchion) = &self.falchion else { return residual + self.linear(x, weight)? };
        Linear::new(falchion, weight.clone(), None).forward_with_residual(x, residual)
    }

    fn swiglu(&self, x: &Tensor, gate_up: &Tensor) -> candle_core::Result<Tensor> {
        let Some(falchion) = &self.falchion else {
            let halves = self.linear(x, gate_up)?.chunk(2, 1)?;
            return halves[0].silu()? * &halves[1];
        };
        Linear::new(falchion, gate_up.clone(), None).gated(Activation::Silu).forward(x)
    }
}

/// The rotary embedding of `x`, which has the shape (heads, positions, width of a head).
fn rotated(x: &Tensor, [cos, sin]: &[Tensor; 2]) -> Result<Tensor> {
    let half = x.dim(2)? / 2;
    let (low, high) = (x.narrow(2, 0, half)?, x.narrow(2, half, half)?);
    let first = (low.broadcast_mul(cos)? - high.broadcast_mul(sin)?)?;
    let second = (high.broadcast_mul(cos)? + low.broadcast_mul(sin)?)?;
    Ok(Tensor::cat(&[first, second], 2)?)
}

fn softmax(scores: &Tensor) -> candle_core::Result<Tensor> {
    let powers = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?.exp()?;
    powers.broadcast_div(&powers.sum_keepdim(D::Minus1)?)
}
