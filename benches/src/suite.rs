//! The problems of `suite.csv`.

use std::fmt;

use falchion::layout::Matrix;
use falchion::numbers::ElementType;
use falchion::{Arch, BatchStrides, Math};

/// One problem: packed matrices, with D row-major.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The group whose mean it counts towards.
    pub group: &'static str,
    /// The type of A and B, where `tf32` means `f32` that may be rounded.
    pub element: ElementType,
    /// The orders of A and B in BLAS letters.
    pub layout: &'static str,
    /// m, n and k.
    pub size: [usize; 3],
    /// The number of products, which follow each other in memory.
    pub batches: usize,
    /// What follows the product.
    pub epilogue: Epilogue,
    /// The newest generation of kernel that Falchion may use.
    pub newest: Arch,
}

/// What D is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Epilogue {
    /// A·B.
    None,
    /// gelu(A·B + bias), in the form with tanh.
    BiasGelu,
    /// A·B + D.
    Residual,
    /// silu(gate)·up, where the columns of A·B are gate and up in turn.
    SwiGlu,
    /// A·B, scaled by a vector for the rows and one for the columns.
    RowColumnScale,
}

const EPILOGUES: [(&str, Epilogue); 5] = [
    ("none", Epilogue::None),
    ("bias_gelu", Epilogue::BiasGelu),
    ("residual", Epilogue::Residual),
    ("swiglu", Epilogue::SwiGlu),
    ("row_col_scale", Epilogue::RowColumnScale),
];

/// The suite's rows, and then one for each older generation of kernel.
pub fn rows() -> Vec<Row> {
    let lines =
        include_str!("../suite.csv").lines().map(|line| line.split(',').collect::<Vec<_>>());
    let row = |fields: Vec<&'static str>| Row {
        group: fields[0],
        element: fields[1].parse().expect("the suite names a type"),
        layout: fields[2],
        size: [3, 4, 5].map(|field| fields[field].parse().expect("the suite gives a number")),
        batches: fields[6].parse().expect("the suite gives a number"),
        epilogue: EPILOGUES.iter().find(|it| it.0 == fields[7]).expect("a known epilogue").1,
        newest: Arch::Sm90a,
    };
    let older = [("sm_80", Arch::Sm80), ("sm_75", Arch::Sm75)].map(|(group, newest)| Row {
        group,
        element: ElementType::F16,
        layout: "TN",
        size: [4096; 3],
        batches: 1,
        epilogue: Epilogue::None,
        newest,
    });
    lines.skip(1).map(row).chain(older).collect()
}

impl Row {
    /// The orders of A and B.
    pub fn orders(&self) -> [Matrix; 2] {
        let order = |letter| if letter == b'T' { Matrix::RowMajor } else { Matrix::ColumnMajor };
        [0, 1].map(|operand| order(self.layout.as_bytes()[operand]))
    }

    /// The columns of D.
    pub fn columns(&self) -> usize {
        if self.epilogue == Epilogue::SwiGlu { self.size[1] / 2 } else { self.size[1] }
    }

    /// From one product to the next.
    pub fn strides(&self) -> BatchStrides {
        let [m, n, k] = self.size;
        BatchStrides { a: m * k, b: k * n, c: m * self.columns(), d: m * self.columns() }
    }

    /// The arithmetic that both sides are asked for.
    pub fn math(&self) -> Math {
        if self.element == ElementType::Tf32 { Math::Tf32 } else { Math::Standard }
    }

    /// The real multiplications and additions.
    pub fn operations(&self) -> f64 {
        let is_complex = matches!(self.element, ElementType::C32 | ElementType::C64);
        let per_term = if is_complex { 8.0 } else { 2.0 };
        per_term * self.batches as f64 * self.size.iter().product::<usize>() as f64
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, element, layout, size: [m, n, k], batches, .. } = self;
        write!(f, "{group}/{element}-{layout}-{m}x{n}x{k}")?;
        for (name, _) in EPILOGUES[1..].iter().filter(|it| it.1 == self.epilogue) {
            write!(f, "-{name}")?;
        }
        if *batches > 1 { write!(f, "-batch{batches}") } else { Ok(()) }
    }
}
