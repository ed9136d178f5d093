//! Checking a convolution, choosing its kernel, and launching it.

mod conv;
mod copies;
mod depthwise;
mod direct;
mod fitted;
mod halo;
mod implicit;
mod kernel;
mod lower;
mod options;
mod plan;
mod shape;
mod tensor;
mod view;
mod windows;

pub use conv::Conv;
pub use depthwise::DepthwiseKernel;
pub use halo::HaloKernel;
pub use implicit::{ConvParts, Implicit, correction};
pub use kernel::{ConvKernel, Entry};
pub use options::{Channels, PerAxis};
pub use plan::{ConvPlan, Library};
pub use shape::{Pass, Shape, output_extent};
pub use view::{ImageLayout, ImageView, ImageViewMut};
