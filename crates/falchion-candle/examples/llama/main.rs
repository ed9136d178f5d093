//! Greedy text from a Llama-style checkpoint: once with Falchion's products, and once with candle's.

mod checkpoint;
mod generation;
mod model;

use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use candle_core::{DType, Device};
use clap::{Parser, ValueEnum};
use falchion_candle::Falchion;
use tokenizers::Tokenizer;

use crate::checkpoint::Checkpoint;
use crate::generation::generate;
use crate::model::Llama;

/// The prompt for seeded weights, which have no tokenizer.
const SEEDED_PROMPT: [u32; 5] = [3, 14, 15, 92, 65];

/// Generates text with Falchion's products and with candle's, and compares the tokens
#[derive(Parser)]
struct Options {
    /// A folder with `config.json`, `tokenizer.json` and safetensors. Without one, the weights are seeded
    #[arg(long)]
    checkpoint: Option<PathBuf>,
    #[arg(long, default_value = "The capital of France is", requires = "checkpoint")]
    prompt: String,
    /// Seeds four blocks of the size of Llama-3-8B, in place of a small model
    #[arg(long, conflicts_with = "checkpoint")]
    large: bool,
    /// How many tokens to generate
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    tokens: u16,
    #[arg(long, value_enum, default_value_t = Place::Cuda)]
    device: Place,
}

#[derive(Clone, Copy, ValueEnum)]
enum Place {
    /// The first GPU, in bf16, with a CUDA graph for each step
    Cuda,
    /// The CPU, in f32, since candle has no product of bf16 there
    Emulator,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (device, dtype) = match options.device {
        Place::Cuda => (Device::new_cuda(0)?, DType::BF16),
        Place::Emulator => (Device::Cpu, DType::F32),
    };
    let falchion = if device.is_cpu() { Falchion::emulator()? } else { Falchion::new(&device)? };
    let (checkpoint, tokenizer) = match &options.checkpoint {
        Some(folder) => {
            let checkpoint = Checkpoint::load(folder, dtype, &device)?;
            let tokenizer = Tokenizer::from_file(folder.join("tokenizer.json"))
                .map_err(|error| Error::msg(error).context("cannot read `tokenizer.json`"))?;
            (checkpoint, Some(tokenizer))
        }
        None => (Checkpoint::seeded(options.large, dtype, &device)?, None),
    };
    let prompt = match &tokenizer {
        Some(it) => it.encode(options.prompt, true).map_err(Error::msg)?.get_ids().to_vec(),
        None => SEEDED_PROMPT.to_vec(),
    };
    ensure!(!prompt.is_empty(), "the prompt has no tokens");

    let mut results = Vec::new();
    for (name, products) in [("candle", None), ("Falchion", Some(&falchion))] {
        let (tokens, time) =
            generate(&Llama::new(&checkpoint, products)?, &prompt, options.tokens.into())?;
        let text = match &tokenizer {
            Some(tokenizer) => {
                format!("{:?}", tokenizer.decode(&tokens, true).map_err(Error::msg)?)
            }
            None => format!("{tokens:?}"),
        };
        println!("{name:8}  {time:8.3?} a token  {text}");
        results.push(tokens);
    }
    let same =
        results[0].iter().zip(&results[1]).take_while(|(theirs, ours)| theirs == ours).count();
    println!("The first {same} of {} tokens are the same.", options.tokens);
    Ok(())
}

#[test]
fn seeded_weights_give_the_tokens_of_candle() -> Result<()> {
    let (checkpoint, falchion) =
        (Checkpoint::seeded(false, DType::F32, &Device::Cpu)?, Falchion::emulator()?);
    let generate =
        |products| anyhow::Ok(generate(&Llama::new(&checkpoint, products)?, &SEEDED_PROMPT, 8)?.0);
    let tokens = generate(None)?;
    assert!(
        tokens.iter().any(|token| *token != tokens[0]),
        "{tokens:?} do not depend on the context"
    );
    assert_eq!(generate(Some(&falchion))?, tokens);
    Ok(())
}
