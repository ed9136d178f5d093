//! `libfalchion.so`: BLAS 3 on device pointers, with cuBLAS's arguments. `include/falchion.h` declares and describes each function.

mod context;
mod invocation;
mod memory;
mod routines;
mod status;
