//! Row and column reductions on the emulator or a GPU, against plain host code.

mod case;
mod limits;
mod results;
