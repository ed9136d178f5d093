//! One thread's products, in registers.
//!
//! An [atom](ThreadAtom) is one multiply-add instruction, and [`add_outer_product`] repeats it over
//! a small tile.
//!
//! ```
//! use falchion_thread::{Fma, add_outer_product};
//!
//! let mut accumulators = [[0.0; 3]; 2];
//! add_outer_product::<Fma<f32>, 2, 3>(&[1.0, 2.0], &[1.0, 10.0, 100.0], &mut accumulators);
//! assert_eq!(accumulators, [[1.0, 10.0, 100.0], [2.0, 20.0, 200.0]]);
//! ```

#![no_std]

mod atom;
mod outer_product;

pub use atom::{Dot, Fma, PairedFma, ThreadAtom};
pub use outer_product::{add_outer_product, serpentine};
pub use {falchion_arch as arch, falchion_core as numbers};
