//! The pages whose Rust blocks run as doctests.

macro_rules! doctests {
    ($($name:ident: $path:literal,)*) => {
        /// The paths of the pages with doctests, from the repository's root.
        pub const PAGES: &[&str] = &[$($path),*];
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../../", $path))]
            mod $name {}
        )*
    };
}

doctests! {
    readme: "README.md",
    blas: "docs/blas.md",
    c: "docs/c.md",
    convolution: "docs/convolution.md",
    cutlass: "docs/cutlass.md",
    emulator: "docs/emulator.md",
    experts: "docs/experts.md",
    interleaved: "docs/interleaved.md",
    layouts: "docs/layouts.md",
    library: "docs/library.md",
    numbers: "docs/numbers.md",
    plans: "docs/plans.md",
    quantized: "docs/quantized.md",
    reductions: "docs/reductions.md",
    reference: "docs/reference.md",
    tensors: "docs/tensors.md",
    tile_iterators: "docs/tile-iterators.md",
    tutorial: "docs/tutorial/README.md",
}

#[cfg(doctest)]
#[doc = include_str!(concat!(env!("OUT_DIR"), "/cutlass_paths.md"))]
mod cutlass_paths {}
