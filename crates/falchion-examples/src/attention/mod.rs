//! Causal attention on Hopper: O = softmax(Q·Kᵀ/√d)·V, where each query sees the keys up to its own.
//!
//! The scores never reach memory. A block keeps 128 queries in registers, streams keys and values
//! past them, and corrects what it has summed when a much larger score turns up.
//!
//! ```
//! use falchion::{Buffer, Device, bf16};
//! use falchion_examples::attention::{Shape, attention};
//!
//! let stream = Device::emulator().new_stream()?;
//! let shape = Shape { batches: 1, heads: 1, length: 2, head_size: 64 };
//! let zeros = Buffer::zeros(&stream, 128)?;
//! let v = [[1.0; 64], [3.0; 64]].map(|row| row.map(bf16::from_f32));
//! let (v, mut o) = (Buffer::from_slice(&stream, v.as_flattened())?, Buffer::zeros(&stream, 128)?);
//! attention(&stream, shape, zeros.as_slice(), zeros.as_slice(), v.as_slice(), o.as_mut_slice())?;
//!
//! // All scores are equal, so each row is the mean of the values so far.
//! let o = o.to_vec(&stream)?;
//! assert_eq!([o[0], o[64]].map(bf16::to_f32), [1.0, 2.0]);
//! # Ok::<(), falchion::runtime::Error>(())
//! ```

#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod kernel;
mod schedule;
mod softmax;

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{Shape, attention};

/// The queries that a block works on at once, and the keys of one step.
const TILE: usize = 128;
