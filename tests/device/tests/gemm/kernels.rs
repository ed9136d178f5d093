//! Every kernel, over sizes around the edges of its own tile.

use std::collections::BTreeSet;

use falchion::gemm::{Description, GemmKernel, Kind, OutputKind};
use falchion::kernels::{catalogue, find};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::ElementType::*;
use falchion::numbers::{GemmCoord, c64};
use falchion::runtime::EmulatorOptions;
use falchion::{Activation, Arch, Device, Split};
use falchion_test_device::configurations::{
    DOTS, EXCHANGED, NARROW, PAIRS, PARTITIONED, PIECES, SINGLE, TALL, TRIPLE,
};

use crate::case::{Case, Runner, real};
use crate::place::Fit::{Misaligned, Packed, Padded};
use crate::types::check_for;
use crate::vectors::Layer;

const TN: [Matrix; 2] = [RowMajor, ColumnMajor];
pub const OTHERS: [&GemmKernel; 9] =
    [&SINGLE, &TRIPLE, &TALL, &PIECES, &NARROW, &EXCHANGED, &PARTITIONED, &DOTS, &PAIRS];

/// One variant of each entry among `kernels`. The fuzzer draws from all.
pub fn sample(kernels: impl Iterator<Item = &'static GemmKernel>) -> Vec<&'static GemmKernel> {
    falchion_test_support::one_variant_each(kernels, |kernel| kernel.description().entry)
}

/// A case in the kernel's own orders and arithmetic.
pub fn native(kernel: &Description, [m, n, k]: [usize; 3]) -> Case {
    let [a, b] = kernel.layouts.unwrap_or([RowMajor, ColumnMajor]);
    let [m, n] = match kernel.kind {
        Kind::MatrixVector => [m, 1],
        Kind::Tiny => [m.min(17), n.min(15)],
        _ => [m, n],
    };
    Case {
        orders: [a, b, RowMajor, RowMajor],
        math: kernel.math,
        split: Some(Split::None),
        layer: kernel
            .is_paired
            .then_some(Layer { is_gated: true, ..Layer::bare(Activation::Relu) }),
        ..Case::new(m, n, k)
    }
}

/// The tile, with K in stored units.
pub fn tile(kernel: &Description) -> [usize; 3] {
    let per_unit = 8u32.div_ceil(kernel.inputs[0].bits());
    [kernel.tile.m, kernel.tile.n, kernel.tile.k / per_unit].map(|side| side as usize)
}

/// The kernel's ways to cut K into three.
pub fn slicings(kernel: &Description) -> Vec<Split> {
    match kernel.kind {
        Kind::Compact | Kind::Clustered => vec![Split::Cluster(3)],
        _ if kernel.layouts.is_none() || kernel.partitions > 1 => Vec::new(),
        _ => vec![Split::Serial(3), Split::Parallel(3)],
    }
}

fn cases(kernel: &Description) -> impl Iterator<Item = Case> {
    let ([m, n, k], stages) = (tile(kernel), kernel.stages as usize);
    let (patch_m, patch_n) = (m * kernel.cluster.row as usize, n * kernel.cluster.column as usize);
    let case = |m, n, k| native(kernel, [m, n, k]);
    let [a, b, ..] = case(1, 1, 1).orders;
    let cases = [
        case(1, 2, 3),
        Case { alpha: real(-2.0), ..case(m - 1, n - 1, k - 1) },
        // Whole tiles of C, and more k-tiles than the ring has stages.
        Case { beta: real(3.0), fits: [Packed; 4], ..case(m, n, (stages + 1) * k) },
        // Whole vectors of D that end inside a tile, with nothing added to them.
        Case { fits: [Packed; 4], ..case(m + 3, n + 8, 16) },
        // Several tiles for each block, some wholly outside the matrix.
        Case {
            alpha: c64::new(0.0078125, 0.5),
            beta: c64::new(-1.25, 2.0),
            is_in_place: true,
            is_exact: false,
            ..case(patch_m + 1, patch_n + 9, k + 1)
        },
        // Edges inside the tile that leave whole vectors, so that nothing is repacked.
        Case { beta: real(1.0), orders: [a, b, ColumnMajor, RowMajor], ..case(48, 80, k + 16) },
        Case {
            beta: real(1.0),
            fits: [Misaligned; 4],
            conjugate: [true, false],
            ..case(35, 70, 24)
        },
        Case {
            orders: [a.transposed(), b.transposed(), RowMajor, RowMajor],
            fits: [Packed, Misaligned, Padded, Packed],
            conjugate: [false, true],
            ..case(19, 21, 17)
        },
        Case { alpha: real(0.0), beta: real(-1.0), fits: [Misaligned; 4], ..case(9, 17, 5) },
        Case {
            batches: 3,
            is_shared: [false, true, false],
            beta: real(2.0),
            has_device_scalars: true,
            ..case(32, 16, 16)
        },
    ];
    // Three slices, of which the last is short.
    let splits = slicings(kernel).into_iter().map(|split| Case {
        split: Some(split),
        alpha: real(2.0),
        beta: real(3.0),
        ..case(m - 3, 16, 2 * k + 16)
    });
    let cases = Vec::from_iter(cases.into_iter().chain(splits));
    (0..).zip(cases).map(|(seed, case)| Case { seed, ..case })
}

/// Gated kernels take no plain product, and have their cases in `layers.rs`.
fn check(kernels: impl Iterator<Item = &'static GemmKernel>) {
    let mut count = 0;
    for kernel in sample(kernels.filter(|kernel| !kernel.description().is_paired)) {
        let check = check_for(kernel.description());
        cases(kernel.description()).for_each(|case| _ = check(case, Runner::Kernel(kernel)));
        count += 1;
    }
    assert!(count > 0, "there is no such kernel");
}

fn architecture(arch: Arch) -> impl Iterator<Item = &'static GemmKernel> {
    catalogue().filter(move |kernel| kernel.description().resources.arch == arch)
}

