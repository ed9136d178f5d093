//! Matrix products on NVIDIA GPUs, from kernels written in Rust, and the layers to write more.
//!
//! ```
//! use falchion::{Device, DeviceMatrix, Handle, bf16};
//!
//! let device = Device::emulator(); // or Device::cuda(0)?, with the `cuda` feature
//! let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
//!
//! let x = DeviceMatrix::from_slice(&stream, 1, 2, &[1.0, 2.0].map(bf16::from_f32))?;
//! let w = DeviceMatrix::from_slice(&stream, 2, 2, &[3.0, 4.0, 5.0, 6.0].map(bf16::from_f32))?;
//! let mut y = DeviceMatrix::<f32>::zeros(&stream, 1, 2)?;
//! handle.gemm(x.view(), w.view().t(), y.view_mut()).run(&stream)?;
//!
//! assert_eq!(y.to_vec(&stream)?, [11.0, 17.0]);
//! # Ok::<(), falchion::Error>(())
//! ```
//!
//! | Feature | Gives |
//! |---|---|
//! | `cuda` | GPUs. It compiles the kernels to PTX, which needs `rust-src` and no CUDA toolkit |
//! | `all-types`, the default | Every family of kernels: `f16`, `bf16`, `f32`, `f64`, `complex`, `fp8`, `int8`, `int4` and `b1` |
//! | `quantized`, `block-fp8`, `sparse` | The kernels for [quantised weights](packed), for fp8 with block scales or short sums, and for 2:4 sparse weights |
//! | `conv` | The kernels for [convolutions](Handle::conv) |
//! | `cust`, `cudarc-0-19` | That library's buffers and streams, through [`Device::scope`], or for `cudarc` through `Device::enqueue`, which does not wait |

#![cfg_attr(target_arch = "nvptx64", no_std)]

#[cfg(not(target_arch = "nvptx64"))]
mod blas;
#[cfg(not(target_arch = "nvptx64"))]
mod call;
#[cfg(not(target_arch = "nvptx64"))]
mod convolve;
#[cfg(not(target_arch = "nvptx64"))]
mod handle;
#[cfg(not(target_arch = "nvptx64"))]
mod invariant;
#[cfg(not(target_arch = "nvptx64"))]
mod launched;
#[cfg(not(target_arch = "nvptx64"))]
pub mod library;
#[cfg(not(target_arch = "nvptx64"))]
mod moe;
#[cfg(not(target_arch = "nvptx64"))]
mod options;
#[cfg(not(target_arch = "nvptx64"))]
mod plan;
#[cfg(not(target_arch = "nvptx64"))]
mod recent;
#[cfg(not(target_arch = "nvptx64"))]
mod warm_up;

pub use falchion_arch::{self as arch, Arch, kernel};
pub use falchion_conv as conv;
pub use falchion_core::{self as numbers, Triangle, bf16, f16};
pub use falchion_epilogue::{Activation, fusion};
pub use falchion_gemm::{self as gemm, gemm_config, gemm_kernel, interleaved_kernel, packed};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    blas::{Blas, BlasStrides},
    call::Gemm,
    falchion_conv::{Conv, ConvPlan, ImageView, ImageViewMut},
    falchion_gemm::routing::{self, Routing},
    falchion_gemm::{BatchStrides, Error, GroupSizes, Math, Quantize, Side, Split},
    falchion_kernels as kernels,
    falchion_runtime::{
        self as runtime, Buffer, Device, DeviceMatrix, MatrixView, MatrixViewMut, Stream,
    },
    handle::Handle,
    launched::Launched,
    moe::{Experts, Moe, Stages},
    plan::{PlannedGemm, ShapePlan, ShapePlanBuilder},
    warm_up::MAX_WARM_ROWS,
};
pub use {
    falchion_epilogue as epilogue, falchion_layout as layout, falchion_reduction as reduction,
    falchion_tensor as tensor, falchion_thread as thread, falchion_threadblock as threadblock,
    falchion_warp as warp,
};
