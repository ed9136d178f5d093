//! Each instruction on the device under test, against its emulation and against a stated value.

mod convergence;
mod mbarriers;
mod threads;
mod tma;
mod wgmma;
