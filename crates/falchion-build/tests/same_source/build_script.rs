//! What the generated crates' build scripts turn into, so that they need no registry.

fn main() {
    falchion_build::compile_kernels();
}
