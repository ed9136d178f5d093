//! `falchion gemm`.

mod checkpoint;
mod device;
mod multiply;
mod npy;
mod operand;
mod problem;
mod result_file;
mod stored;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use falchion::{bf16, f16};

use self::device::DeviceChoice;
use self::multiply::multiply;
use self::problem::Problem;

/// Multiply matrices from files: D = alpha·A·B + beta·C
#[derive(clap::Args)]
#[command(after_help = "An operand is a .npy file, or FILE.safetensors:TENSOR.\n\n\
    Example: falchion gemm x.npy model.safetensors:h.0.mlp.c_fc.weight --type bf16 --out y.npy")]
pub struct Arguments {
    /// The left operand, m×k
    a: PathBuf,

    /// The right operand, k×n
    b: PathBuf,

    /// Where to save the result, m×n
    #[arg(long, value_name = "D.npy")]
    out: PathBuf,

    /// An operand to add, m×n, which is converted to the result's type
    #[arg(long)]
    c: Option<PathBuf>,

    /// The factor of A·B
    #[arg(long, value_name = "X", default_value = "1", allow_hyphen_values = true, value_parser = factor)]
    alpha: f32,

    /// The factor of C [default: 1 with --c]
    #[arg(long, value_name = "X", allow_hyphen_values = true, value_parser = factor)]
    beta: Option<f32>,

    /// Round A and B to this type [default: keep their type]
    #[arg(long = "type", value_name = "T")]
    input_type: Option<InputType>,

    /// The result's type; bf16 is saved widened to f32 [default: that of A and B]
    #[arg(long = "out-type", value_name = "T")]
    output_type: Option<OutputType>,

    /// Where to multiply; auto is the GPU if there is a usable one, and otherwise the emulator
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,

    /// Check every element against a product in f64, and save nothing if one is wrong
    #[arg(long)]
    verify: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum InputType {
    #[value(aliases = ["float16", "fp16"])]
    F16,
    #[value(alias = "bfloat16")]
    Bf16,
}

#[derive(Clone, Copy, ValueEnum)]
enum OutputType {
    #[value(aliases = ["float16", "fp16"])]
    F16,
    #[value(alias = "bfloat16")]
    Bf16,
    #[value(aliases = ["float32", "fp32"])]
    F32,
}

/// Checks all that the files' headers allow, and only then opens a device and reads the matrices.
pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let problem = Problem::new(arguments)?;
    result_file::check_destination(&arguments.out, problem.operands())?;

    let (session, description) = device::open(arguments.device)?;
    writeln!(out, "device: {description}")?;
    // The work can take a while, and goes on if nobody reads this. The last flush reports a failure.
    let _ = out.flush();

    let multiply = match (problem.input_type, arguments.output_type) {
        (InputType::F16, None | Some(OutputType::F16)) => multiply::<f16, f16>,
        (InputType::F16, Some(OutputType::Bf16)) => multiply::<f16, bf16>,
        (InputType::F16, Some(OutputType::F32)) => multiply::<f16, f32>,
        (InputType::Bf16, Some(OutputType::F16)) => multiply::<bf16, f16>,
        (InputType::Bf16, None | Some(OutputType::Bf16)) => multiply::<bf16, bf16>,
        (InputType::Bf16, Some(OutputType::F32)) => multiply::<bf16, f32>,
    };
    multiply(&session, &problem, arguments, out)
}

fn factor(text: &str) -> Result<f32> {
    let value: f32 = text.parse()?;
    ensure!(value.is_finite(), "it must be a finite f32");
    Ok(value)
}
