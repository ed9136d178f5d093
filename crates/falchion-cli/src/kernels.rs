//! `falchion kernels`.

use std::io::Write;
use std::iter;

use anyhow::{Result, ensure};
use falchion::gemm::{Description, GemmKernel, Kind, OutputKind};
use falchion::layout::Matrix;
use falchion::{Arch, Math};
use falchion_core::ElementType;
use glob::{Pattern, PatternError};

use crate::names;

/// List the kernels of the catalogue
#[derive(clap::Args)]
#[command(after_help = "Example: falchion kernels '*_tn_*' --type bf16 --arch sm_80")]
pub struct Arguments {
    /// Only kernels whose name holds one of these texts, or matches one of these globs
    #[arg(value_name = "NAME", value_parser = pattern)]
    patterns: Vec<Pattern>,

    /// Only kernels of this architecture
    #[arg(long, value_parser = names::arch())]
    arch: Option<Arch>,

    /// Only kernels whose A or B has this type
    #[arg(long = "type", value_name = "T", value_parser = names::element_type(ElementType::ALL))]
    input_type: Option<ElementType>,

    /// The kernels for convolutions, in place of those for products
    #[arg(long)]
    conv: bool,
}

/// A heading, and the way to make a cell under it. No cell has a space.
type Column = (&'static str, fn(&Description) -> String);

const COLUMNS: [Column; 12] = [
    ("name", |kernel| kernel.name.to_owned()),
    ("arch", |kernel| kernel.resources.arch.to_string()),
    ("inputs", inputs),
    ("output", |kernel| kernel.output.to_string()),
    ("epilogue", |kernel| epilogue(kernel).to_owned()),
    ("sum", |kernel| kernel.sum.to_string()),
    ("math", |kernel| math(kernel.math)),
    ("layouts", layouts),
    ("unit", |kernel| unit(kernel).to_owned()),
    ("tile", |kernel| kernel.tile.to_string()),
    ("stages", |kernel| kernel.stages.to_string()),
    ("shared", |kernel| format!("{}KiB", kernel.resources.shared_bytes.div_ceil(1024))),
];

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let table = if arguments.conv { convolutions(arguments) } else { products(arguments) };
    ensure!(table.len() > 1, "no kernel matches; `falchion kernels` alone lists them all");

    let width = |column: usize| table.iter().map(|row| row[column].len()).fold(0, usize::max);
    let widths = Vec::from_iter((0..table[0].len()).map(width));
    for (last, cells) in table.iter().filter_map(|row| row.split_last()) {
        iter::zip(cells, &widths).try_for_each(|(cell, width)| write!(out, "{cell:width$}  "))?;
        writeln!(out, "{last}")?;
    }
    Ok(())
}

/// The headings, and a row for each kernel.
fn products(arguments: &Arguments) -> Vec<Vec<String>> {
    let others = falchion::kernels::gathering().chain(falchion::kernels::compressed());
    let rows = falchion::kernels::descriptions()
        .chain(others.map(GemmKernel::description))
        .filter(|kernel| arguments.admits(kernel.name, kernel.resources.arch, &kernel.inputs))
        .map(|kernel| COLUMNS.map(|(_, cell)| cell(kernel)));
    iter::once(COLUMNS.map(|(heading, _)| heading.to_owned())).chain(rows).map(Vec::from).collect()
}

fn convolutions(arguments: &Arguments) -> Vec<Vec<String>> {
    let kernels = falchion::kernels::conv()
        .filter(|it| arguments.admits(it.name(), it.arch(), &it.types()[..2]));
    let rows = kernels.map(|kernel| {
        let [a, b, output] = kernel.types();
        [
            kernel.name().to_owned(),
            kernel.arch().to_string(),
            format!("{a},{b}"),
            output.to_string(),
        ]
    });
    iter::once(["name", "arch", "inputs", "output"].map(str::to_owned))
        .chain(rows)
        .map(Vec::from)
        .collect()
}

impl Arguments {
    fn admits(&self, name: &str, arch: Arch, inputs: &[ElementType]) -> bool {
        let is_named = self.patterns.iter().any(|pattern| pattern.matches(name));
        (is_named || self.patterns.is_empty())
            && self.arch.is_none_or(|only| only == arch)
            && self.input_type.is_none_or(|input| inputs.contains(&input))
    }
}

/// A glob must match a whole name, and other text any part of one.
pub fn pattern(text: &str) -> Result<Pattern, PatternError> {
    match text {
        "" => Pattern::new("*"),
        glob if glob.contains(['*', '?', '[']) => Pattern::new(glob),
        part => Pattern::new(&format!("*{part}*")),
    }
}

fn inputs(kernel: &Description) -> String {
    match (kernel.inputs, kernel.packed) {
        ([a, _], Some(room)) if !room.is_sparse => format!("{a},codes"),
        ([a, b], _) => format!("{a},{b}"),
    }
}

fn epilogue(kernel: &Description) -> &'static str {
    match kernel.output_kind {
        OutputKind::Layer if kernel.is_paired => "gated",
        OutputKind::Layer => "layer",
        _ => "plain",
    }
}

fn math(math: Math) -> String {
    format!("{math:?}").to_lowercase()
}

fn layouts(kernel: &Description) -> String {
    match kernel.layouts {
        _ if kernel.kind == Kind::Interleaved => "interleaved".to_owned(),
        Some([a, _]) if kernel.packed.is_some() => format!("{},packed", order(a)),
        Some(both) => both.map(order).join(","),
        None => "any".to_owned(),
    }
}

fn order(order: Matrix) -> &'static str {
    if order == Matrix::RowMajor { "row" } else { "col" }
}

fn unit(kernel: &Description) -> &'static str {
    match kernel.kind {
        _ if kernel.instruction.m == 1 => "simt",
        kind if kind.has_wgmma() => "wgmma",
        _ => "mma",
    }
}
