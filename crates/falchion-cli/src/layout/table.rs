//! A layout as text.

use std::io::{self, Write};

use super::grid::Grid;

pub fn draw(grid: &Grid, out: &mut impl Write) -> io::Result<()> {
    let (label, cell) = (grid.label_width(), grid.cell_width());
    writeln!(out, "{}\n{}\n", grid.heading(), grid.orientation())?;

    write!(out, "{:label$} |", "")?;
    (0..grid.columns()).try_for_each(|column| write!(out, " {column:cell$}"))?;
    writeln!(out, "\n{}-+{}", "-".repeat(label), "-".repeat((cell + 1) * grid.columns()))?;

    for row in 0..grid.rows() {
        write!(out, "{:>label$} |", grid.row_label(row))?;
        for column in 0..grid.columns() {
            write!(out, " {:cell$}", grid.offset(row, column))?;
        }
        writeln!(out)?;
    }
    Ok(())
}
