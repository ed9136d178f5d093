//! Repacking, and the memory that it works on, on the emulator or a GPU.

mod copies;
mod memory;
