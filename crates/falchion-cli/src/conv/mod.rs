//! `falchion conv`.

mod job;
mod tensor;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use falchion::conv::Pass;
use falchion_core::ElementType::{self, Bf16, E4m3, E5m2, F16, F32, S8, S32, Tf32, U8};

use self::job::Job;
use crate::arrays::save;
use crate::gemm::layer::Activation;
use crate::names;
use crate::session::{self, DeviceChoice};

const INPUTS: [ElementType; 8] = [F16, Bf16, Tf32, F32, S8, U8, E4m3, E5m2];
const OUTPUTS: [ElementType; 6] = [F16, Bf16, F32, S8, U8, S32];

/// Convolve arrays from files: Y = activation(conv(X, W) + bias + C)
#[derive(clap::Args)]
#[command(
    after_help = "Files are as for `falchion gemm`. By default the shapes are PyTorch's: images are \
    N×C×H×W and filters K×C×R×S, with one to three spatial axes. A list has a number for each of those, or one for all.\n\n\
    Example: falchion conv image.npy model.safetensors:conv1.weight --stride 2 --padding 3 --out y.npy"
)]
pub struct Arguments {
    /// The images, or for dgrad the gradient of Y
    x: PathBuf,

    /// The filters, or for wgrad the gradient of Y
    w: PathBuf,

    /// Where to save the result
    #[arg(long, value_name = "Y.npy")]
    pub out: PathBuf,

    /// The forward pass, the gradient of the images (the transposed convolution), or that of the filters
    #[arg(long, default_value = "fprop")]
    pass: PassName,

    /// The spatial size of a gradient, such as 56,56
    #[arg(long, value_name = "LIST", value_delimiter = ',', required_if_eq_any = [("pass", "dgrad"), ("pass", "wgrad")])]
    size: Vec<usize>,

    /// The pixels from one window to the next
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1")]
    stride: Vec<usize>,

    /// The zeros on each side
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0")]
    padding: Vec<usize>,

    /// The zeros after the last pixel, if those differ
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    padding_after: Option<Vec<usize>>,

    /// The pixels from one tap to the next
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1")]
    dilation: Vec<usize>,

    /// The groups of channels, each of which is a convolution of its own
    #[arg(long, value_name = "N", default_value = "1")]
    groups: usize,

    /// A vector with an element for each channel of the result
    #[arg(long)]
    bias: Option<PathBuf>,

    /// An array of the result's shape to add
    #[arg(long)]
    c: Option<PathBuf>,

    /// A function to apply to each element, last of all
    #[arg(long, value_name = "NAME")]
    activation: Option<Activation>,

    /// All images are N×H×W×C
    #[arg(long)]
    nhwc: bool,

    /// The filters and their gradient are K×R×S×C
    #[arg(long)]
    krsc: bool,

    /// Convert both inputs to this type [default: the narrowest that holds both]
    #[arg(long = "type", value_name = "T", value_parser = names::element_type(&INPUTS))]
    input_type: Option<ElementType>,

    /// The result's type; bf16 is saved widened to f32 [default: as for `falchion gemm`]
    #[arg(long = "out-type", value_name = "T", value_parser = names::element_type(&OUTPUTS))]
    output_type: Option<ElementType>,

    /// Where to compute; auto is the GPU if there is a usable one, and otherwise the emulator
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,

    /// Check every element against a direct convolution in f64, and save nothing if one is wrong
    #[arg(long)]
    verify: bool,
}

/// CUTLASS's names for the passes.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PassName {
    Fprop,
    Dgrad,
    Wgrad,
}

impl From<PassName> for Pass {
    fn from(name: PassName) -> Self {
        match name {
            PassName::Fprop => Self::Forward,
            PassName::Dgrad => Self::DataGradient,
            PassName::Wgrad => Self::WeightGradient,
        }
    }
}

/// Checks all that the options and the files' headers allow, and only then reads the arrays.
pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let job = Job::new(arguments)?;
    save::check_destination(&arguments.out, job.sources())?;
    let (session, description) = session::open(arguments.device)?;
    let kernel = job.kernel(&session.handle)?;
    writeln!(out, "device: {description}\nkernel: {kernel}")?;
    // The work can take a while, and goes on if nobody reads this. The last flush reports a failure.
    let _ = out.flush();

    let (result, verdict) = job.run(&session)?;
    if let Some(verdict) = verdict {
        ensure!(verdict.passed(), "verification failed, so nothing was saved: {verdict}");
        writeln!(out, "verified: {verdict}")?;
    }
    save::npy(&arguments.out, &job.axes, result.element, result.values().map(Into::into))?;
    let shape = Vec::from_iter(job.axes.iter().map(usize::to_string)).join("×");
    let widened = if save::is_widened(result.element) { ", widened to f32" } else { "" };
    Ok(writeln!(out, "saved: {} ({shape} {}{widened})", arguments.out.display(), result.element)?)
}
