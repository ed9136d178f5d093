//! The macros that declare a configuration and a kernel.

mod config;
mod kernel;
