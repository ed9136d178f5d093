//! Devices, streams, buffers and launches, on a CUDA GPU or on the emulator.
//!
//! ```
//! use falchion_runtime::{Buffer, Device};
//!
//! let device = Device::emulator(); // or Device::cuda(0)?
//! let stream = device.new_stream()?;
//! let buffer = Buffer::from_slice(&stream, &[1.0f32, 2.0, 3.0])?;
//! assert_eq!(buffer.to_vec(&stream)?, [1.0, 2.0, 3.0]);
//! # Ok::<(), falchion_runtime::Error>(())
//! ```
//!
//! # Why borrowing is enough
//!
//! A launch outlives the borrow that started it. So a [`Buffer`] remembers the streams that use it:
//! a use on another stream, and freeing it, wait for them on the device. Memory that belongs to
//! another library goes through [`Device::scope`], which waits for its work before it returns.
//! `cudarc` tracks its slices' uses itself, so `Device::enqueue` takes those without waiting.

mod backend;
mod buffer;
mod constants;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod emulator;
mod error;
mod foreign;
mod graph;
mod history;
mod im2col;
mod late_error;
mod launch;
mod loading;
mod matrix;
mod matrix_view;
#[cfg(test)]
mod recorder;
mod release;
mod scratch;
mod slice;
mod stream;
mod tensor_map;
mod usage;

pub use buffer::Buffer;
pub use device::Device;
pub use emulator::EmulatorOptions;
pub use error::{Error, Result};
pub use falchion_emulator::{BankConflicts, Fault, FaultKind};
#[cfg(feature = "cudarc-0-19")]
pub use foreign::{CudarcSlice, Queue};
pub use foreign::{ForeignSlice, ForeignSliceMut, ForeignStream, Scope};
pub use im2col::{Im2colAxis, Im2colBuilder};
#[doc(hidden)]
pub use launch::RawKernel;
pub use matrix::DeviceMatrix;
pub use matrix_view::{MatrixView, MatrixViewMut};
pub use scratch::Scratch;
pub use slice::{Slice, SliceMut};
pub use stream::Stream;
pub use tensor_map::TensorMapBuilder;
