//! The order of the layers.

/// A crate may depend only on those before it, dev-dependencies aside.
const LAYERS: &[&str] = &[
    "falchion-build",
    "falchion-embed",
    "falchion-core",
    "falchion-layout",
    "falchion-emulator",
    "falchion-runtime",
    "falchion-arch",
    "falchion-reference",
    "falchion-packed",
    "falchion-thread",
    "falchion-warp",
    "falchion-tensor",
    "falchion-reduction",
    "falchion-threadblock",
    "falchion-epilogue",
    "falchion-repack",
    "falchion-routing",
    "falchion-reduce-matrix",
    "falchion-gemm",
    "falchion-conv",
    FAMILY,
    "falchion-kernels",
    "falchion",
    "falchion-blas",
    "falchion-c",
    "falchion-fortran",
    "falchion-candle",
    "falchion-profiler",
    "falchion-cli",
    "falchion-py",
];

/// How the names of the catalogue's families start. They are one layer.
pub const FAMILY: &str = "falchion-kernels-";

/// A crate's place in the order, if it is a layer.
pub fn level(name: &str) -> Option<usize> {
    let name = if name.starts_with(FAMILY) { FAMILY } else { name };
    LAYERS.iter().position(|layer| *layer == name)
}
