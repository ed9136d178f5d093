//! `falchion gemm`.

mod choice;
pub mod layer;
mod multiply;
mod operand;
mod problem;
mod range;
pub mod report;
mod shape;
mod stack;
mod survey;
mod types;
mod underflow;

use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use falchion::Arch;
use falchion_core::ElementType;

use self::layer::Activation;
use self::problem::Problem;
pub use self::problem::SplitMode;
use crate::arrays::save;
use crate::factor::Factor;
use crate::names;
use crate::session::{self, DeviceChoice};

/// Multiply matrices from files: D = activation(alpha·A·B + bias + beta·C)
#[derive(clap::Args)]
#[command(after_help = "An operand is a .npy file, or FILE:TENSOR for a safetensors file, its \
    index of shards, or a .npz file. One with three \
    axes is a batch of matrices, and a single matrix serves every batch.\n\n\
    Example: falchion gemm x.npy model.safetensors:h.0.mlp.c_fc.weight --type bf16 --out y.npy")]
pub struct Arguments {
    /// The left operand, m×k
    a: PathBuf,

    /// The right operand, k×n
    b: PathBuf,

    /// Where to save the result, m×n
    #[arg(long, value_name = "D.npy")]
    pub out: PathBuf,

    /// An operand to add, m×n
    #[arg(long)]
    c: Option<PathBuf>,

    /// The factor of A·B, such as 0.5 or 1+2i
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true)]
    alpha: Factor,

    /// The factor of C [default: 1 with --c]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    beta: Option<Factor>,

    /// A vector of n elements to add to each row
    #[arg(long)]
    bias: Option<PathBuf>,

    /// A function to apply to each element, last of all
    #[arg(long, value_name = "NAME")]
    activation: Option<Activation>,

    /// Swap the last two axes of A
    #[arg(long)]
    transpose_a: bool,

    /// Swap the last two axes of B
    #[arg(long)]
    transpose_b: bool,

    /// Use the complex conjugate of A
    #[arg(long)]
    conjugate_a: bool,

    /// Use the complex conjugate of B
    #[arg(long)]
    conjugate_b: bool,

    /// Convert A and B to this type [default: their own, or one that holds both]
    #[arg(long = "type", value_name = "T", value_parser = names::element_type(&types::INPUTS))]
    input_type: Option<ElementType>,

    /// What a .npy file of raw bytes holds, which is how NumPy saves ml_dtypes' float8_e4m3fn
    #[arg(long, value_name = "T", value_parser = names::element_type(&types::FP8))]
    raw_type: Option<ElementType>,

    /// The result's type; bf16 is saved widened to f32 [default: that of A and B, but s32 for
    /// integers and f32 for 8-bit floats]
    #[arg(long = "out-type", value_name = "T", value_parser = names::element_type(&types::OUTPUTS))]
    output_type: Option<ElementType>,

    /// Use this one of the kernels that `falchion kernels` lists, and by default its types
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,

    /// Use no kernel of a newer architecture
    #[arg(long, value_parser = names::arch())]
    arch: Option<Arch>,

    /// Cut K into at most this many slices; 1 leaves it whole [default: what should be fastest]
    #[arg(long, value_name = "N", value_parser = slices)]
    split_k: Option<NonZeroU32>,

    /// How the slices are added up
    #[arg(long, value_name = "MODE", default_value = "parallel", requires = "split_k")]
    split_k_mode: SplitMode,

    /// Where to multiply; auto is the GPU if there is a usable one, and otherwise the emulator
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,

    /// Check every element against a product in f64, and save nothing if one is wrong
    #[arg(long)]
    verify: bool,
}

fn slices(text: &str) -> Result<NonZeroU32> {
    NonZeroU32::new(text.parse()?).context("K needs at least 1 slice")
}

/// Checks all that the options and the files' headers allow, and only then reads the matrices.
pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let problem = Problem::new(arguments)?;
    let sources = problem.operands().map(|it| (&it.source, it.role == survey::Role::Bias));
    save::check_destination(&arguments.out, sources)?;

    let (mut session, description) = session::open(arguments.device)?;
    if let Some(arch) = arguments.arch {
        session.handle = session.handle.up_to(arch);
    }
    let written = choice::written_type(&session, &problem)?;
    writeln!(out, "device: {description}")?;
    // The work can take a while, and goes on if nobody reads this. The last flush reports a failure.
    let _ = out.flush();

    let product = multiply::multiply(&session, &problem, written)?;
    report::launch(&problem, &product, out)?;
    if let Some(verdict) = &product.verdict {
        ensure!(verdict.passed(), "verification failed, so nothing was saved: {verdict}");
        writeln!(out, "verified: {verdict}")?;
    }

    let (shape, output) = (problem.shape, problem.types.output);
    let warnings = range::judge(&problem, &product)?;
    save::npy(&arguments.out, &shape.axes(), output, product.values())?;
    let widened = if save::is_widened(output) { ", widened to f32" } else { "" };
    writeln!(out, "saved: {} ({shape} {output}{widened})", arguments.out.display())?;
    warnings.iter().for_each(|warning| report::warn(warning));
    Ok(())
}
