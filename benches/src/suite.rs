//! The problems of `suite.csv`.

use std::fmt;

use falchion::layout::Matrix;
use falchion::numbers::ElementType;

/// One problem: a packed, row-major D of the input type.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The group whose mean it counts towards.
    pub group: &'static str,
    /// The type of A, B and D.
    pub element: ElementType,
    /// The orders of A and B in BLAS letters.
    pub layout: &'static str,
    /// m, n and k.
    pub size: [usize; 3],
}

/// The groups that the catalogue can run whole: one aligned 16-bit product with no fused operation.
const GROUPS: [&str; 3] = ["large", "medium", "decode"];

/// The rows of those groups.
pub fn rows() -> Vec<Row> {
    let lines =
        include_str!("../suite.csv").lines().map(|line| line.split(',').collect::<Vec<_>>());
    let row = |fields: Vec<&'static str>| Row {
        group: fields[0],
        element: fields[1].parse().expect("the suite names a type"),
        layout: fields[2],
        size: [3, 4, 5].map(|field| fields[field].parse().expect("the suite gives a number")),
    };
    lines.filter(|fields| GROUPS.contains(&fields[0])).map(row).collect()
}

impl Row {
    /// The orders of A and B.
    pub fn orders(&self) -> [Matrix; 2] {
        let order = |letter| if letter == b'T' { Matrix::RowMajor } else { Matrix::ColumnMajor };
        [0, 1].map(|operand| order(self.layout.as_bytes()[operand]))
    }

    /// The multiplications and additions.
    pub fn operations(&self) -> f64 {
        2.0 * self.size.iter().product::<usize>() as f64
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, element, layout, size: [m, n, k] } = self;
        write!(f, "{group}/{element}-{layout}-{m}x{n}x{k}")
    }
}
