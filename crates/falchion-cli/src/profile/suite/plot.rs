//! A suite's ratios as a chart: a bar from 1 for each row, on a logarithmic axis.

use std::io::{self, Write};

use super::outcome::Outcome;
use super::summary::{self, Mean};
use crate::xml::escape;

const ROW_HEIGHT: usize = 16;
const BASELINE: usize = 12;
const MARGIN: usize = 12;
/// Where the ratios are written, after the rows' names, and where the axis starts and ends.
const RATIO_RIGHT: usize = 390;
const AXIS: [f64; 2] = [410.0, 860.0];
const WIDTH: usize = 890;
/// The axis has at most about this many steps.
const STEPS: f64 = 12.0;

const FASTER: &str = "#2a6fbb";
const SLOWER: &str = "#d9731a";

/// A row of the chart.
struct Bar {
    name: String,
    ratio: Option<f64>,
    is_mean: bool,
}

pub fn draw(outcomes: &[Outcome], device: &str, out: &mut dyn Write) -> io::Result<()> {
    let (bars, caveats) = (bars(outcomes), summary::caveats(outcomes));
    // Above the bars are the heading, the device, the caveats and the axis's numbers.
    let header_rows = 3 + caveats.len();
    let top = |row: usize| MARGIN + row * ROW_HEIGHT;
    let (bottom, height) = (top(header_rows + bars.len()), top(header_rows + bars.len()) + MARGIN);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="11">"#
    )?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let heading = "cuBLASLt's time over Falchion's: above 1, Falchion is faster";
    let texts = [heading, device].into_iter().chain(caveats.iter().map(String::as_str));
    for (row, text) in texts.enumerate() {
        writeln!(out, r#"<text x="{MARGIN}" y="{}">{}</text>"#, top(row) + BASELINE, escape(text))?;
    }

    // The axis runs over whole half-octaves, and at least one on each side of 1.
    let half_octaves = bars.iter().filter_map(|bar| bar.ratio).map(|ratio| 2.0 * ratio.log2());
    let first = half_octaves.clone().fold(-1.0, f64::min).floor();
    let last = half_octaves.fold(1.0, f64::max).ceil();
    let x =
        |ratio: f64| AXIS[0] + (2.0 * ratio.log2() - first) / (last - first) * (AXIS[1] - AXIS[0]);
    let step = ((last - first) / STEPS).ceil() as i32;
    for tick in (first as i32..=last as i32).filter(|tick| tick % step == 0) {
        let ratio = (f64::from(tick) / 2.0).exp2();
        let (x, y, colour) = (x(ratio), top(header_rows), if tick == 0 { "#444" } else { "#ddd" });
        writeln!(out, r#"<path d="M{x:.1} {y}V{bottom}" stroke="{colour}"/>"#)?;
        writeln!(out, r#"<text x="{x:.1}" y="{}" text-anchor="middle">{ratio:.2}</text>"#, y - 4)?;
    }

    for (row, Bar { name, ratio, is_mean }) in (header_rows..).zip(&bars) {
        let (y, weight) = (top(row) + BASELINE, if *is_mean { "bold" } else { "normal" });
        let number = ratio.map_or("none".to_owned(), |ratio| format!("{ratio:.3}"));
        write!(
            out,
            r#"<g font-weight="{weight}"><text x="{MARGIN}" y="{y}">{}</text>"#,
            escape(name)
        )?;
        write!(out, r#"<text x="{RATIO_RIGHT}" y="{y}" text-anchor="end">{number}</text>"#)?;
        if let Some(ratio) = *ratio {
            let (left, width) = (x(ratio.min(1.0)), (x(ratio) - x(1.0)).abs());
            let colour = if ratio >= 1.0 { FASTER } else { SLOWER };
            let (y, height) = (top(row) + 3, ROW_HEIGHT - 6);
            write!(
                out,
                r#"<rect x="{left:.1}" y="{y}" width="{width:.1}" height="{height}" fill="{colour}"/>"#
            )?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

/// Each group's mean above its rows, and the overall means last.
fn bars(outcomes: &[Outcome]) -> Vec<Bar> {
    let of_mean = |Mean { name, value, .. }: &Mean| Bar {
        name: format!("{name}: geometric mean"),
        ratio: *value,
        is_mean: true,
    };
    let of_row = |it: &Outcome| Bar {
        name: it.row.problem.to_string() + it.mark(),
        ratio: it.ratio(),
        is_mean: false,
    };
    let mut bars = Vec::new();
    for mean in summary::group_means(outcomes) {
        bars.push(of_mean(&mean));
        bars.extend(outcomes.iter().filter(|it| it.row.group == mean.name).map(of_row));
    }
    bars.extend(summary::overall_means(outcomes).iter().map(of_mean));
    bars
}
