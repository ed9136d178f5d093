//! The interleaved GEMMs, on the emulator or the GPU.

mod host;
mod layouts;
mod parts;
mod products;
mod refusals;

use falchion_kernels_int4::sm75_s4_s4_interleaved64_128x128 as INT4;
use falchion_kernels_int8::sm75_s8_s8_interleaved32_128x128 as INT8;
use falchion_runtime::{EmulatorOptions, Stream};

fn stream() -> Stream {
    falchion_test_support::device_with(EmulatorOptions::default().seed(7)).new_stream().unwrap()
}
