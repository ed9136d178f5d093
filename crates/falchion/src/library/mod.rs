//! CUTLASS's library: compiled kernels behind one interface whose types are known only at run time.
//!
//! It keeps three things apart. An [`OperationDescription`] is fixed when the program is built, a
//! [`Configuration`] has the sizes and strides, and the [`GemmArguments`] have the pointers and scalars,
//! which are cheap to change from run to run.
//!
//! An operation's A and B have the [layouts](OperationDescription::layouts) of its kernel. **C and D are
//! row-major**, where CUTLASS's are column-major. For those, compute Dᵀ = Bᵀ·Aᵀ.
//!
//! ```
//! use falchion::layout::Matrix::{ColumnMajor, RowMajor};
//! use falchion::library::{GemmArguments, GemmBatchedConfiguration, GemmKind, Manifest, Query};
//! use falchion::numbers::{ElementType::F32, GemmCoord};
//! use falchion::{Buffer, Device};
//!
//! let device = Device::emulator();
//! let stream = device.new_stream()?;
//! let configuration = GemmBatchedConfiguration {
//!     problem_size: GemmCoord::new(2, 3, 4),
//!     lda: 4, ldb: 4, ldc: 3, ldd: 3,
//!     batch_stride_a: 8, batch_stride_b: 12, batch_stride_c: 6, batch_stride_d: 6,
//!     batch_count: 5,
//! };
//!
//! let manifest = Manifest::from_catalogue();
//! let query = Query::new(GemmKind::Batched, [F32, F32], F32, [RowMajor, ColumnMajor]);
//! let operation = manifest.search(&query, &device).next().expect("a kernel for f32");
//! assert_eq!(operation.device_workspace_bytes(configuration, &device)?, 0);
//! let mut initialized = operation.initialize(configuration, None, &stream)?;
//!
//! for (value, alpha, beta, expected) in [(1.0f32, 1.0, 0.0, 4.0), (2.0, 0.5, 10.0, 28.0)] {
//!     let input = Buffer::from_slice(&stream, &[value; 60])?;
//!     let mut output = Buffer::<f32>::zeros(&stream, 30)?;
//!     let from = input.as_slice().device_ptr(&stream)?.cast();
//!     let d = output.as_mut_slice().device_ptr_mut(&stream)?.cast();
//!     let (alpha, beta) = (alpha.into(), beta.into());
//!     let arguments = GemmArguments { a: from, b: from, c: from, d, alpha, beta };
//!     operation.can_implement(configuration, &arguments, &device)?;
//!     // SAFETY: the buffers hold five of each matrix, and were claimed for this stream.
//!     unsafe { initialized.run(&arguments, &stream) }?;
//!     assert_eq!(output.to_vec(&stream)?, [expected; 30]);
//! }
//! # Ok::<(), falchion::Error>(())
//! ```

mod configuration;
mod description;
mod manifest;
mod operation;
mod problem;

pub use configuration::{
    Configuration, GemmArguments, GemmArrayConfiguration, GemmBatchedConfiguration,
    GemmConfiguration,
};
pub use description::{GemmKind, OperationDescription, SplitKMode};
pub use manifest::{Manifest, Query};
pub use operation::{InitializedOperation, Operation};
