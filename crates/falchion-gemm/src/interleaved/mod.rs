//! GEMMs of 8-bit and 4-bit integers whose D is the next one's A as it lies, and whose epilogue needs
//! no shared memory.
//!
//! ```
//! use falchion_arch::mma::S8M8N8K16;
//! use falchion_gemm::interleaved::{InterleavedMatrix, InterleavedProblem, reorder_b};
//! use falchion_threadblock::mainloop::DoubleBuffered;
//! use falchion_warp::TensorOp;
//!
//! falchion_gemm::interleaved_kernel! {
//!     SMALL;
//!     mma: TensorOp<S8M8N8K16, 4, 4>, tile: (64, 64, 64), stages: 2, mainloop: DoubleBuffered
//! }
//!
//! # fn main() -> Result<(), falchion_gemm::Error> {
//! let stream = falchion_runtime::Device::emulator().new_stream()?;
//! let x = InterleavedMatrix::from_slice(&stream, 3, 32, &[1; 3 * 32])?;
//! let w = reorder_b(&stream, 32, 32, &[2; 32 * 32])?;
//! let mut y = InterleavedMatrix::zeros(&stream, 3, 32)?;
//! let mut z = InterleavedMatrix::zeros(&stream, 3, 32)?;
//!
//! SMALL.run(InterleavedProblem::new(&x, &w, &mut y).alpha(0.125), &stream)?;
//! SMALL.run(InterleavedProblem::new(&y, &w, &mut z).alpha(0.125), &stream)?;
//! assert_eq!(z.to_vec(&stream)?, [64; 3 * 32]);
//! # Ok(()) }
//! ```

pub(crate) mod block;
mod declare;
#[cfg(not(target_arch = "nvptx64"))]
mod kernel;
#[cfg(not(target_arch = "nvptx64"))]
mod matrix;
#[cfg(not(target_arch = "nvptx64"))]
mod problem;
#[cfg(not(target_arch = "nvptx64"))]
mod reorder;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    kernel::InterleavedKernel,
    matrix::InterleavedMatrix,
    problem::InterleavedProblem,
    reorder::{ReorderedB, reorder_b},
};
