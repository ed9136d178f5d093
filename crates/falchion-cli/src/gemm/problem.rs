//! Operands and options that are known to fit together.

use anyhow::{Context, Result, ensure};
use falchion::gemm::{Description, GemmKernel, Split};
use falchion_core::c64;

use super::Arguments;
use super::layer::{self, Activation};
use super::operand::Operand;
use super::shape::Shape;
use super::survey::Role;
use super::types::Types;
use crate::factor::Factor;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SplitMode {
    /// By a second launch
    Parallel,
    /// By the last block to finish
    Serial,
    /// In a cluster of up to 8 blocks, on Hopper
    Cluster,
}

impl SplitMode {
    pub fn with(self, slices: u32) -> Split {
        match (self, slices) {
            (_, 1) => Split::None,
            (Self::Parallel, slices) => Split::Parallel(slices),
            (Self::Serial, slices) => Split::Serial(slices),
            (Self::Cluster, slices) => Split::Cluster(slices),
        }
    }
}

pub struct Problem {
    pub a: Operand,
    pub b: Operand,
    c: Option<Operand>,
    pub bias: Option<Operand>,
    pub activation: Option<Activation>,
    /// The shape of the result.
    pub shape: Shape,
    pub alpha: c64,
    pub beta: c64,
    /// Whether to conjugate A, and whether B.
    pub conjugate: [bool; 2],
    pub types: Types,
    /// The kernel, if the user named one.
    pub kernel: Option<&'static GemmKernel>,
    /// How to cut K, if the user said.
    pub split: Option<Split>,
    pub verify: bool,
}

impl Problem {
    /// Reads the files' headers, and no more of them.
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let has_c = arguments.c.is_some();
        let beta = arguments.beta.unwrap_or(if has_c { Factor::ONE } else { Factor::ZERO });
        ensure!(beta == Factor::ZERO || has_c, "--beta {beta} needs a matrix: pass --c");
        let kernel = arguments.kernel.as_deref().map(|name| named(name, arguments)).transpose()?;

        let a = Operand::open(Role::A, &arguments.a, arguments)?;
        let b = Operand::open(Role::B, &arguments.b, arguments)?;
        let c = arguments.c.as_deref().map(|c| Operand::open(Role::C, c, arguments)).transpose()?;
        let shape = Shape::of_result(&a, &b, c.as_ref())?;
        let bias = arguments
            .bias
            .as_deref()
            .map(|bias| layer::open_bias(bias, arguments, shape))
            .transpose()?;

        let stored = [&a, &b].map(|operand| operand.array().stored_type);
        let types = Types::new(arguments, kernel.map(GemmKernel::description), stored)?;
        let problem = Self {
            a,
            b,
            c,
            bias,
            activation: arguments.activation,
            shape,
            alpha: arguments.alpha.for_result(types.output, "--alpha")?,
            beta: beta.for_result(types.output, "--beta")?,
            conjugate: [arguments.conjugate_a, arguments.conjugate_b],
            types,
            kernel,
            split: arguments.split_k.map(|slices| arguments.split_k_mode.with(slices.get())),
            verify: arguments.verify,
        };
        problem.a.check_target(types.inputs[0])?;
        problem.b.check_target(types.inputs[1])?;
        problem.addend().map_or(Ok(()), |c| c.check_target(types.output))?;
        shape.check_size(types.output).context("the result is too large")?;
        Ok(problem)
    }

    /// C, if it is to be read.
    pub fn addend(&self) -> Option<&Operand> {
        self.c.as_ref().filter(|_| self.beta != c64::ZERO)
    }

    /// Whether the result's type has every value that C and the bias can hold.
    pub fn addends_fit(&self) -> bool {
        let mut addends = self.addend().into_iter().chain(&self.bias);
        addends.all(|addend| addend.array().stored_type.fits(self.types.output))
    }

    /// Whether the problem needs a kernel that fuses a bias and an activation.
    pub fn is_layer(&self) -> bool {
        self.bias.is_some() || self.activation.is_some()
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.a, &self.b].into_iter().chain(&self.c).chain(&self.bias)
    }
}

fn named(name: &str, arguments: &Arguments) -> Result<&'static GemmKernel> {
    let kernel = falchion::kernels::find(name).with_context(|| {
        match falchion::kernels::descriptions().any(|kernel| kernel.name == name) {
            true => format!("{name} takes interleaved matrices, which only the library offers"),
            false => format!("there is no kernel named {name:?}; `falchion kernels` lists them"),
        }
    })?;
    let Description { inputs: [input, _], is_paired, resources, .. } = kernel.description();
    ensure!(!input.is_packed(), "{name} takes packed {input}, which only the library offers");
    ensure!(!is_paired, "{name} is for gated products, which only the library offers");
    ensure!(
        kernel.description().is_plain(),
        "{name} is for packed weights, block scales or short sums, which `falchion gemm` does not offer"
    );
    if let Some(newest) = arguments.arch {
        let needed = resources.arch;
        ensure!(needed <= newest, "{name} is for {needed}, which is newer than --arch {newest}");
    }
    Ok(kernel)
}
