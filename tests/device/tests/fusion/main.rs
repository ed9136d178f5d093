//! Fusions against plain loops, on the emulator or on a GPU.

mod case;
mod refusals;
mod results;
mod stack;
