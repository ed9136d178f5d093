//! The sum, maximum or minimum of each row or column of a matrix in device memory.
//!
//! ```
//! use falchion_reduce_matrix::{Reduction, reduce_columns, reduce_rows};
//! use falchion_runtime::{Buffer, Device, DeviceMatrix};
//!
//! let stream = Device::emulator().new_stream()?; // or Device::cuda(0)?
//! let matrix = DeviceMatrix::from_slice(&stream, 2, 3, &[100i8, 90, 80, -1, 95, 3])?;
//!
//! let mut sums = Buffer::<i32>::zeros(&stream, 2)?;
//! reduce_rows(Reduction::Sum, matrix.view(), sums.as_mut_slice(), &stream)?;
//! assert_eq!(sums.to_vec(&stream)?, [270, 97]);
//!
//! let mut maxima = Buffer::<i32>::zeros(&stream, 3)?;
//! reduce_columns(Reduction::Max, matrix.view(), maxima.as_mut_slice(), &stream)?;
//! assert_eq!(maxima.to_vec(&stream)?, [100, 95, 80]);
//! # Ok::<(), falchion_runtime::Error>(())
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod integer_sums;
mod kernels;
#[cfg(not(target_arch = "nvptx64"))]
mod launch;

pub use falchion_core as numbers;
#[cfg(not(target_arch = "nvptx64"))]
pub use falchion_runtime as runtime;
pub use kernels::Reduction;
#[cfg(not(target_arch = "nvptx64"))]
pub use launch::{Reducible, reduce_columns, reduce_rows};
