//! `falchion layout`.

mod cute;
mod grid;
mod named;
mod svg;
mod table;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::numbers::{Numbers, number};
use crate::output_file;

/// The most elements in a table or in JSON.
const MAX_PRINTED: u64 = 1 << 20;
/// The most elements in a picture.
const MAX_PICTURED: u64 = 1 << 16;

/// Draw a layout as a table of offsets, or as a picture coloured by bank
#[derive(clap::Args)]
#[command(
    after_help = "Example: falchion layout TensorOpMultiplicand --params 16,64 --extent 64,8"
)]
pub struct Arguments {
    /// A name from --list, or a layout in CuTe's notation such as 'Sw<3,3,3> o (8,64):(64,1)'
    #[arg(value_name = "NAME", required_unless_present = "list")]
    layout: Option<String>,

    /// The layout's parameters, separated by commas
    #[arg(long, allow_hyphen_values = true)]
    params: Option<Numbers<u32>>,

    /// The extent along each axis [in CuTe's notation, the default is the whole layout]
    #[arg(long, allow_hyphen_values = true)]
    extent: Option<Numbers<u32>>,

    /// The strides [default: packed]
    #[arg(long, allow_hyphen_values = true)]
    stride: Option<Numbers<u64>>,

    /// Print the capacity and every offset, last coordinate fastest, as JSON
    #[arg(long)]
    json: bool,

    /// Write a picture instead of printing a table
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,

    /// The element size that decides the picture's banks [default: the layout's own, or 32]
    #[arg(long, value_name = "BITS", requires = "svg", value_parser = element_bits)]
    element_bits: Option<u32>,

    /// List the named layouts with their parameters and axes
    #[arg(long, exclusive = true)]
    list: bool,
}

impl Arguments {
    /// Refuses an extent that is empty or too large to draw, before any offset is computed.
    fn check_extent(&self, extent: impl IntoIterator<Item = u64>) -> Result<()> {
        let elements = extent.into_iter().fold(1u128, |all, side| all.saturating_mul(side.into()));
        let (limit, output) = match self.svg {
            Some(_) => (MAX_PICTURED, "a picture"),
            None => (MAX_PRINTED, "the output"),
        };
        ensure!(elements > 0, "every extent must be at least 1");
        ensure!(
            elements <= limit.into(),
            "the extent has {elements} elements, and the limit for {output} is {limit}: \
             give a smaller --extent"
        );
        Ok(())
    }
}

fn element_bits(text: &str) -> Result<u32> {
    let bits: u32 = number(text)?;
    ensure!(bits.is_power_of_two() && bits <= 128, "expected a power of two from 1 to 128");
    Ok(bits)
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let Some(layout) = arguments.layout.as_deref().map(str::trim) else {
        return Ok(named::list(out)?);
    };
    let is_name = layout.starts_with(char::is_alphabetic) && !layout.starts_with("Sw");
    let grid =
        if is_name { named::grid(layout, arguments)? } else { cute::grid(layout, arguments)? };

    if let Some(path) = &arguments.svg {
        let element_bits = arguments.element_bits.or(grid.element_bits).unwrap_or(32);
        output_file::write(path, |file| Ok(svg::draw(&grid, element_bits, file)?))?;
    }
    if arguments.json {
        writeln!(out, r#"{{"capacity": {}, "offsets": {:?}}}"#, grid.capacity, grid.offsets)?;
    } else if arguments.svg.is_none() {
        table::draw(&grid, out)?;
    }
    Ok(())
}
