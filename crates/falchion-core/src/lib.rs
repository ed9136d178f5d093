//! Number types, packed arrays, conversions and coordinates for GPU kernels and their hosts.
//!
//! The crate is `no_std` and needs no GPU. Compiled for `nvptx64` it uses the conversion and
//! arithmetic instructions of the target; elsewhere, portable code with the same meaning.
//!
//! ```
//! use falchion_core::{Array, ConvertFrom, Rounding, Saturation, e4m3, s4, typenum::U4};
//!
//! // Narrow integers and 8-bit floats round to even and saturate...
//! let accumulators = Array::<f32, U4>::from([0.5, 1.5, -200.0, 200.0]);
//! let narrow = accumulators.convert::<s4>();
//! assert_eq!(size_of_val(&narrow), 2);
//! assert!(narrow.iter().map(s4::get).eq([0, 2, -8, 7]));
//!
//! // ...unless told otherwise.
//! let rounded_up = e4m3::convert_from_with(16.5, Rounding::Up, Saturation::Overflow);
//! assert_eq!(f32::convert_from(rounded_up), 18.0);
//! ```
#![no_std]

mod array;
mod convert;
mod coord;
mod element;
mod element_type;
mod encoding;
mod fast_divmod;
mod float_format;
pub mod functions;
pub mod math;
mod narrow_float;
mod narrow_integer;
mod ptx;
mod shape;
mod stored;
mod triangle;

pub use array::{Array, Length};
pub use convert::{ConvertFrom, Float, Rounding, Saturation};
pub use coord::{GemmCoord, MatrixCoord, Tensor4DCoord};
pub use element::{Element, Real, c32, c64};
pub use element_type::{ElementType, ParseElementTypeError};
pub use fast_divmod::FastDivmod;
pub use float_format::FloatFormat;
pub use half::{bf16, f16};
pub use math::fma;
pub use narrow_float::*;
pub use narrow_integer::*;
pub use num_complex::Complex;
pub use shape::{GemmShape, MatrixShape, Shape};
pub use stored::{Stored, b1x8, s4x2, u4x2};
pub use triangle::Triangle;
pub use typenum;
