//! `--bias` and `--activation`.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Arguments;
use super::operand::Operand;
use super::shape::Shape;
use super::survey::Role;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Activation {
    /// x, or 0 if it is negative
    Relu,
    /// GELU in its exact form, with erf
    Gelu,
    /// GELU in GPT-2's form, with tanh
    #[value(name = "gelu_tanh", aliases = ["gelu-tanh", "gelu_new", "gelu_pytorch_tanh"])]
    GeluTanh,
    /// GELU in GPT-2's form, with the GPU's approximate tanh
    #[value(name = "fast_gelu_tanh", alias = "fast-gelu-tanh")]
    FastGeluTanh,
    /// x·sigmoid(x)
    #[value(alias = "swish")]
    Silu,
}

impl Activation {
    /// What the library and the reference call it.
    pub fn names(self) -> (falchion::Activation, falchion_reference::Activation) {
        use falchion::Activation as Library;
        use falchion_reference::Activation as Reference;
        match self {
            Self::Relu => (Library::Relu, Reference::Relu),
            Self::Gelu => (Library::Gelu, Reference::Gelu),
            Self::GeluTanh => (Library::GeluTanh, Reference::GeluTanh),
            Self::FastGeluTanh => (Library::FastGeluTanh, Reference::FastGeluTanh),
            Self::Silu => (Library::Silu, Reference::Silu),
        }
    }
}

/// Reads the header of a bias, which needs a real number for each column of `result`.
pub fn open_bias(argument: &Path, arguments: &Arguments, result: Shape) -> Result<Operand> {
    let bias = Operand::open(Role::Bias, argument, arguments)?;
    let (axes, stored, n) =
        (&bias.array().shape, bias.array().stored_type, result.extent[1] as u64);
    ensure!(
        *axes == [n] || *axes == [1, n],
        "{bias} has the shape {axes:?}, but the result is {result}, so it needs [{n}] or [1, {n}]"
    );
    ensure!(!stored.is_complex(), "{bias} is {stored}, but it must be real");
    Ok(bias)
}
