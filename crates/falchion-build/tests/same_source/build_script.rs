//! What the generated crates' build scripts and macro turn into, so that they need no registry.

use std::env;

fn main() {
    // The macro passes on rustc's arguments, and a build script has none.
    if env::args().len() == 1 {
        falchion_build::compile_kernels();
    } else {
        let embedding = falchion_build::internal::embed(env::args().skip(1));
        print!("{}{}", embedding.index, embedding.once);
    }
}
