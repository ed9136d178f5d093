//! Why a GEMM was refused.

use std::fmt;

use falchion_core::ElementType;

use super::{Description, MAX_BATCHES, MAX_EXTENT, MAX_TILES, Math};

/// A part of D = α·A·B + β·C, or the memory that helps to compute it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs)]
pub enum Operand {
    A,
    B,
    C,
    D,
    Alpha,
    Beta,
    Workspace,
    Bias,
    RowScales,
    ColumnScales,
    AScales,
    BScales,
    DScales,
    /// A fusion's vector or matrix, counted from 1 in the order that `build` names them.
    Fused(u32),
    /// A vector or matrix of a kernel's [`Arguments`](crate::Arguments) or of a layer of experts, by its name.
    Argument(&'static str),
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alpha => f.write_str("α"),
            Self::Beta => f.write_str("β"),
            Self::Workspace => f.write_str("the workspace"),
            Self::Bias => f.write_str("the bias"),
            Self::RowScales => f.write_str("the vector of row scales"),
            Self::ColumnScales => f.write_str("the vector of column scales"),
            Self::AScales => f.write_str("the matrix of A's block scales"),
            Self::BScales => f.write_str("the matrix of B's block scales"),
            Self::DScales => f.write_str("the matrix of D's block scales"),
            Self::Fused(number) => write!(f, "the fusion's operand {number}"),
            Self::Argument(name) => f.write_str(name),
            matrix => fmt::Debug::fmt(matrix, f),
        }
    }
}

/// Why a GEMM did not run.
#[doc(alias = "Status")]
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operand's extent does not fit the others'.
    #[error("{operand} is {}×{}, but the product needs {}×{}", has[0], has[1], needs[0], needs[1])]
    #[non_exhaustive]
    Shape {
        /// The first operand that disagrees with those before it.
        operand: Operand,
        /// The operand's rows and columns.
        has: [usize; 2],
        /// The rows and columns that would fit.
        needs: [usize; 2],
    },
    /// An operand is not as it was planned or configured.
    #[error("the {property} of {operand} is {has}, but must be {needs}")]
    #[non_exhaustive]
    Mismatch {
        /// What is at fault.
        operand: Operand,
        /// What differs, such as `row stride`.
        property: &'static str,
        /// The value that was given.
        has: usize,
        /// The value that was planned.
        needs: usize,
    },
    /// A has the first number of rows, and the plan that it was given to ends at the second.
    #[error("A has {0} rows, but the plan is for at most {1}")]
    TooManyRows(usize, usize),
    /// An extent is above [`MAX_EXTENT`].
    #[error("{0}×{1}×{2} is too large: the limit is {MAX_EXTENT} for each of m, n and k")]
    TooLarge(usize, usize, usize),
    /// D has these rows, columns and batches or groups, which make 2³¹ tiles or more.
    #[error("D is too large: {2} of {0}×{1} pass the limit of {MAX_TILES} tiles in all")]
    TooManyTiles(u32, u32, u32),
    /// There are more than [`MAX_BATCHES`] batches or groups.
    #[error("{0} batches are too many: the limit is {MAX_BATCHES}")]
    TooManyBatches(usize),
    /// Something does not start at a multiple of the bytes that it must.
    #[error("the address of {operand} is not a multiple of {bytes} bytes")]
    #[non_exhaustive]
    Misaligned {
        /// What is at fault.
        operand: Operand,
        /// The alignment that it needs.
        bytes: usize,
    },
    /// An operand's last batch ends past its memory, or the workspace is too small.
    #[error("{operand} needs {needs} bytes, but has {has}")]
    #[non_exhaustive]
    TooShort {
        /// What is at fault.
        operand: Operand,
        /// The bytes from its start to the end of its memory.
        has: usize,
        /// The bytes that would do.
        needs: u128,
    },
    /// Two batches of D, or two lines of a matrix, may overlap.
    #[error(
        "the batches or lines of {0} overlap: its batch stride or leading dimension is too small"
    )]
    Overlap(Operand),
    /// C, the bias, or an α or β in device memory has another type than this D needs.
    #[error("{operand} is {has}, but must be {needs} for this D")]
    #[non_exhaustive]
    WrongType {
        /// The operand at fault.
        operand: Operand,
        /// The operand's type.
        has: ElementType,
        /// The type that would do.
        needs: ElementType,
    },
    /// The options contradict each other, or one is out of range. The text says how.
    #[error("{0}")]
    InvalidOption(&'static str),
    /// A convolution's shapes, strides, padding or groups do not fit each other. The text names the axis and the numbers.
    #[error("{0}")]
    Geometry(String),
    /// α or β has an imaginary part, but D is of this real type.
    #[error("α and β must be real, since D is {0}")]
    ComplexScalar(ElementType),
    /// α or β would become an infinity or a zero in the `f32` that D is computed in.
    #[error("{operand} is {value:e}, outside the range of f32, in which a D of {output} is scaled")]
    #[non_exhaustive]
    ScalarOutOfRange {
        /// The scalar at fault.
        operand: Operand,
        /// Its value, or the part of it that is at fault.
        value: f64,
        /// The type of D.
        output: ElementType,
    },
    /// One kernel was asked for, and it is made for other problems.
    #[error("{} {}", kernel.name, reason.map_or_else(|| what_it_takes(kernel), str::to_owned))]
    #[non_exhaustive]
    Unsuited {
        /// The kernel.
        kernel: &'static Description,
        /// What the kernel cannot do, or `None` if the types are at fault.
        reason: Option<&'static str>,
    },
    /// No kernel suits the problem or the device. The text says what was sought.
    #[error("there is no kernel {0}")]
    Unsupported(String),
    /// The device refused or failed.
    #[error(transparent)]
    Runtime(#[from] falchion_runtime::Error),
}

impl Error {
    #[doc(hidden)]
    pub fn mismatch(operand: Operand, property: &'static str, has: usize, needs: usize) -> Self {
        Self::Mismatch { operand, property, has, needs }
    }

    #[doc(hidden)]
    pub fn shape(operand: Operand, has: [usize; 2], needs: [usize; 2]) -> Self {
        Self::Shape { operand, has, needs }
    }

    #[doc(hidden)]
    pub fn wrong_type(operand: Operand, has: ElementType, needs: ElementType) -> Self {
        Self::WrongType { operand, has, needs }
    }

    #[doc(hidden)]
    pub fn unsuited(kernel: &'static Description, reason: Option<&'static str>) -> Self {
        Self::Unsuited { kernel, reason }
    }

    #[doc(hidden)]
    pub fn misaligned(operand: Operand, bytes: usize) -> Self {
        Self::Misaligned { operand, bytes }
    }

    #[doc(hidden)]
    pub fn too_short(operand: Operand, has: usize, needs: usize) -> Self {
        Self::TooShort { operand, has, needs: needs as u128 }
    }
}

fn what_it_takes(kernel: &Description) -> String {
    let Description { inputs: [a, b], output, math, .. } = kernel;
    let mut text = format!("takes only {a} × {b} → {output}");
    if *math != Math::Standard {
        text += &format!(" with {math:?}");
    }
    if a != b {
        text += ", or the reverse if D is column-major";
    }
    text
}

/// The text, since this is what `unwrap` and a test that returns the error print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
