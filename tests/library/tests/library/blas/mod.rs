//! The routines of BLAS 3, a bias in `f64` and complex numbers, and split `f32`.

mod cases;
mod kernels;
mod routines;
mod split_f32;
mod stored;
