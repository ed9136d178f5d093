//! Number types, conversions and coordinates for GPU kernels and their hosts.
#![no_std]

mod convert;
mod coord;
mod element;
mod element_type;
mod fast_divmod;

pub use convert::Float;
pub use coord::{GemmCoord, MatrixCoord, Tensor4DCoord};
pub use element::Element;
pub use element_type::{ElementType, ParseElementTypeError};
pub use fast_divmod::FastDivmod;
pub use half::{bf16, f16};
