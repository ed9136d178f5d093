//! Fusions against plain loops, on the emulator or on a GPU.

mod branches;
mod case;
mod conv;
mod refusals;
mod results;
mod stack;
