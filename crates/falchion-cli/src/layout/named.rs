//! Layouts given by name.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow};
use falchion_layout::{DynamicLayout, LayoutFamily};

use super::Arguments;
use super::grid::Grid;
use crate::numbers::Numbers;

pub fn list(out: &mut impl Write) -> io::Result<()> {
    LayoutFamily::all().try_for_each(|family| writeln!(out, "{}", usage(family)))
}

pub fn grid(name: &str, arguments: &Arguments) -> Result<Grid> {
    let family = LayoutFamily::find(name).ok_or_else(|| unknown(name))?;
    let parameters = arguments.params.clone().unwrap_or_default();
    let extent = arguments.extent.as_ref();
    let extent =
        extent.with_context(|| format!("--extent is missing; usage: {}", usage(family)))?;
    let stride = arguments.stride.as_ref().map(|stride| stride.0.as_slice());

    let layout = DynamicLayout::new(family, &parameters.0, &extent.0, stride)
        .map_err(|error| anyhow!("{error}; usage: {}", usage(family)))?;
    arguments.check_extent(extent.0.iter().map(|&side| side.into()))?;

    let brackets = if parameters.0.is_empty() { String::new() } else { format!("<{parameters}>") };
    let stride = Numbers(layout.stride().to_vec());
    let element_bits = family.parameters().iter().position(|&name| name == "ELEMENT_BITS");
    Ok(Grid {
        title: format!("{name}{brackets}, extent {extent}, stride {stride}"),
        axes: family.axes().iter().map(|&axis| axis.to_owned()).collect(),
        extent: extent.0.iter().map(|&side| side as usize).collect(),
        capacity: layout.capacity(),
        offsets: layout.offsets().collect(),
        element_bits: element_bits.map(|position| parameters.0[position]),
        // Drawn as it lies in memory.
        first_axis_across: family.axes()[0] == "contiguous",
    })
}

/// The arguments that `family` takes.
fn usage(family: &LayoutFamily) -> String {
    let parameters = match family.parameters() {
        [] => String::new(),
        names => format!(" --params {}", names.join(",")),
    };
    let stride = match family.stride_count() {
        1 => "LD",
        2 => "LD,INTERLEAVE",
        _ => "S0,S1,S2",
    };
    let extent = family.axes().join(",").to_uppercase();
    format!("{}{parameters} --extent {extent} [--stride {stride}]", family.name())
}

fn unknown(name: &str) -> anyhow::Error {
    let shown: String = name.chars().take(80).collect();
    let stem = shown.split('<').next().unwrap_or_default().to_lowercase();
    let nearest = LayoutFamily::all()
        .map(|family| (strsim::sorensen_dice(&stem, &family.name().to_lowercase()), family))
        .max_by(|(left, _), (right, _)| left.total_cmp(right));
    match nearest {
        Some((likeness, family)) if likeness >= 0.5 => {
            anyhow!("no layout is named {shown:?}; the nearest is {}", usage(family))
        }
        _ => anyhow!("no layout is named {shown:?}; `falchion layout --list` shows the names"),
    }
}
