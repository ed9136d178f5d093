//! A naive GEMM in `f64` that checks a result element by element, on the host or on the device.
//!
//! The reference shares no code with the layers that it checks: it does its own indexing, and decodes and
//! rounds numbers from their bits, given only each type's widths. [`Gemm`] says what passes, and
//! [`fill`] makes inputs. [`conv`] has a direct convolution.
//!
//! ```
//! use falchion_reference::Gemm;
//! use falchion_runtime::{Device, DeviceMatrix};
//!
//! let stream = Device::emulator().new_stream()?;
//! let a = DeviceMatrix::from_slice(&stream, 2, 2, &[1.0f32, 2.0, 3.0, 4.0])?;
//! let d = DeviceMatrix::from_slice(&stream, 2, 2, &[5.0f32, 11.0, 11.0, 26.0])?;
//!
//! let verdict = Gemm::new(a.view(), a.view().t()).check(&stream, d.view())?;
//! let mismatch = verdict.first_mismatch().unwrap();
//! assert_eq!((mismatch.row, mismatch.column, mismatch.expected), (1, 1, 25.0));
//! # Ok::<(), falchion_reference::Error>(())
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod activation;
mod format;
mod kernel;
mod layer;
mod matrix;
mod rule;
mod sum;
mod tally;

#[cfg(not(target_arch = "nvptx64"))]
mod any_matrix;
#[cfg(not(target_arch = "nvptx64"))]
pub mod conv;
#[cfg(not(target_arch = "nvptx64"))]
mod error;
#[cfg(not(target_arch = "nvptx64"))]
pub mod fill;
#[cfg(not(target_arch = "nvptx64"))]
mod gemm;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
#[cfg(not(target_arch = "nvptx64"))]
mod options;
#[cfg(not(target_arch = "nvptx64"))]
mod pattern;
#[cfg(not(target_arch = "nvptx64"))]
mod verdict;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    activation::Activation,
    any_matrix::AnyMatrix,
    error::Error,
    gemm::Gemm,
    options::{Accumulator, Packed, Ties},
    verdict::{Mismatch, Verdict},
};
#[cfg(not(target_arch = "nvptx64"))]
pub use {falchion_core as numbers, falchion_runtime as runtime};