#[test]
fn the_catalogue_for_sm_75() {
    check(architecture(Arch::Sm75));
}

#[test]
fn the_catalogue_for_sm_80() {
    check(architecture(Arch::Sm80));
}

#[test]
fn the_catalogue_for_sm_90a() {
    check(architecture(Arch::Sm90a));
    let architectures =
        [Arch::Sm75, Arch::Sm80, Arch::Sm90a].map(|arch| architecture(arch).count());
    assert_eq!(architectures.iter().sum::<usize>(), catalogue().count());
}

/// Variants differ only in their types and orders, so one small case is enough for each of those of an entry.
#[test]
fn every_variant_of_an_entry_of_each_width() {
    let entries = [
        "sm90_half_128x128_ping_pong_any_layer_half",
        "sm90_half_16x64_swapped_any_layer_half",
        "sm90_half_64x64_compact_square_any_layer_half",
        "sm90_fp8_16x64_swapped_any_layer_half",
        "sm90_int8_16x64_swapped_any_linear_byte",
        "sm90_int8_64x128_any_layer_half",
        "sm90_half_32x32x64_unaligned_any_layer_half",
        "sm90_f32_32x32x32_unaligned_any_layer_f32",
        "sm90_tf32_64x64x32_clustered_any_layer_f32",
        "sm90_f64_64x64x16_clustered_any_biased_f64",
        "sm90_c32_32x32x16_clustered_any_biased_c32",
        "sm90_c64_32x32x16_clustered_any_biased_c64",
        "sm75_f16_128x128_any_layer_f16",
        "sm80_int8_64x64_tn_linear_byte",
        "sm75_int8_32x128_tn_linear_i32",
        "sm80_int4_16x128_tn_linear_i32",
    ];
    let variants = entries.map(|entry| {
        let kernels = catalogue().filter(|kernel| kernel.description().entry == entry);
        let check = |kernel: &'static GemmKernel| {
            let case = native(kernel.description(), [70, 72, 80]);
            let case = Case { alpha: real(0.5), beta: real(2.0), ..case };
            check_for(kernel.description())(case, Runner::Kernel(kernel));
        };
        kernels.map(check).count()
    });
    assert_eq!(variants, [16, 8, 16, 16, 8, 8, 16, 8, 8, 4, 4, 4, 8, 8, 4, 2]);
}

#[test]
fn other_products_tiles_and_partitions() {
    check(OTHERS.into_iter());
}

