//! Grids of coloured cells, side by side.
//!
//! There is no background. Cells are opaque and the text around them is a middle grey, so a picture
//! suits light and dark pages alike.

use falchion_layout::MatrixCoord;

const FILLS: [&str; 8] =
    ["#9ecbf5", "#f9c784", "#a8dfa0", "#f5a9b0", "#cdb4f0", "#f1e77e", "#8fdedb", "#d0d0d0"];
const INK: &str = "#1b1f24";
const GREY: &str = "#747c88";

/// The width allowed for a character.
const CHARACTER: u32 = 8;
const LINE: u32 = 22;
const BASELINE: u32 = 15;
/// The room on a grid's left, for the numbers of its rows.
const GUTTER: u32 = 28;

pub struct Cell {
    text: String,
    fill: &'static str,
}

impl Cell {
    pub fn new(text: impl ToString, colour: u64) -> Self {
        Self { text: text.to_string(), fill: FILLS[colour as usize] }
    }
}

/// A grid with a title, and numbered rows and columns.
pub struct Panel {
    title: String,
    rows: Vec<Vec<Cell>>,
}

impl Panel {
    pub fn new(
        title: impl Into<String>,
        extent: MatrixCoord,
        cell: impl Fn(MatrixCoord) -> Cell,
    ) -> Self {
        let row =
            |row| (0..extent.column).map(|column| cell(MatrixCoord::new(row, column))).collect();
        Self { title: title.into(), rows: (0..extent.row).map(row).collect() }
    }

    fn cell_width(&self) -> u32 {
        let longest = self.rows.iter().flatten().map(|cell| cell.text.chars().count()).max();
        (longest.unwrap() as u32 + 1) * CHARACTER + 4
    }

    fn width(&self) -> u32 {
        GUTTER + self.rows[0].len() as u32 * self.cell_width() + CHARACTER
    }

    /// The elements, with the columns' numbers on line `top` and the title above them.
    fn draw(&self, left: u32, top: u32) -> String {
        let (width, columns) = (self.cell_width(), self.rows[0].len() as u32);
        let edge = |column: u32| left + GUTTER + column * width;
        let mut svg = String::new();
        for (line, title) in (0..top).rev().zip(self.title.lines().rev()) {
            svg += &text(edge(0).midpoint(edge(columns)), line, GREY, title);
        }
        for column in 0..columns {
            svg += &text(edge(column) + width / 2, top, GREY, column);
        }
        for (row, cells) in (0..).zip(&self.rows) {
            let line = top + 1 + row;
            svg += &text(left + GUTTER / 2, line, GREY, row);
            for (column, cell) in (0..).zip(cells) {
                svg += &tile(edge(column), line, width, cell.fill);
                svg += &text(edge(column) + width / 2, line, INK, &cell.text);
            }
        }
        svg
    }
}

pub fn picture(panels: &[Panel]) -> String {
    let top = panels.iter().map(|panel| panel.title.lines().count()).max().unwrap() as u32;
    let rows = panels.iter().map(|panel| panel.rows.len()).max().unwrap() as u32;
    let (mut width, mut body) = (0, String::new());
    for panel in panels {
        body += &panel.draw(width, top);
        width += panel.width();
    }
    let height = (top + 1 + rows) * LINE;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' font-family='monospace' font-size='13' \
         text-anchor='middle'>\n{body}</svg>\n"
    )
}

/// A cell's colour, with a gap round it.
fn tile(left: u32, line: u32, width: u32, fill: &str) -> String {
    let (x, y, width, height) = (left + 1, line * LINE + 1, width - 2, LINE - 2);
    format!("<rect x='{x}' y='{y}' width='{width}' height='{height}' rx='2' fill='{fill}'/>")
}

fn text(centre: u32, line: u32, fill: &str, text: impl ToString) -> String {
    let (y, text) = (line * LINE + BASELINE, text.to_string().replace('<', "&lt;"));
    format!("<text x='{centre}' y='{y}' fill='{fill}'>{text}</text>\n")
}
