//! Copies a matrix into lines that are aligned to 16 bytes, for kernels that read it in vectors.
//!
//! The source may have either order, any leading dimension, and no more alignment than its element
//! type. On the way it can be conjugated, or widened to a type that the tensor cores have. One launch
//! can copy a whole batch of matrices.
//!
//! | Other copies | Make |
//! |---|---|
//! | [`GatherColumns`] | A matrix with its columns in another order |
//! | [`Rearrange`] | Packed lines of a tensor with any strides |
//! | [`Quantize`] | Block-scaled `e4m3` |
//! | [`Expand`] | A symmetric, Hermitian or triangular matrix from its triangle |
//! | [`SplitOperands`] | Two `f16` of each `f32` |
//!
//! ```
//! use falchion_core::ElementType;
//! use falchion_repack::Repack;
//! use falchion_runtime::{Buffer, Device};
//!
//! let stream = Device::emulator().new_stream()?;
//! let columns = Buffer::from_slice(&stream, &[1.0f32, 4.0, 2.0, 5.0, 3.0, 6.0])?;
//! let repack = Repack::new(ElementType::F32, [2, 3], [1, 2]);
//! let mut rows = Buffer::<f32>::zeros(&stream, 2 * repack.ld())?;
//!
//! let source = columns.as_slice().device_ptr(&stream)?;
//! let result = rows.as_mut_slice().device_ptr_mut(&stream)?;
//! unsafe { repack.run(source.cast(), result.cast(), &stream) }?;
//! assert_eq!(rows.to_vec(&stream)?, [1.0, 2.0, 3.0, 0.0, 4.0, 5.0, 6.0, 0.0]);
//! # Ok::<(), falchion_runtime::Error>(())
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod batches;
mod chunk;
mod copy;
mod destination;
mod expand;
mod gather;
mod matrices;
mod pair;
mod quantize;
mod rearrange;
#[cfg(not(target_arch = "nvptx64"))]
mod repack;
mod small;
mod source;
mod split;
mod transpose;
mod widening;

pub use expand::{Expand, Structure};
pub use falchion_core as numbers;
#[cfg(not(target_arch = "nvptx64"))]
pub use falchion_runtime as runtime;
pub use gather::GatherColumns;
pub use matrices::Matrices;
pub use rearrange::Rearrange;
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    quantize::{Quantize, RawQuantize},
    repack::Repack,
    split::{PlacedSplit, SplitOperands},
};
