//! What is to be computed.

use std::fmt;

use falchion::gemm::{MAX_BATCHES, MAX_EXTENT};
use falchion::layout::Matrix;
use falchion::numbers::{ElementType, c64};
use falchion::{BatchStrides, Math};

use crate::error::{Error, Result};

/// The most that A, B and D may take together.
pub(crate) const MOST_BYTES: u128 = 64 << 30;

/// D = α·A·B + β·D, or an epilogue of it, on packed matrices.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// The types of A and B, where `tf32` means `f32` that may be rounded.
    pub inputs: [ElementType; 2],
    /// The type of D.
    pub output: ElementType,
    /// The arithmetic that every contestant is asked for.
    pub math: Math,
    /// The orders of A, B and D.
    pub orders: [Matrix; 3],
    /// m, n and k.
    pub size: [usize; 3],
    /// The number of products, which follow each other in memory.
    pub batches: usize,
    /// The factor of A·B.
    pub alpha: c64,
    /// The factor of what D holds before. [`Epilogue::Residual`] puts 1 in its place.
    pub beta: c64,
    /// What follows the product.
    pub epilogue: Epilogue,
}

/// What D is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Epilogue {
    /// A·B.
    None,
    /// gelu(A·B + bias), in the form with tanh, for which both sides use the GPU's approximation.
    BiasGelu,
    /// A·B + D.
    Residual,
    /// silu(gate)·up, where the columns of A·B are gate and up in turn.
    SwiGlu,
    /// A·B, scaled by a vector for the rows and one for the columns.
    RowColumnScale,
    /// A·B + bias.
    Bias,
    /// relu(A·B + bias).
    BiasRelu,
}

impl Epilogue {
    pub(crate) fn has_bias(self) -> bool {
        matches!(self, Self::Bias | Self::BiasRelu | Self::BiasGelu)
    }
}

pub(crate) const EPILOGUES: [(&str, Epilogue); 7] = [
    ("none", Epilogue::None),
    ("bias", Epilogue::Bias),
    ("bias_relu", Epilogue::BiasRelu),
    ("bias_gelu", Epilogue::BiasGelu),
    ("residual", Epilogue::Residual),
    ("swiglu", Epilogue::SwiGlu),
    ("row_col_scale", Epilogue::RowColumnScale),
];

/// The types that A and B may have: all of a byte or more that GEMMs take.
pub fn input_types() -> impl Iterator<Item = ElementType> {
    ElementType::ALL.iter().copied().filter(|it| it.default_output().is_some() && !it.is_packed())
}

impl Problem {
    /// One product A·B of this m, n and k, where A and D are row-major and B is column-major.
    ///
    /// D has the type of A and B, except `bf16` for 8-bit floats, `s32` for integers and `f32` for
    /// `tf32`.
    pub fn new(element: ElementType, size: [usize; 3]) -> Self {
        let output = match element.is_fp8() {
            true => ElementType::Bf16,
            false => element.default_output().unwrap_or(element),
        };
        let math = if element == ElementType::Tf32 { Math::Tf32 } else { Math::Standard };
        Self {
            inputs: [element; 2],
            output,
            math,
            orders: [Matrix::RowMajor, Matrix::ColumnMajor, Matrix::RowMajor],
            size,
            batches: 1,
            alpha: c64::ONE,
            beta: c64::ZERO,
            epilogue: Epilogue::None,
        }
    }

    /// The real multiplications and additions of all the products.
    pub fn operations(&self) -> f64 {
        let terms: f64 = self.size.iter().map(|&side| side as f64).product();
        terms * self.batches as f64 * if self.inputs[0].is_complex() { 8.0 } else { 2.0 }
    }

    /// Says which rule the problem breaks, if any. After this, no count of its bytes overflows.
    pub(crate) fn check(&self) -> Result<()> {
        let require = |holds: bool, rule: fmt::Arguments<'_>| match holds {
            true => Ok(()),
            false => Err(Error::InvalidProblem(rule.to_string())),
        };
        let types @ [a, b, d] = self.stored_types();
        require(
            !types.into_iter().any(ElementType::is_packed),
            format_args!("the profiler takes no {a} × {b} → {d}"),
        )?;
        require(
            self.size.iter().all(|side| (1..=MAX_EXTENT).contains(side)),
            format_args!("m, n and k must be from 1 to {MAX_EXTENT}"),
        )?;
        require(
            (1..=MAX_BATCHES).contains(&self.batches),
            format_args!("there must be from 1 to {MAX_BATCHES} batches"),
        )?;
        require(
            self.epilogue != Epilogue::SwiGlu || self.size[1].is_multiple_of(2),
            format_args!("swiglu needs an even n"),
        )?;
        require(
            self.epilogue == Epilogue::None || self.orders[2] == Matrix::RowMajor,
            format_args!("an epilogue needs a row-major D"),
        )?;
        let bytes: u128 = self.bytes().iter().sum();
        let [needs, most] = [bytes, MOST_BYTES].map(|bytes| bytes.div_ceil(1 << 30));
        require(
            bytes <= MOST_BYTES,
            format_args!("its matrices take {needs} GiB, and the limit is {most} GiB"),
        )
    }

    /// The types in which A, B and D lie in memory.
    pub(crate) fn stored_types(&self) -> [ElementType; 3] {
        [self.inputs[0], self.inputs[1], self.output].map(ElementType::unrounded)
    }

    /// The rows and columns of A, B and D.
    pub(crate) fn extents(&self) -> [[usize; 2]; 3] {
        let [m, n, k] = self.size;
        [[m, k], [k, n], [m, if self.epilogue == Epilogue::SwiGlu { n / 2 } else { n }]]
    }

    /// The lines of A, B and D in memory, and the elements of each line.
    pub(crate) fn lines(&self) -> [[usize; 2]; 3] {
        std::array::from_fn(|index| match (self.orders[index], self.extents()[index]) {
            (Matrix::RowMajor, [rows, columns]) => [rows, columns],
            (Matrix::ColumnMajor, [rows, columns]) => [columns, rows],
        })
    }

    /// The elements from one product to the next.
    pub(crate) fn strides(&self) -> BatchStrides {
        let [a, b, d] = self.extents().map(|[rows, columns]| rows * columns);
        BatchStrides { a, b, c: d, d }
    }

    /// What all batches of A, of B and of D take.
    pub(crate) fn bytes(&self) -> [u128; 3] {
        let (BatchStrides { a, b, d, .. }, types) = (self.strides(), self.stored_types());
        let bits = |index: usize| u128::from(types[index].bits()) * self.batches as u128;
        std::array::from_fn(|index| [a, b, d][index] as u128 * bits(index) / 8)
    }

    /// The factor of what D holds before, if that is read.
    pub(crate) fn addend_factor(&self) -> Option<c64> {
        let beta = if self.epilogue == Epilogue::Residual { c64::ONE } else { self.beta };
        (beta != c64::ZERO).then_some(beta)
    }
}

/// Such as `bf16-TN-16x4096x4096-swiglu`: A's type, the orders of A and B in BLAS letters, and m×n×k.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { inputs: [element, _], size: [m, n, k], batches, .. } = self;
        let [a, b, _] = self.orders.map(|order| if order == Matrix::RowMajor { 'T' } else { 'N' });
        write!(f, "{element}-{a}{b}-{m}x{n}x{k}")?;
        for (name, _) in EPILOGUES[1..].iter().filter(|it| it.1 == self.epilogue) {
            write!(f, "-{name}")?;
        }
        if *batches > 1 { write!(f, "-batch{batches}") } else { Ok(()) }
    }
}
