//! Compiles this crate's kernels to PTX.

fn main() {
    falchion_build::compile_kernels();
}
