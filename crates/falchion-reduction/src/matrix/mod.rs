//! The bodies of kernels that reduce the rows or the columns of a matrix.
//!
//! `falchion-reduce-matrix` makes kernels of them for the usual types and operations. For others,
//! declare kernels of [`THREADS`] threads and [`shared_bytes`] that call [`along`] and [`across`],
//! and launch them as a [`Pass`] says.
//!
//! A matrix is taken as *lines*, along which it is contiguous. Its elements, of type `T`, are
//! converted to the accumulator's type `A` and combined from the identity on. Threads take turns
//! along the matrix, so the operation must be commutative. The order depends on the direction, the
//! extents and the types alone: not on the device, the address or the leading dimension.

mod across;
mod along;
mod lines;
mod pass;

pub use across::{across, shared_bytes};
pub use along::along;
pub use pass::{Direction, MAX_EXTENT, Pass};

/// The threads of a block.
pub const THREADS: u32 = 256;

/// A thread has this many loads in flight, which hides the latency of memory.
const BATCH: u32 = 4;
