//! Why a problem was not measured.

use falchion_reference::Verdict;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a suite was not read, or a problem was not measured.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A suite breaks a rule of its format. The text gives the line, the column and the cause.
    #[error("{0}")]
    InvalidSuite(String),
    /// A problem breaks a rule of the profiler, or is past one of its limits. The text says which.
    #[error("{0}")]
    InvalidProblem(String),
    /// A result is outside the reference's bound.
    #[error("{who} is wrong: {verdict}")]
    #[non_exhaustive]
    Wrong {
        /// The kernel's name.
        who: &'static str,
        /// How many elements are wrong, and the first.
        verdict: Box<Verdict>,
    },
    /// The launch of a layer of experts with this name gave a wrong result.
    #[error("{0} is wrong")]
    WrongRouting(&'static str),
    /// The kernel of this name wrote memory around D.
    #[error("{0} wrote outside D")]
    Overrun(&'static str),
    /// The emulator was asked for cuBLASLt.
    #[error("cuBLASLt needs a GPU")]
    NoGpu,
    /// A contest on the emulator, or an [untimed](crate::Options::timed) one, was asked for times.
    #[error("only a timed contest on a GPU has times")]
    Untimed,
    /// cuBLASLt is not installed.
    #[error(
        "cuBLASLt was not found: install NVIDIA's cuBLAS, and put a folder that has \
         libcublasLt.so.13 or libcublasLt.so.12 on LD_LIBRARY_PATH"
    )]
    NoCublas,
    /// cuBLASLt has no way to compute the problem. The text says what it lacks.
    #[error("cuBLASLt has no {0}")]
    CublasLacks(String),
    /// The driver or cuBLASLt failed.
    #[error("{0}")]
    Cuda(String),
    /// Falchion refused the problem, or its device failed.
    #[error(transparent)]
    Gemm(#[from] falchion::Error),
    /// A weight could not be packed.
    #[error(transparent)]
    Packing(#[from] falchion::packed::Error),
    /// The inputs could not be made, or the result could not be checked.
    #[error(transparent)]
    Reference(#[from] falchion_reference::Error),
}

impl From<falchion::runtime::Error> for Error {
    fn from(error: falchion::runtime::Error) -> Self {
        Self::Gemm(error.into())
    }
}
