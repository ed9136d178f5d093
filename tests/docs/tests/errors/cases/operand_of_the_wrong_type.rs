use falchion::arch::wgmma::{self, Descriptor, KMajor};
use falchion::{bf16, f16};

unsafe fn step(sums: &mut [f32; 32], a: Descriptor<f16, KMajor>, b: Descriptor<bf16, KMajor>) {
    unsafe { wgmma::multiply_add(sums, a, b) };
}

fn main() {}
