//! Which operations a sweep runs.

use anyhow::{Result, bail, ensure};
use falchion::Handle;
use falchion::gemm::{Description, OutputKind};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion_core::ElementType;
use glob::Pattern;

use super::operation::{Operation, Tensor};
use super::range::Ranges;
use crate::kernels;

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: kernels", rename_all = "snake_case")]
pub struct Selection {
    /// Only those whose name holds one of these texts, or matches one of these globs
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = kernels::pattern)]
    kernels: Vec<Pattern>,

    /// Only those for such an A, as f16:column. A layout is row, t, column, col or n, and * is any
    #[arg(long = "A", value_name = "TYPE[:LAYOUT]", value_delimiter = ',', value_parser = tensor)]
    a: Vec<TensorFilter>,

    /// The same for B
    #[arg(long = "B", value_name = "TYPE[:LAYOUT]", value_delimiter = ',', value_parser = tensor)]
    b: Vec<TensorFilter>,

    /// The same for C and D, which are row-major unless this says column
    #[arg(long = "C", value_name = "TYPE[:LAYOUT]", value_delimiter = ',', value_parser = tensor)]
    c: Vec<TensorFilter>,

    /// Only those with scalar arithmetic, or on tensor cores
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = ["simt", "tensorop"])]
    op_class: Vec<String>,

    /// Only those with sums of one of these types
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = element)]
    accum: Vec<ElementType>,

    /// Only those whose tile has this m. There are also --cta_n and --cta_k
    #[arg(long, value_name = "RANGES")]
    cta_m: Option<Ranges>,
    #[arg(long, hide = true)]
    cta_n: Option<Ranges>,
    #[arg(long, hide = true)]
    cta_k: Option<Ranges>,

    /// Only those with this many stages
    #[arg(long, value_name = "RANGES")]
    stages: Option<Ranges>,

    /// Only those in which this many warps split each step along K
    #[arg(long, value_name = "RANGES")]
    warps_k: Option<Ranges>,

    /// Only those whose instruction has this m. There are also --inst_n and --inst_k
    #[arg(long, value_name = "RANGES")]
    inst_m: Option<Ranges>,
    #[arg(long, hide = true)]
    inst_n: Option<Ranges>,
    #[arg(long, hide = true)]
    inst_k: Option<Ranges>,

    #[arg(long, hide = true, value_parser = ["gemm"], ignore_case = true)]
    operation: Option<String>,

    #[arg(long, hide = true, alias = "warps_n")]
    warps_m: Option<String>,
}

/// `None` matches anything.
#[derive(Clone, Copy)]
struct TensorFilter {
    element: Option<ElementType>,
    order: Option<Matrix>,
}

impl Selection {
    /// The operations that match, gathered into those that [rival](Operation::rivals) each other.
    pub fn fields(&self, handle: &Handle) -> Result<Vec<Vec<Operation>>> {
        let cause = "a kernel's description does not say how its warps are arranged";
        ensure!(self.warps_m.is_none(), "cannot honour --warps_m or --warps_n: {cause}");
        let mut fields: Vec<Vec<Operation>> = Vec::new();
        let kernels = handle.kernels().filter(|kernel| self.admits_kernel(kernel.description()));
        let operations = kernels
            .flat_map(|kernel| [RowMajor, ColumnMajor].map(|c| Operation::all_of(kernel, c)))
            .flatten();
        for operation in operations.filter(|operation| self.admits(operation)) {
            match fields.iter_mut().find(|field| field[0].rivals(&operation)) {
                Some(field) => field.push(operation),
                None => fields.push(vec![operation]),
            }
        }
        ensure!(
            !fields.is_empty(),
            "no kernel matches on this device; `falchion kernels` lists them, and a sweep takes \
             those with a plain epilogue, inputs of 8 bits or more, and no interleaving"
        );
        Ok(fields)
    }

    fn admits_kernel(&self, kernel: &Description) -> bool {
        let Description { tile, instruction, stages, partitions, .. } = *kernel;
        let numbers = [
            (&self.cta_m, tile.m),
            (&self.cta_n, tile.n),
            (&self.cta_k, tile.k),
            (&self.stages, stages),
            (&self.warps_k, partitions),
            (&self.inst_m, instruction.m),
            (&self.inst_n, instruction.n),
            (&self.inst_k, instruction.k),
        ];
        let fits = |(wanted, has): &(&Option<Ranges>, u32)| {
            wanted.as_ref().is_none_or(|wanted| wanted.contains(*has as usize))
        };
        (kernel.output_kind == OutputKind::LinearCombination && kernel.inputs[0].bits() >= 8)
            && any_or_empty(&self.kernels, |pattern| pattern.matches(kernel.name))
            && any_or_empty(&self.accum, |&sum| sum == kernel.sum)
            && numbers.iter().all(fits)
    }

    fn admits(&self, operation: &Operation) -> bool {
        let [a, b, c] = operation.tensors;
        let has_c = |filter: &TensorFilter| {
            filter.matches(c) && (c.order == RowMajor || filter.order.is_some())
        };
        any_or_empty(&self.a, |filter| filter.matches(a))
            && any_or_empty(&self.b, |filter| filter.matches(b))
            && (self.c.iter().any(has_c) || self.c.is_empty() && c.order == RowMajor)
            && any_or_empty(&self.op_class, |class| class == operation.class())
    }
}

fn any_or_empty<T>(filters: &[T], matches: impl Fn(&T) -> bool) -> bool {
    filters.is_empty() || filters.iter().any(matches)
}

impl TensorFilter {
    fn matches(&self, tensor: Tensor) -> bool {
        self.element.is_none_or(|element| element == tensor.element)
            && self.order.is_none_or(|order| order == tensor.order)
    }
}

fn tensor(text: &str) -> Result<TensorFilter> {
    let (name, layout) = text.split_once(':').unwrap_or((text, "*"));
    let order = match layout.to_lowercase().as_str() {
        "*" => None,
        "row" | "t" => Some(RowMajor),
        "column" | "col" | "n" => Some(ColumnMajor),
        _ => bail!("expected a layout of row, t, column, col, n or *, found {layout:?}"),
    };
    Ok(TensorFilter { element: (name != "*").then(|| element(name)).transpose()?, order })
}

/// Reads Falchion's name for a type, or CUTLASS's.
fn element(name: &str) -> Result<ElementType> {
    Ok(match name.to_lowercase().as_str() {
        "cf32" => ElementType::C32,
        "cf64" => ElementType::C64,
        "fe4m3" => ElementType::E4m3,
        "fe5m2" => ElementType::E5m2,
        name => name.parse()?,
    })
}