/// A long enough mainloop fetches C into the registers that the last tile's results have just left.
#[test]
fn c_arrives_during_the_mainloop() {
    let kernels = architecture(Arch::Sm90a).chain([&SINGLE, &TRIPLE, &TALL]).filter(|kernel| {
        let Description { kind, layouts, output, output_kind, .. } = *kernel.description();
        let is_plain = output_kind != OutputKind::Layer && output.bits() == 16;
        kind == Kind::WarpSpecialized && is_plain && layouts == Some([RowMajor, ColumnMajor])
    });
    let kernels = sample(kernels);
    assert!(kernels.len() >= 8);
    for (seed, kernel) in (0..).zip(kernels) {
        let description = kernel.description();
        let ([m, n, k], cluster) = (tile(description), description.cluster);
        // Two whole patches and an edge, all for one cluster, at two paces.
        let size = [2 * m * cluster.row as usize + 3, n, [16, 33][seed as usize % 2] * k];
        let case = Case {
            alpha: real(0.5),
            beta: real(-3.0),
            is_in_place: seed % 3 == 0,
            multiprocessors: Some(cluster.row * cluster.column),
            is_exact: false,
            seed,
            ..native(description, size)
        };
        check_for(description)(case, Runner::Kernel(kernel));
    }
}

/// Consumers are staggered only in tiles with more k-tiles than stages, and must agree on which those are.
#[test]
fn consumers_keep_their_turns_over_long_short_and_empty_tiles() {
    let names = ["128x256", "128x128"].map(|tile| format!("sm90_bf16_bf16_tn_{tile}"));
    for kernel in names.map(|name| find(&name).unwrap()) {
        let description = kernel.description();
        let ([m, _, k], cluster) = (tile(description), description.cluster);
        let stages = description.stages as usize;
        // The last has slices on both sides of that limit.
        let depths = [(1, 1), (stages, 1), (stages + 1, 1), (2 * stages + 1, 2)];
        for (seed, (k_tiles, slices)) in (0..).zip(depths) {
            // In the last row of tiles the second consumer has nothing, and a second block neither.
            let size = [m * cluster.row as usize + 3, 16, k_tiles * k];
            let case = Case {
                batches: 2,
                split: Some(Split::Serial(slices)),
                multiprocessors: Some(cluster.row * cluster.column),
                seed,
                ..native(description, size)
            };
            check_for(description)(case, Runner::Kernel(kernel));
        }
    }
}

/// The emulator counts what threads read and write. Hopper's own mainloop leaves shared memory to
/// TMA and the tensor cores.
#[test]
fn mainloops_have_no_bank_conflicts() {
    let device = Device::emulator_with(EmulatorOptions::default().count_bank_conflicts(true));
    let mut conflicted = Vec::new();
    for kernel in sample(catalogue().chain([&PARTITIONED])) {
        let description = kernel.description();
        if !matches!(description.kind, Kind::DoubleBuffered | Kind::Multistage | Kind::Clustered) {
            continue;
        }
        check_for(description)(
            native(description, tile(description)),
            Runner::KernelOn(kernel, &device),
        );
        let mut sites = device.take_bank_conflicts().unwrap();
        sites.retain(|site| !site.site.file().contains("falchion-epilogue"));
        assert!(sites.len() >= 2, "{} has no writes or no reads: {sites:?}", description.name);
        sites.retain(|site| site.conflicts > 0);
        conflicted.extend(sites.into_iter().map(|site| format!("{}: {site:?}", description.name)));
    }
    assert!(conflicted.is_empty(), "{conflicted:#?}");
}

#[test]
fn names_say_what_the_kernels_are() {
    let examples = [
        ("sm90_bf16_f32_nt_128x256", [Bf16, Bf16, F32], [ColumnMajor, RowMajor], [128, 256, 64]),
        ("sm90_e5m2e4m3_f16_tn_16x64x256_swapped_gated", [E5m2, E4m3, F16], TN, [16, 64, 256]),
        ("sm80_u8s8_s32_tn_64x64", [U8, S8, S32], TN, [64, 64, 128]),
        ("sm75_b1_s32_tn_128x128_xor", [B1, B1, S32], TN, [128, 128, 512]),
    ];
    for (name, [a, b, d], orders, [m, n, k]) in examples {
        let Description { inputs, output, layouts, tile, .. } = *find(name).unwrap().description();
        assert_eq!(
            (inputs, output, layouts, tile),
            ([a, b], d, Some(orders), GemmCoord::new(m, n, k))
        );
    }
    let names = BTreeSet::from_iter(catalogue().map(|kernel| kernel.description().name));
    assert_eq!(names.len(), catalogue().count(), "two kernels have one name");
}
