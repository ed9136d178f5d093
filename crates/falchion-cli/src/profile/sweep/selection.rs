//! Which operations a sweep runs.

use anyhow::{Result, ensure};
use falchion::Handle;
use falchion::gemm::{Description, OutputKind};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion_core::ElementType;

use super::names::Names;
use super::operation::{Operation, Tensor};
use super::range::Ranges;
use super::tensor::{self, TensorFilter, TypeFilter};

/// CUTLASS's classes of instructions. Falchion's kernels are of the first two.
const CLASSES: [&str; 6] = ["simt", "tensorop", "wmmatensorop", "wmma", "sptensorop", "bstensorop"];

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: kernels", rename_all = "snake_case")]
#[group(skip)]
pub struct Selection {
    #[command(flatten)]
    pub names: Names,

    /// Only kernels for such an A, as f16:column. A layout is row, t, column, col or n, and * is any
    #[arg(long = "A", value_name = "TYPE[:LAYOUT]", value_delimiter = ',', value_parser = tensor::filter)]
    a: Vec<TensorFilter>,

    /// Only kernels for such a B
    #[arg(long = "B", value_name = "TYPE[:LAYOUT]", value_delimiter = ',', value_parser = tensor::filter)]
    b: Vec<TensorFilter>,

    /// Only kernels for such a C, which is row-major unless this or --D says column. With void it is
    /// not read
    #[arg(long = "C", value_name = "TYPE[:LAYOUT]", value_delimiter = ',', value_parser = tensor::source_filter)]
    c: Vec<TensorFilter>,

    /// Only kernels for such a D, which has the type and the layout of C
    #[arg(long = "D", value_name = "TYPE[:LAYOUT]", value_delimiter = ',', value_parser = tensor::filter)]
    d: Vec<TensorFilter>,

    #[arg(long, hide = true, alias = "runtime-input-datatype::a", value_delimiter = ',', value_parser = tensor::element)]
    runtime_input_datatype_a: Vec<TypeFilter>,
    #[arg(long, hide = true, alias = "runtime-input-datatype::b", value_delimiter = ',', value_parser = tensor::element)]
    runtime_input_datatype_b: Vec<TypeFilter>,

    /// Only kernels with scalar arithmetic (simt), or on tensor cores (tensorop)
    #[arg(long, alias = "opcode-class", value_name = "LIST", value_delimiter = ',', value_parser = CLASSES, ignore_case = true, hide_possible_values = true)]
    op_class: Vec<String>,

    /// Only kernels with accumulators of one of these types
    #[arg(long, alias = "accumulator-type", value_name = "LIST", value_delimiter = ',', value_parser = tensor::element)]
    accum: Vec<TypeFilter>,

    /// Only kernels whose tile has this m. There are also --cta_n and --cta_k
    #[arg(long, aliases = ["threadblock-shape::m", "cta-tile::m"], value_name = "RANGES")]
    cta_m: Option<Ranges>,
    #[arg(long, hide = true, aliases = ["threadblock-shape::n", "cta-tile::n"])]
    cta_n: Option<Ranges>,
    #[arg(long, hide = true, aliases = ["threadblock-shape::k", "cta-tile::k"])]
    cta_k: Option<Ranges>,

    /// Only kernels whose cluster has this many tiles along m. There are also --cluster_n and --cluster_k
    #[arg(long, alias = "cluster-shape::m", value_name = "RANGES")]
    cluster_m: Option<Ranges>,
    #[arg(long, hide = true, alias = "cluster-shape::n")]
    cluster_n: Option<Ranges>,
    #[arg(long, hide = true, alias = "cluster-shape::k")]
    cluster_k: Option<Ranges>,

    /// Only kernels with this many stages
    #[arg(long, alias = "threadblock-stages", value_name = "RANGES")]
    stages: Option<Ranges>,

    /// Only kernels in which this many warps split each k-tile
    #[arg(long, alias = "warp-count::k", value_name = "RANGES")]
    warps_k: Option<Ranges>,

