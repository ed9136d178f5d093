//! A model's sizes and weights, from a folder or from a seed.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor, safetensors};
use serde::Deserialize;

/// A prime.
const PERIOD: usize = 1_000_003;

/// The part of `config.json` that the weights' shapes do not tell.
#[derive(Clone, Deserialize)]
pub struct Config {
    model_type: String,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub rms_norm_eps: f64,
    pub rope_theta: f32,
    rope_scaling: Option<serde_json::Value>,
}

pub struct Checkpoint {
    pub config: Config,
    tensors: HashMap<String, Tensor>,
}

impl Checkpoint {
    pub fn load(folder: &Path, dtype: DType, device: &Device) -> Result<Self> {
        let path = folder.join("config.json");
        let read = || anyhow::Ok(serde_json::from_str::<Config>(&fs::read_to_string(&path)?)?);
        let config = read().with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(config.model_type == "llama", "the model is a {}, not a llama", config.model_type);
        ensure!(config.rope_scaling.is_none(), "the example has no `rope_scaling`");

        let mut tensors = HashMap::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|it| it == "safetensors") {
                for (name, tensor) in safetensors::load(&path, device)? {
                    ensure!(!name.ends_with(".bias"), "the example has no place for {name}");
                    tensors.insert(name, tensor.to_dtype(dtype)?);
                }
            }
        }
        Ok(Self { config, tensors })
    }

    /// A model with random weights: a small one, or if it `is_large` four blocks of Llama-3-8B.
    pub fn seeded(is_large: bool, dtype: DType, device: &Device) -> Result<Self> {
        let [layers, words, hidden, width, heads, groups] =
            if is_large { [4, 32_000, 4096, 14_336, 32, 8] } else { [2, 256, 64, 176, 4, 2] };
        let config = Config {
            model_type: "llama".into(),
            num_hidden_layers: layers,
            num_attention_heads: heads,
            num_key_value_heads: groups,
            rms_norm_eps: 1e-5,
            rope_theta: 1e4,
            rope_scaling: None,
        };
        let shared = hidden / heads * groups;
        let of_layer: [(&str, &[usize]); 9] = [
            ("input_layernorm", &[hidden]),
            ("self_attn.q_proj", &[hidden, hidden]),
            ("self_attn.k_proj", &[shared, hidden]),
            ("self_attn.v_proj", &[shared, hidden]),
            ("self_attn.o_proj", &[hidden, hidden]),
            ("post_attention_layernorm", &[hidden]),
            ("mlp.gate_proj", &[width, hidden]),
            ("mlp.up_proj", &[width, hidden]),
            ("mlp.down_proj", &[hidden, width]),
        ];
        let of_model: [(&str, &[usize]); 3] = [
            ("model.embed_tokens", &[words, hidden]),
            ("model.norm", &[hidden]),
            ("lm_head", &[words, hidden]),
        ];
        let of_layers = (0..config.num_hidden_layers).flat_map(|at| {
            of_layer.map(|(name, shape)| (format!("model.layers.{at}.{name}"), shape))
        });

        let (mut random, mut tensors) = (fastrand::Rng::with_seed(0), HashMap::new());
        for (name, shape) in of_layers.chain(of_model.map(|(name, shape)| (name.into(), shape))) {
            let mean = if shape.len() == 1 { 1.0 } else { 0.0 };
            // A large matrix repeats its values with a period that is no multiple of its rows' length.
            let (len, spread) = (shape.iter().product::<usize>(), 4.0 / (hidden as f32).sqrt());
            let values = (0..len.min(PERIOD)).map(|_| mean + (random.f32() - 0.5) * spread);
            let values =
                Tensor::from_iter(values, device)?.to_dtype(dtype)?.repeat(len.div_ceil(PERIOD))?;
            let tensor = values.narrow(0, 0, len)?.reshape(shape)?;
            tensors.insert(format!("{name}.weight"), tensor);
        }
        Ok(Self { config, tensors })
    }

    /// The weight of the module `name`.
    pub fn weight(&self, name: &str) -> Result<Tensor> {
        let weight = self.tensors.get(&format!("{name}.weight"));
        weight.cloned().with_context(|| format!("the checkpoint has no {name}.weight"))
    }
}
