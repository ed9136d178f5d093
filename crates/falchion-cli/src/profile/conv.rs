//! `falchion profile --operation=conv2d` and `conv3d`, with the flags of `cutlass_profiler`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use falchion::ConvPlan;
use falchion_core::ElementType;
use falchion_profiler::conv::{Axis, Problem, Trial};

use super::console::{self, Console};
use super::device::{self, DeviceChoice};
use super::sweep::range::Ranges;
use super::table::Table;
use super::weights::figures;
use crate::conv::PassName;
use crate::gemm::SplitMode;

const COLUMNS: &str = "pass,type,n,c,k,input,filter,stride,pad,dilation,groups,output,kernel,split,microseconds,tflops,version";
/// The version of that format.
const VERSION: u32 = 1;
const MOST_PROBLEMS: usize = 10_000;

/// Verify and time convolutions
#[derive(clap::Parser)]
#[command(
    bin_name = "falchion profile",
    rename_all = "snake_case",
    after_help = "Numbers take lists and inclusive ranges, such as 1,16,128:512:128, and every combination is run.\n\n\
    Example: falchion profile --operation=conv2d --conv_kind=fprop,wgrad --Activation=bf16:nhwc --n=32 --h=56 --w=56"
)]
pub struct Arguments {
    /// The operation
    #[arg(long, alias = "function", ignore_case = true)]
    operation: Operation,

    /// The passes
    #[arg(
        long,
        alias = "conv-kind",
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "fprop",
        ignore_case = true
    )]
    conv_kind: Vec<PassName>,

    /// The type of x, with any of nhwc and ndhwc after a colon
    #[arg(long = "Activation", alias = "A", value_name = "T", default_value = "f16", value_parser = tensor)]
    activation: ElementType,

    /// The type of the filter [default: that of x]
    #[arg(long = "Filter", alias = "B", value_name = "T", value_parser = tensor)]
    filter: Option<ElementType>,

    /// The type of the result [default: that of x, but s32 for integers and bf16 for 8-bit floats]
    #[arg(long = "Output", alias = "C", value_name = "T", value_parser = tensor)]
    result: Option<ElementType>,

    /// The images
    #[arg(long, alias = "input_n", value_name = "RANGES", default_value = "1")]
    n: Ranges,

    /// The channels of x
    #[arg(long, alias = "input_c", value_name = "RANGES", default_value = "64")]
    c: Ranges,

    /// The channels of y
    #[arg(long, alias = "filter_k", value_name = "RANGES", default_value = "64")]
    k: Ranges,

    /// The groups
    #[arg(long, alias = "groups", value_name = "RANGES", default_value = "1")]
    g: Ranges,

    /// The depth of x [default: 8]
    #[arg(long, alias = "input_d", value_name = "RANGES")]
    d: Option<Ranges>,

    /// The height of x
    #[arg(long, alias = "input_h", value_name = "RANGES", default_value = "16")]
    h: Ranges,

    /// The width of x
    #[arg(long, alias = "input_w", value_name = "RANGES", default_value = "16")]
    w: Ranges,

    /// The depth of the filter [default: 3]
    #[arg(long, alias = "filter_t", value_name = "RANGES")]
    t: Option<Ranges>,

    /// The height of the filter
    #[arg(long, alias = "filter_r", value_name = "RANGES", default_value = "3")]
    r: Ranges,

    /// The width of the filter
    #[arg(long, alias = "filter_s", value_name = "RANGES", default_value = "3")]
    s: Ranges,

    /// The padding along the depth [default: half of the filter]
    #[arg(long, value_name = "RANGES")]
    pad_d: Option<Ranges>,

    /// The padding along the height [default: half of the filter]
    #[arg(long, value_name = "RANGES")]
    pad_h: Option<Ranges>,

    /// The padding along the width [default: half of the filter]
    #[arg(long, value_name = "RANGES")]
    pad_w: Option<Ranges>,

    /// The stride along the depth
    #[arg(long, value_name = "RANGES")]
    stride_d: Option<Ranges>,

    /// The stride along the height
    #[arg(long, value_name = "RANGES", default_value = "1")]
    stride_h: Ranges,

    /// The stride along the width
    #[arg(long, value_name = "RANGES", default_value = "1")]
    stride_w: Ranges,

    /// The dilation along the depth
    #[arg(long, value_name = "RANGES")]
    dilation_d: Option<Ranges>,

    /// The dilation along the height
    #[arg(long, value_name = "RANGES", default_value = "1")]
    dilation_h: Ranges,

    /// The dilation along the width
    #[arg(long, value_name = "RANGES", default_value = "1")]
    dilation_w: Ranges,

    /// Filters are not flipped
    #[arg(long, hide = true, value_parser = ["cross"])]
    conv_mode: Option<String>,

    /// The factor of the sums
    #[arg(long, alias = "epilogue::alpha", default_value = "1", allow_hyphen_values = true)]
    alpha: f64,

    /// The factor of C
    #[arg(long, alias = "epilogue::beta", default_value = "0", allow_hyphen_values = true)]
    beta: f64,

    /// Cut the sums into at most this many slices [default: what should be fastest]
    #[arg(long, alias = "split-k-slices", value_name = "N")]
    split_k_slices: Option<u32>,

    /// How the slices are added up
    #[arg(long, alias = "split-k-mode", default_value = "parallel", ignore_case = true)]
    split_k_mode: SplitMode,

    /// Run each kernel whose name holds one of these texts or matches one of these globs, such as 128x256,sm80* [default: the library's choice]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = crate::kernels::pattern)]
    kernels: Vec<glob::Pattern>,

    /// Where to save the CSV [default: after the text on standard output]
    #[arg(long, value_name = "FILE.csv")]
    pub output: Option<PathBuf>,

    /// Seeds the random inputs
    #[arg(long, default_value = "2019")]
    seed: u64,

    /// A GPU's number, cuda for the first, emulator, or auto for the first GPU if it is usable
    #[arg(long, alias = "devices", default_value = "auto")]
    device: DeviceChoice,

    /// Use no kernel that needs more than this, such as 80
    #[arg(long = "compute-capability", value_name = "CC")]
    compute_capability: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Operation {
    Conv2d,
    Conv3d,
}