    /// Only kernels whose instruction has this m. There are also --inst_n and --inst_k
    #[arg(long, alias = "instruction-shape::m", value_name = "RANGES")]
    inst_m: Option<Ranges>,
    #[arg(long, hide = true, alias = "instruction-shape::n")]
    inst_n: Option<Ranges>,
    #[arg(long, hide = true, alias = "instruction-shape::k")]
    inst_k: Option<Ranges>,

    /// Only kernels written for this compute capability or a higher one, such as 80
    #[arg(long, alias = "minimum-compute-capability", value_name = "CC")]
    min_cc: Option<Ranges>,

    /// Only kernels written for this compute capability or a lower one
    #[arg(long, alias = "maximum-compute-capability", value_name = "CC")]
    max_cc: Option<Ranges>,
}

impl Selection {
    /// The operations that match, gathered into those that [rival](Operation::rivals) each other.
    pub fn fields(&self, handle: &Handle) -> Result<Vec<Vec<Operation>>> {
        let is_named = self.names.matcher()?;
        let mut fields: Vec<Vec<Operation>> = Vec::new();
        let kernels = handle.kernels().filter(|kernel| {
            is_named(kernel.description().name) && self.admits_kernel(kernel.description())
        });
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

    /// Whether `--C` has no type but `void`, so that there is no C to read.
    pub fn has_no_source(&self) -> bool {
        !self.c.is_empty() && self.c.iter().all(|filter| filter.element == TypeFilter::Void)
    }

    fn admits_kernel(&self, kernel: &Description) -> bool {
        let Description { tile, cluster, instruction, stages, partitions, .. } = *kernel;
        let numbers = [
            (&self.cta_m, tile.m),
            (&self.cta_n, tile.n),
            (&self.cta_k, tile.k),
            (&self.cluster_m, cluster.row),
            (&self.cluster_n, cluster.column),
            (&self.cluster_k, 1),
            (&self.stages, stages),
            (&self.warps_k, partitions),
            (&self.inst_m, instruction.m),
            (&self.inst_n, instruction.n),
            (&self.inst_k, instruction.k),
        ];
        let fits = |(wanted, has): &(&Option<Ranges>, u32)| {
            wanted.as_ref().is_none_or(|wanted| wanted.contains(*has as usize))
        };
        let capability = kernel.resources.arch.capability() as usize;
        (kernel.output_kind == OutputKind::LinearCombination && !kernel.inputs[0].is_packed())
            && any_or_empty(&self.accum, |accumulator| accumulator.matches(kernel.sum))
            && self.min_cc.as_ref().is_none_or(|min| capability >= min.least())
            && self.max_cc.as_ref().is_none_or(|max| capability <= max.most())
            && numbers.iter().all(fits)
    }

    fn admits(&self, operation: &Operation) -> bool {
        let [a, b, c] = operation.tensors;
        let says_column = |filter: &TensorFilter| filter.order.is_some() && filter.matches(c);
        self.admits_input(a, &self.a, &self.runtime_input_datatype_a)
            && self.admits_input(b, &self.b, &self.runtime_input_datatype_b)
            && [&self.c, &self.d].iter().all(|filters| any_or_empty(filters, |it| it.matches(c)))
            && (c.order == RowMajor || self.c.iter().chain(&self.d).any(says_column))
            && (self.op_class.is_empty() || self.names_class(operation.class()))
    }

    fn admits_input(&self, input: Tensor, filters: &[TensorFilter], types: &[TypeFilter]) -> bool {
        // In CUTLASS, f32 on tensor cores means a kernel that rounds it to tf32.
        let stored = match input.element {
            ElementType::Tf32 if self.names_class("tensorop") => ElementType::F32,
            element => element,
        };
        let stored = Tensor { element: stored, ..input };
        any_or_empty(filters, |filter| filter.matches(input) || filter.matches(stored))
            && any_or_empty(types, |filter| filter.matches(input.element))
    }

    fn names_class(&self, class: &str) -> bool {
        self.op_class.iter().any(|name| name.eq_ignore_ascii_case(class))
    }
}

fn any_or_empty<T>(filters: &[T], matches: impl Fn(&T) -> bool) -> bool {
    filters.is_empty() || filters.iter().any(matches)
}
