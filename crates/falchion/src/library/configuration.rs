//! The sizes and strides that are set up once, and the pointers and scalars of each run.

use std::ffi::c_void;

use falchion_core::GemmCoord;
use falchion_gemm::Scalar;

use super::GemmKind;

/// One GEMM. Leading dimensions count elements, even those of less than a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GemmConfiguration {
    /// m, n and k.
    pub problem_size: GemmCoord,
    /// The leading dimension of A, in the operation's layout.
    pub lda: usize,
    /// The leading dimension of B, in the operation's layout.
    pub ldb: usize,
    /// The distance between the rows of C.
    pub ldc: usize,
    /// The distance between the rows of D.
    pub ldd: usize,
    /// The slices to cut K into. With 1 it is not cut.
    pub split_k_slices: u32,
}

/// GEMMs of one size, whose matrices lie at equal distances. All strides count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GemmBatchedConfiguration {
    /// m, n and k.
    pub problem_size: GemmCoord,
    /// The leading dimension of A, in the operation's layout.
    pub lda: usize,
    /// The leading dimension of B, in the operation's layout.
    pub ldb: usize,
    /// The distance between the rows of C.
    pub ldc: usize,
    /// The distance between the rows of D.
    pub ldd: usize,
    /// From one A to the next. With 0, all share one.
    pub batch_stride_a: usize,
    /// From one B to the next. With 0, all share one.
    pub batch_stride_b: usize,
    /// From one C to the next. With 0, all share one.
    pub batch_stride_c: usize,
    /// From one D to the next. They must not overlap.
    pub batch_stride_d: usize,
    /// The number of GEMMs.
    pub batch_count: usize,
}

/// GEMMs of one size, whose matrices are found through arrays of pointers in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GemmArrayConfiguration {
    /// m, n and k.
    pub problem_size: GemmCoord,
    /// The leading dimension of every A, in the operation's layout.
    pub lda: usize,
    /// The leading dimension of every B, in the operation's layout.
    pub ldb: usize,
    /// The distance between the rows of every C.
    pub ldc: usize,
    /// The distance between the rows of every D.
    pub ldd: usize,
    /// The number of GEMMs, and of pointers in each array.
    pub batch_count: usize,
}

/// The configuration of any kind of operation. Each of the three converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Configuration {
    /// For [`GemmKind::Plain`].
    Plain(GemmConfiguration),
    /// For [`GemmKind::Batched`].
    Batched(GemmBatchedConfiguration),
    /// For [`GemmKind::Array`].
    Array(GemmArrayConfiguration),
}

impl Configuration {
    /// The kind of operation that takes it.
    pub fn kind(&self) -> GemmKind {
        match self {
            Self::Plain(_) => GemmKind::Plain,
            Self::Batched(_) => GemmKind::Batched,
            Self::Array(_) => GemmKind::Array,
        }
    }
}

impl From<GemmConfiguration> for Configuration {
    fn from(configuration: GemmConfiguration) -> Self {
        Self::Plain(configuration)
    }
}

impl From<GemmBatchedConfiguration> for Configuration {
    fn from(configuration: GemmBatchedConfiguration) -> Self {
        Self::Batched(configuration)
    }
}

impl From<GemmArrayConfiguration> for Configuration {
    fn from(configuration: GemmArrayConfiguration) -> Self {
        Self::Array(configuration)
    }
}

/// The pointers and scalars of one run of D = α·A·B + β·C.
///
/// For [`GemmKind::Array`], each pointer is that of an array of pointers in device memory.
#[derive(Clone, Copy, Debug)]
pub struct GemmArguments<'a> {
    /// The first element of A.
    pub a: *const c_void,
    /// The first element of B.
    pub b: *const c_void,
    /// The first element of C. If it is null, C is what D holds before.
    pub c: *const c_void,
    /// The first element of D.
    pub d: *mut c_void,
    /// A number on the host, or a slice or pointer that the kernel reads when it runs.
    pub alpha: Scalar<'a>,
    /// As `alpha`. With 0, C is not read.
    pub beta: Scalar<'a>,
}
