//! Repacking, and the memory that it works on, on the emulator or a GPU.

mod batches;
mod copies;
mod memory;
