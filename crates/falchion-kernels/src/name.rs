//! The rule for a kernel's name.

use falchion_gemm::layout::Matrix;
use falchion_gemm::packed::{NarrowCodes, Packing};
use falchion_gemm::{Alignment, Description, Features, Kind, Math, OutputKind};

/// The name of the variant with this description.
pub fn of(kernel: &Description) -> String {
    let operands = match kernel.packed {
        Some(room) if room.is_sparse => "_sparse",
        Some(room) if room == NarrowCodes::ROOM => "_quantized_narrow",
        Some(_) => "_quantized",
        None if kernel.supports.contains(Features::BLOCK_SCALES) => "_blocks",
        None if kernel.supports.contains(Features::INDEXED_ROWS) => "_gathered",
        None => "",
    };
    with_operands(kernel, operands)
}

/// The name of a variant for convolutions. One that maps its result takes no scatter, and one that slides has several taps in a k-tile.
pub fn for_conv(kernel: &Description) -> String {
    let slides = kernel.kind.has_wgmma() && kernel.tile.k * kernel.inputs[0].bits() > 1024;
    let operands = match kernel.supports.contains(Features::SCATTER) {
        true => "_conv",
        false if slides => "_conv_sliding",
        false => "_conv_mapped",
    };
    with_operands(kernel, operands)
}

fn with_operands(kernel: &Description, operands: &str) -> String {
    let Description { inputs: [a, b], output, tile, cluster, .. } = *kernel;
    let inputs = if a == b { a.to_string() } else { format!("{a}{b}") };
    let letter = |order| if order == Matrix::RowMajor { 't' } else { 'n' };
    let orders = String::from_iter(kernel.layouts.into_iter().flatten().map(letter));
    let shape = match kernel.kind {
        Kind::MatrixVector => "gemv".to_owned(),
        Kind::Tiny => "tiny".to_owned(),
        Kind::Compact if kernel.is_swapped => {
            format!("{orders}_{}x{}x{}_swapped", tile.m, tile.n, tile.k)
        }
        Kind::Compact => format!("{orders}_{}x{}x{}_compact", tile.m, tile.n, tile.k),
        Kind::Clustered if kernel.alignment == Alignment::Elements => {
            format!("{orders}_{}x{}x{}_unaligned", tile.m, tile.n, tile.k)
        }
        Kind::Clustered => format!("{orders}_{}x{}x{}_clustered", tile.m, tile.n, tile.k),
        _ => format!("{orders}_{}x{}", tile.m, tile.n),
    };
    // One word is enough to tell it from the others with that tile.
    let word = match (kernel.math, (cluster.row, cluster.column)) {
        (Math::F16Sums, _) => "_f16sums",
        (Math::Fp8Sums, _) => "_fp8sums",
        (Math::SplitF32, _) => "_split",
        (Math::Xor, _) => "_xor",
        _ if kernel.is_ping_pong => "_ping_pong",
        _ if kernel.is_rolled => "_rolled",
        (_, (1, 2)) if kernel.kind != Kind::Compact => "_wide",
        (_, (1, 2)) if (tile.m, tile.n) == (192, 192) => "_wide",
        (_, (2, 1)) if tile.m == 64 => "_tall",
        (_, (2, 2)) => "_square",
        _ => "",
    };
    let options = match kernel.output_kind {
        _ if kernel.is_paired => "_gated",
        OutputKind::Layer => "_layer",
        _ => "",
    };
    format!(
        "sm{}_{inputs}{operands}_{output}_{shape}{word}{options}",
        kernel.resources.arch.capability()
    )
}
