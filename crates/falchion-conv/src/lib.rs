//! Convolutions in one to three dimensions, as *implicit* GEMM: a kernel's loads find each patch of the image where it lies.
//!
//! | Pass | Rows of the product | Its columns | Summed over |
//! |---|---|---|---|
//! | Forward | Pixels of y | Channels of y | Taps, and channels of x |
//! | Data gradient | Pixels of dx, in [classes](Geometry) | Channels of dx | The class's taps, and channels of dy |
//! | Weight gradient | Channels of dy | Taps, and channels of x | Pixels of dy |
//!
//! A kernel for it is a GEMM kernel with these parts. On Hopper they are [`Im2col`] and [`Filter`], and on a synchronous
//! mainloop the [`Geometry`] itself. `falchion::Handle::conv` chooses from a catalogue, and this is a kernel of one's own:
//!
//! ```
//! use falchion_conv::{Conv, Filter, Im2col, ImageView, ImageViewMut};
//! use falchion_core::{bf16, typenum::U1};
//! use falchion_epilogue::LinearCombination;
//! use falchion_gemm::{gemm_config, gemm_kernel};
//! use falchion_layout::{ColumnMajor, RowMajor};
//! use falchion_runtime::{Buffer, Device};
//! use falchion_warp::Wgmma;
//!
//! gemm_config! {
//!     struct Small;
//!     mma: Wgmma<bf16, 64>, layouts: (RowMajor, ColumnMajor),
//!     tile: (64, 64, 64), stages: 6, cluster: (1, 1), a: Im2col<_, U1>, b: Filter<_, U1>
//! }
//! gemm_kernel!(SMALL, Small, LinearCombination<f32>);
//!
//! # fn main() -> Result<(), falchion_gemm::Error> {
//! let stream = Device::emulator().new_stream()?;
//! let x = Buffer::from_slice(&stream, &[1.0, 2.0, 3.0].map(bf16::from_f32))?;
//! let w = Buffer::from_slice(&stream, &[1.0, 10.0].map(bf16::from_f32))?;
//! let mut y = Buffer::<f32>::zeros(&stream, 2)?;
//!
//! let (x, w) = (ImageView::packed(x.as_slice(), &[1, 3, 1])?, ImageView::packed(w.as_slice(), &[1, 2, 1])?);
//! Conv::forward(x, w, ImageViewMut::packed(y.as_mut_slice(), &[1, 2, 1])?).run_on(&SMALL, &stream)?;
//! assert_eq!(y.to_vec(&stream)?, [21.0, 32.0]);
//! # Ok(()) }
//! ```

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod depthwise;
mod finish;
mod geometry;
mod halo;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod implicit;
mod load;
mod result;
mod sliding;
#[doc(hidden)]
pub mod table;

pub use falchion_gemm as gemm;
pub use geometry::Geometry;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    Channels, Conv, ConvKernel, ConvParts, ConvPlan, ImageLayout, ImageView, ImageViewMut, Library,
    Pass, PerAxis, output_extent,
};
pub use load::{Filter, Im2col, Sharers};

/// What `falchion` and the calibration need to choose kernels.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
pub mod internal {
    pub use crate::host::{Shape, correction};
}