/// Whether the `words` of a command line name one of these operations.
pub fn is_asked(words: &[OsString]) -> bool {
    let words = words.iter().map(|it| it.to_string_lossy().to_lowercase());
    let parts =
        Vec::from_iter(words.flat_map(|it| Vec::from_iter(it.splitn(2, '=').map(str::to_owned))));
    parts
        .windows(2)
        .any(|it| ["--operation", "--function"].contains(&&*it[0]) && it[1].starts_with("conv"))
}

fn tensor(text: &str) -> Result<ElementType> {
    let (element, layout) = text.split_once(':').unwrap_or((text, "*"));
    ensure!(["*", "nhwc", "ndhwc"].contains(&layout), "the profiler's tensors are nhwc or ndhwc");
    Ok(element.parse()?)
}

impl Arguments {
    /// A problem for each combination.
    fn problems(&self) -> Result<Vec<Problem>> {
        let deep =
            [&self.d, &self.t, &self.pad_d, &self.stride_d, &self.dilation_d].map(Option::as_ref);
        let is_flat = self.operation == Operation::Conv2d;
        ensure!(!is_flat || deep.iter().all(Option::is_none), "conv2d has no depth");
        let axes = [
            deep,
            [
                Some(&self.h),
                Some(&self.r),
                self.pad_h.as_ref(),
                Some(&self.stride_h),
                Some(&self.dilation_h),
            ],
            [
                Some(&self.w),
                Some(&self.s),
                self.pad_w.as_ref(),
                Some(&self.stride_w),
                Some(&self.dilation_w),
            ],
        ];
        let (axes, sizes) = (&axes[usize::from(is_flat)..], [&self.n, &self.c, &self.k, &self.g]);
        let all = axes.iter().flatten().flatten().chain(&sizes);
        let count = all.fold(self.conv_kind.len(), |count, it| count.saturating_mul(it.count()));
        ensure!(
            count <= MOST_PROBLEMS,
            "the sweep is too long: the limit is {MOST_PROBLEMS} problems"
        );

        let problem = |mut rest: usize| {
            let mut next = |ranges: &Ranges| {
                let index = rest % ranges.count();
                rest /= ranges.count();
                ranges.get(index)
            };
            let axes = Vec::from_iter(axes.iter().map(|axis| {
                let [input, taps, padding, stride, dilation] = axis.map(|it| it.map(&mut next));
                let (input, taps) = (input.unwrap_or(8), taps.unwrap_or(3));
                let padding = [padding.unwrap_or(taps / 2); 2];
                Axis {
                    input,
                    taps,
                    stride: stride.unwrap_or(1),
                    padding,
                    dilation: dilation.unwrap_or(1),
                }
            }));
            let [n, c, k, groups] = sizes.map(next);
            let mut problem =
                Problem::new(self.conv_kind[rest].into(), self.activation, n, [c, k, groups], axes);
            problem.types[1] = self.filter.unwrap_or(self.activation);
            problem.types[2] = self.result.unwrap_or(problem.types[2]);
            problem.scalars = [self.alpha, self.beta];
            problem.split = self.split_k_slices.map(|it| self.split_k_mode.with(it));
            problem
        };
        Ok((0..count).map(problem).collect())
    }

