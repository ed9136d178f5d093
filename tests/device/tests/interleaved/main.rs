//! The interleaved GEMMs, on the emulator or the GPU.

mod host;
mod layouts;
mod parts;
mod products;
mod refusals;

use falchion::kernels::INTERLEAVED_INT4 as INT4;
use falchion::kernels::INTERLEAVED_INT8 as INT8;
use falchion::runtime::{EmulatorOptions, Stream};

fn stream() -> Stream {
    falchion_test_support::device_with(EmulatorOptions::default().seed(7)).new_stream().unwrap()
}
