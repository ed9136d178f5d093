//! The catalogue: the GEMM kernels that Falchion ships.
//!
//! Each family of types is a cargo feature and a crate of its own, so that a build compiles only the
//! families that it uses, and a change to one rebuilds no other. A family's rule says which entries are
//! compiled. Each kernel here is a variant of one, with its types and orders as load-time constants.
//!
//! A name gives the architecture, the input and output types, the orders of A and B in BLAS letters
//! (`t` is row-major, `n` column-major), the tile, and any other arithmetic than the standard one.
//! `wide` marks a cluster along N. `gemv` and `tiny` kernels take any order and have no tile.
//! `clustered` kernels add slices of K in a cluster, and `unaligned` ones also take any alignment.
//! `layer` kernels take a bias, scales, an activation and a clamp, and `gated` ones also pair columns.
//!
//! The [`compressed`] kernels have `quantized`, `sparse` or `blocks` after their input types. `narrow` ones take only
//! the common weights of 4 bits. The [`gathering`] kernels have `gathered` there, and the [`conv`] ones `conv`, or
//! `conv_mapped` if their result may lie anyhow.

mod name;

use std::sync::LazyLock;

use falchion_conv::ConvKernel;
pub use falchion_gemm as gemm;
use falchion_gemm::numbers::ElementType;
use falchion_gemm::table::Entries;
use falchion_gemm::{Description, GemmKernel};
#[cfg(feature = "int4")]
pub use falchion_kernels_int4::sm75_s4_s4_interleaved64_128x128 as INTERLEAVED_INT4;
#[cfg(feature = "int8")]
pub use falchion_kernels_int8::sm75_s8_s8_interleaved32_128x128 as INTERLEAVED_INT8;

const FAMILIES: Entries = Entries::Many(&[
    #[cfg(any(feature = "f16", feature = "bf16"))]
    falchion_kernels_half::ENTRIES,
    #[cfg(feature = "f16")]
    falchion_kernels_f16::ENTRIES,
    #[cfg(feature = "bf16")]
    falchion_kernels_bf16::ENTRIES,
    #[cfg(feature = "f32")]
    falchion_kernels_f32::ENTRIES,
    #[cfg(feature = "f64")]
    falchion_kernels_f64::ENTRIES,
    #[cfg(feature = "complex")]
    falchion_kernels_complex::ENTRIES,
    #[cfg(feature = "fp8")]
    falchion_kernels_fp8::ENTRIES,
    #[cfg(feature = "int8")]
    falchion_kernels_int8::ENTRIES,
    #[cfg(feature = "int4")]
    falchion_kernels_int4::ENTRIES,
    #[cfg(feature = "b1")]
    falchion_kernels_b1::ENTRIES,
]);

const COMPRESSED_FAMILIES: Entries = Entries::Many(&[
    #[cfg(feature = "quantized")]
    falchion_kernels_quantized::ENTRIES,
    #[cfg(feature = "block-fp8")]
    falchion_kernels_block_fp8::ENTRIES,
    #[cfg(feature = "sparse")]
    falchion_kernels_sparse::ENTRIES,
]);

static COMPRESSED: LazyLock<Vec<GemmKernel>> = LazyLock::new(|| {
    let name = |variant: &Description| (!is_rounded_to_sibling(variant)).then(|| name::of(variant));
    COMPRESSED_FAMILIES.flatten().into_iter().flat_map(|entry| entry.variants(name)).collect()
});

static CONV: LazyLock<Vec<&dyn ConvKernel>> = LazyLock::new(|| {
    let entries: &[&[falchion_conv::table::Listed]] = cfg_select! {
        feature = "conv" => { falchion_kernels_conv::ENTRIES }
        _ => { &[] }
    };
    let name =
        |variant: &Description| (!is_rounded_to_sibling(variant)).then(|| name::for_conv(variant));
    entries.concat().into_iter().flat_map(|entry| entry.variants(&name)).collect()
});

static VARIANTS: LazyLock<Vec<GemmKernel>> = LazyLock::new(|| {
    let name = |variant: &Description| is_listed(variant).then(|| name::of(variant));
    FAMILIES.flatten().into_iter().flat_map(|entry| entry.variants(name)).collect()
});

static INTERLEAVED: &[&Description] = &[
    #[cfg(feature = "int8")]
    INTERLEAVED_INT8.description(),
    #[cfg(feature = "int4")]
    INTERLEAVED_INT4.description(),
];

/// Every kernel of this build for plain matrices, the preferred one first among those that take the same problems.
pub fn catalogue() -> impl Iterator<Item = &'static GemmKernel> {
    VARIANTS.iter().filter(|kernel| kernel.description().is_plain())
}

/// Every kernel of this build that gathers the rows of A as it loads them, and takes no other problem.
pub fn gathering() -> impl Iterator<Item = &'static GemmKernel> {
    VARIANTS.iter().filter(|kernel| !kernel.description().is_plain())
}

/// Every kernel of this build for quantised weights, sparse weights, block scales and short sums of 8-bit floats.
pub fn compressed() -> impl Iterator<Item = &'static GemmKernel> {
    COMPRESSED.iter()
}

/// The [`catalogue`], the [`gathering`] kernels and the [`compressed`] ones.
pub fn all() -> impl Iterator<Item = &'static GemmKernel> {
    catalogue().chain(gathering()).chain(compressed())
}

/// Every kernel of this build for convolutions.
pub fn conv() -> impl Iterator<Item = &'static dyn ConvKernel> {
    CONV.iter().copied()
}

/// The kernel for products that has this name.
pub fn find(name: &str) -> Option<&'static GemmKernel> {
    all().find(|kernel| kernel.description().name == name)
}

/// The descriptions of the [`catalogue`], and then those of the interleaved kernels.
pub fn descriptions() -> impl Iterator<Item = &'static Description> {
    catalogue().map(GemmKernel::description).chain(INTERLEAVED.iter().copied())
}

/// Whether this build lists `variant`. `f16` and `bf16` share their entries.
fn is_listed(variant: &Description) -> bool {
    let is_wanted = match variant.inputs[0] {
        ElementType::F16 => cfg!(feature = "f16"),
        ElementType::Bf16 => cfg!(feature = "bf16"),
        _ => return true,
    };
    is_wanted && !is_rounded_to_sibling(variant)
}

/// Whether `variant` gives `f16` from `bf16`, or the reverse, which no family lists.
fn is_rounded_to_sibling(variant: &Description) -> bool {
    variant.inputs[0].bits() == 16 && variant.inputs[0].sibling() == Some(variant.output)
}
