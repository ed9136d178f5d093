//! GEMM kernels as mainloop, epilogue and scheduler, and the planning of their launches.
//!
//! [`gemm_config!`] says how a product is cut up, and [`gemm_kernel!`] makes a kernel of that and an
//! output operation:
//!
//! ```
//! use falchion_core::bf16;
//! use falchion_epilogue::LinearCombination;
//! use falchion_gemm::{Problem, gemm_config, gemm_kernel};
//! use falchion_layout::{ColumnMajor, RowMajor};
//! use falchion_runtime::{Device, DeviceMatrix};
//! use falchion_warp::Wgmma;
//!
//! gemm_config! {
//!     struct Small;
//!     mma: Wgmma<bf16, 64>, layouts: (RowMajor, ColumnMajor),
//!     tile: (64, 64, 64), stages: 6, cluster: (1, 1)
//! }
//! gemm_kernel!(SMALL, Small, LinearCombination<f32>);
//!
//! # fn main() -> Result<(), falchion_gemm::Error> {
//! let stream = Device::emulator().new_stream()?;
//! let x = DeviceMatrix::from_slice(&stream, 2, 2, &[1.0, 2.0, 3.0, 4.0].map(bf16::from_f32))?;
//! let mut y = DeviceMatrix::<f32>::zeros(&stream, 2, 2)?;
//! SMALL.run(Problem::new(x.view(), x.view().t(), y.view_mut()), &stream)?;
//! assert_eq!(y.to_vec(&stream)?, [5.0, 11.0, 11.0, 25.0]);
//! # Ok(()) }
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod algorithm;
mod arguments;
mod clustered;
mod compact;
mod declare;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
pub mod interleaved;
mod matrices;
mod matrix_vector;
mod reductions;
mod rules;
mod shapes;
mod split_k;
mod synchronous;
#[doc(hidden)]
pub mod table;
mod tiny;
mod warp_specialized;

pub use algorithm::Plain;
pub use arguments::{Arguments, Extents};
pub use falchion_threadblock::GemmConfig;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    Alignment, BatchStrides, Bind, BoundOperand, Composed, Description, Error, Features,
    GemmKernel, GroupSizes, Kind, MAX_BATCHES, MAX_EXTENT, Math, Operand, OutputKind, Plan,
    Problem, RawMatrix, Scalar, Side, Split,
};
pub use shapes::GroupShape;
pub use {
    falchion_arch as arch, falchion_core as numbers, falchion_epilogue as epilogue,
    falchion_layout as layout, falchion_packed as packed, falchion_reduction as reduction,
    falchion_thread as thread, falchion_threadblock as threadblock, falchion_warp as warp,
};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    falchion_repack::{Quantize, RawQuantize, Structure},
    falchion_routing as routing, falchion_runtime as runtime,
};

/// What `falchion` and `falchion-conv` need to choose kernels and make plans.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
pub mod internal {
    pub use crate::host::{
        BindMap, BoundSides, Part, RawProblem, Signature, Standing, VECTOR_BYTES,
        checked_workspace, cost,
    };
}

/// What the macros' expansions refer to.
#[doc(hidden)]
pub mod expansion {
    pub use falchion_arch::kernel;
    pub use falchion_core::{GemmCoord, MatrixCoord};
    pub use falchion_epilogue::OutputOp;
    pub use falchion_threadblock::load::Tma;
    pub use falchion_threadblock::scheduler::AllTiles;
    pub use falchion_threadblock::tile_iterator::{OperandA, OperandB};
    pub use falchion_threadblock::{Collective, TileA, TileB};
    pub use falchion_warp::Repeated;

    pub use crate::algorithm::{Algorithm, AlgorithmOf, Configured, FusionOf, StepFor, SumOf};
    pub use crate::clustered::{Clustered, resources as clustered_resources};
    pub use crate::compact::Compact;
    #[cfg(not(target_arch = "nvptx64"))]
    pub use crate::host::{Prepare, describe};
    pub use crate::matrix_vector::MatrixVector;
    pub use crate::rules::{repeats, validate, validate_compact};
    pub use crate::synchronous::{Synchronous, resources};
    pub use crate::tiny::Tiny;
    pub use crate::warp_specialized::WarpSpecialized;

    pub mod interleaved {
        pub use falchion_epilogue::Interleaved;
        pub use falchion_layout::{ColumnMajorInterleaved, RowMajorInterleaved};
        pub use falchion_warp::TiledMma;

        pub use crate::interleaved::block::InterleavedGemm;
    }
}