    /// The library's choice, or the best plan of each kernel that matches.
    fn plans(&self, trial: &mut Trial) -> Result<Vec<ConvPlan>> {
        let (mut plans, mut names) = (trial.plans(None)?, Vec::new());
        if self.kernels.is_empty() {
            return Ok(vec![plans[0]]);
        }
        plans.retain(|plan| {
            let name = plan.kernel().unwrap_or_default();
            let is_new = !names.contains(&name);
            names.push(name);
            is_new && self.kernels.iter().any(|it| it.matches(name))
        });
        if plans.is_empty() {
            bail!("no kernel that matches takes it");
        }
        Ok(plans)
    }
}

/// Stops at the first problem that is refused or wrong, and then saves nothing.
pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let (problems, mut console) = (arguments.problems()?, Console::new(out));
    let is_named = |name| arguments.kernels.iter().any(|it| it.matches(name));
    let has_kernels =
        arguments.kernels.is_empty() || falchion::kernels::conv().any(|it| is_named(it.name()));
    ensure!(has_kernels, "no kernel matches; `falchion kernels --conv` lists them");
    let (profiler, device) = device::open(arguments.device, arguments.compute_capability)?;
    for problem in &problems {
        Trial::check(&profiler, problem).with_context(|| format!("cannot run {problem}"))?;
    }
    let cells = |text: &str| Vec::from_iter(text.split(',').map(str::to_owned));
    let mut table = Table::new(arguments.output.as_deref(), false, cells(COLUMNS))?;
    console.line(format_args!("device: {device}"));
    for (number, problem) in (1..).zip(&problems) {
        console::progress(number, problems.len(), problem);
        let mut trial = Trial::new(&profiler, problem.clone(), arguments.seed)?;
        for plan in arguments.plans(&mut trial).with_context(|| format!("cannot run {problem}"))? {
            trial.verify(&plan).with_context(|| format!("with {problem}"))?;
            let seconds =
                (!profiler.device().is_emulator()).then(|| trial.time(&plan)).transpose()?;
            let (name, (figures, time)) =
                (plan.kernel().unwrap_or("nothing"), figures(seconds, problem.operations()));
            console.line(format_args!("{problem}: {name} is right{time}"));
            let choice =
                [problem.types[2].to_string(), name.to_owned(), format!("{:?}", plan.split())];
            table.push(
                cells(&problem.to_string())
                    .into_iter()
                    .chain(choice)
                    .chain(figures)
                    .chain([VERSION.to_string()]),
            )?;
        }
    }
    table.save(&mut console)?;
    Ok(console.finish()?)
}
