//! A layout as a picture, each cell coloured by the shared-memory bank of its first byte.

use std::io::{self, Write};

use falchion_layout::{BANKS, bank};

use super::grid::Grid;
use crate::xml::escape;

const FONT_SIZE: usize = 11;
/// The width allowed for a character of the monospace font.
const CHARACTER: usize = 7;
const ROW_HEIGHT: usize = 20;
const BASELINE: usize = 14;
const MARGIN: usize = 12;
const LEGEND_CELL: usize = 22;
/// Rows above the cells: the heading, the caption, the legend, a gap and the column numbers.
const HEADER_ROWS: usize = 5;

/// A hue for each 16-byte slot, from light to dark across its four banks.
const SLOT_HUES: [[u8; 3]; 8] = [
    [235, 100, 100],
    [245, 160, 60],
    [230, 215, 50],
    [100, 190, 90],
    [60, 200, 200],
    [95, 145, 240],
    [175, 120, 230],
    [155, 155, 155],
];

pub fn draw(grid: &Grid, element_bits: u32, out: &mut dyn Write) -> io::Result<()> {
    let heading = grid.heading();
    let caption =
        format!("{}; colour: the bank, with {element_bits}-bit elements", grid.orientation());
    let cell_width = (grid.cell_width() + 1) * CHARACTER;
    let label_width = (grid.label_width() + 1) * CHARACTER;
    let left = |column: usize| MARGIN + label_width + column * cell_width;
    let top = |line: usize| MARGIN + line * ROW_HEIGHT;

    let text_width = heading.len().max(caption.len()) * CHARACTER;
    let header_right = MARGIN + text_width.max(BANKS as usize * LEGEND_CELL);
    let width = left(grid.columns()).max(header_right) + MARGIN;
    let height = top(HEADER_ROWS + grid.rows()) + MARGIN;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="monospace" font-size="{FONT_SIZE}">"#
    )?;
    writeln!(out, r#"<rect width="{width}" height="{height}" fill="white"/>"#)?;
    for (line, text) in [heading, caption].iter().enumerate() {
        writeln!(
            out,
            r#"<text x="{MARGIN}" y="{}">{}</text>"#,
            top(line) + BASELINE,
            escape(text)
        )?;
    }

    writeln!(out, r#"<g text-anchor="middle">"#)?;
    for bank in 0..BANKS {
        let x = MARGIN + bank as usize * LEGEND_CELL;
        Cell { x, y: top(2), width: LEGEND_CELL }.draw(bank, Some(bank), out)?;
    }
    for column in 0..grid.columns() {
        Cell { x: left(column), y: top(HEADER_ROWS - 1), width: cell_width }
            .draw(column, None, out)?;
    }
    for row in 0..grid.rows() {
        let y = top(HEADER_ROWS + row);
        Cell { x: MARGIN, y, width: label_width }.draw(grid.row_label(row), None, out)?;
        for column in 0..grid.columns() {
            let offset = grid.offset(row, column);
            // Wrapping drops only whole lines of banks.
            let bank = bank(offset.wrapping_mul(element_bits.into()) / 8);
            Cell { x: left(column), y, width: cell_width }.draw(offset, Some(bank), out)?;
        }
    }
    writeln!(out, "</g>\n</svg>")
}

struct Cell {
    x: usize,
    y: usize,
    width: usize,
}

impl Cell {
    /// Draws `number`, on the colour of `bank` if there is one.
    fn draw(
        &self,
        number: impl std::fmt::Display,
        bank: Option<u32>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Self { x, y, width } = self;
        if let Some(bank) = bank {
            let fill = colour(bank);
            write!(
                out,
                r#"<rect x="{x}" y="{y}" width="{width}" height="{ROW_HEIGHT}" fill="{fill}" stroke="white"/>"#
            )?;
        }
        writeln!(out, r#"<text x="{}" y="{}">{number}</text>"#, x + width / 2, y + BASELINE)
    }
}

fn colour(bank: u32) -> String {
    let fifths_of_hue = 2 + bank % 4;
    let [red, green, blue] = SLOT_HUES[bank as usize / 4]
        .map(|channel| 255 - (255 - u32::from(channel)) * fifths_of_hue / 5);
    format!("#{red:02x}{green:02x}{blue:02x}")
}
