//! Why a GEMM was refused.

use std::fmt;

use falchion_core::ElementType;

use super::{Description, Kind, MAX_EXTENT, Math};

/// One of the matrices of D = α·A·B + β·C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs)]
pub enum Operand {
    A,
    B,
    C,
    D,
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Why a GEMM did not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operand's extent does not fit the others'.
    #[error("{operand} is {}×{}, but the product needs {}×{}", has[0], has[1], needs[0], needs[1])]
    #[non_exhaustive]
    Shape {
        /// The first operand that disagrees with those before it.
        operand: Operand,
        /// Its rows and columns.
        has: [usize; 2],
        /// The rows and columns that would fit.
        needs: [usize; 2],
    },
    /// An extent is above [`MAX_EXTENT`], or D has more than 2³¹ tiles.
    #[error("{0}×{1}×{2} is too large: the limit is {MAX_EXTENT} for each of m, n and k")]
    TooLarge(usize, usize, usize),
    /// C or D does not start at a multiple of its elements' size.
    #[error("the address of {operand} is not a multiple of its elements' {bytes} bytes")]
    #[non_exhaustive]
    Misaligned {
        /// The operand at fault.
        operand: Operand,
        /// The size of an element.
        bytes: usize,
    },
    /// C and D have different types.
    #[error("C is {has}, but must be {needs} like D")]
    #[non_exhaustive]
    SourceType {
        /// That of C.
        has: ElementType,
        /// That of D.
        needs: ElementType,
    },
    /// α or β has an imaginary part, but D is of this real type.
    #[error("α and β must be real, since D is {0}")]
    ComplexScalar(ElementType),
    /// One kernel was asked for, and it is made for other problems.
    #[error("{} {}", .0.name, what_it_takes(.0))]
    Unsuited(&'static Description),
    /// No kernel suits the problem or the device. The text says what was sought.
    #[error("there is no kernel {0}")]
    Unsupported(String),
    /// The device refused or failed.
    #[error(transparent)]
    Runtime(#[from] falchion_runtime::Error),
}

fn what_it_takes(kernel: &Description) -> String {
    let Description { inputs: [a, b], output, math, kind, .. } = kernel;
    let mut text = format!("takes only {a} × {b} → {output}");
    if *math != Math::Standard {
        text += &format!(" with {math:?}");
    }
    if a != b {
        text += ", or the reverse if D is column-major";
    }
    if *kind == Kind::MatrixVector {
        text += ", where m or n is 1";
    }
    text
}
