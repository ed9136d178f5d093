//! Layouts given in CuTe's notation.

use anyhow::{Result, ensure};
use falchion_layout::{Layout, SwizzledLayout};

use super::Arguments;
use super::grid::Grid;
use crate::numbers::Numbers;

/// The axes are the top-level parts, or the index if the extent is one number.
pub fn grid(text: &str, arguments: &Arguments) -> Result<Grid> {
    let swizzled: SwizzledLayout = text.parse()?;
    ensure!(
        arguments.params.is_none() && arguments.stride.is_none(),
        "a layout in CuTe's notation takes neither --params nor --stride"
    );
    let layout = swizzled.layout();
    let mut parts: Vec<Layout> = (0..layout.rank()).map(|i| layout.mode(i)).collect();

    let extent: Vec<u64> = match &arguments.extent {
        Some(extent) => extent.0.iter().map(|&side| side.into()).collect(),
        None => parts.iter().map(Layout::size).collect(),
    };
    if extent.len() == 1 {
        parts = vec![*layout];
    }
    ensure!(
        extent.len() == parts.len(),
        "the extent must be one number, or one for each of the layout's {} top-level parts: found {}",
        parts.len(),
        extent.len()
    );
    for (part, &side) in parts.iter().zip(&extent) {
        let size = part.size();
        ensure!(side <= size, "the extent {side} must not pass {size}, the size of {part}");
    }
    arguments.check_extent(extent.iter().copied())?;

    let unswizzled = parts.iter().zip(&extent).fold(vec![0], |starts, (part, &side)| {
        starts.iter().flat_map(|start| (0..side).map(move |i| start + part.at(i))).collect()
    });
    Ok(Grid {
        title: format!("{swizzled}, extent {}", Numbers(extent.clone())),
        axes: match parts.len() {
            1 => vec!["index".to_owned()],
            rank => (0..rank).map(|i| format!("mode {i}")).collect(),
        },
        extent: extent.iter().map(|&side| side as usize).collect(),
        capacity: swizzled.capacity(),
        offsets: unswizzled.into_iter().map(|value| swizzled.swizzle().apply(value)).collect(),
        element_bits: None,
        first_axis_across: false,
    })
}
