//! Each instruction on the device under test, against its emulation and against a stated value.

mod async_copy;
mod constants;
mod convergence;
mod handover;
mod im2col;
mod mbarriers;
mod mma;
mod sparse;
mod threads;
mod tma;
mod truncation;
mod wgmma;
