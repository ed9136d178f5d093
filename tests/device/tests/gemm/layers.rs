//! Every kernel with fused options, and the call that picks one.

use falchion::Activation::{self, FastGeluTanh, Gelu, GeluTanh, Identity, Relu, Silu};
use falchion::gemm::{Description, GemmKernel, Kind, OutputKind};
use falchion::kernels::catalogue;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::e4m3;
use falchion::{Arch, Buffer, DeviceMatrix, Handle, Split, bf16, f16};
use falchion_test_support::{device, is_gpu_run};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::case::{Case, Runner, real};
use crate::kernels::{native, sample, slicings, tile};
use crate::place::Fit::{Misaligned, Packed, Padded};
use crate::types::check_for;
use crate::vectors::Layer;
use crate::vectors::Scales::{self, Each, Single};

const ACTIVATIONS: [Activation; 6] = [Identity, Relu, Gelu, GeluTanh, FastGeluTanh, Silu];
const ARCHITECTURES: [Arch; 3] = [Arch::Sm75, Arch::Sm80, Arch::Sm90a];

/// An α that brings sums of small integers to where the activations bend.
const ALPHA: f64 = 0.0625;

fn layer_kernels() -> impl Iterator<Item = &'static GemmKernel> {
    catalogue().filter(|kernel| kernel.description().output_kind == OutputKind::Layer)
}

/// `case` as near as a gated product can have it: with an even n, a row-major D and no C.
fn gated(mut case: Case) -> Case {
    (case.size[1], case.orders[3]) = (case.size[1].next_multiple_of(2), RowMajor);
    let layer = case.layer.map(|layer| Layer { is_gated: true, ..layer });
    Case { layer, beta: real(0.0), has_device_scalars: false, ..case }
}

fn cases(kernel: &Description) -> impl Iterator<Item = Case> {
    let [m, n, k] = tile(kernel);
    let (patch_m, patch_n) = (m * kernel.cluster.row as usize, n * kernel.cluster.column as usize);
    let case =
        |size, layer| Case { layer: Some(layer), alpha: real(ALPHA), ..native(kernel, size) };
    // With a column-major D the kernel computes the transpose, so its rows get the bias. Its two types
    // would change places too.
    let turned = |case: Case| {
        if kernel.inputs[0] != kernel.inputs[1] {
            return case;
        }
        let ([m, n, k], [a, b, ..]) = (case.size, case.orders);
        Case {
            size: [n, m, k],
            orders: [b.transposed(), a.transposed(), RowMajor, ColumnMajor],
            ..case
        }
    };
    let mut cases = vec![
        case([1, 1, 3], Layer::new(Identity)),
        case([m - 1, n.max(3) - 2, 7], Layer { range: Some([-0.125, 1.5]), ..Layer::new(Gelu) }),
        // Whole tiles.
        Case { beta: real(0.5), fits: [Packed; 4], ..case([m, n, 16], Layer::new(Relu)) },
        // Several tiles for each block, some wholly outside the matrix.
        Case {
            beta: real(-1.25),
            is_in_place: true,
            is_exact: false,
            ..case([patch_m + 1, 22, k + 1], Layer::new(Silu))
        },
        Case { is_exact: false, ..case([9, patch_n + 9, 16], Layer::new(FastGeluTanh)) },
        Case {
            beta: real(1.0),
            fits: [Misaligned; 4],
            ..case([35, 70, 24], Layer { fit: Misaligned, ..Layer::new(GeluTanh) })
        },
        turned(Case {
            beta: real(1.0),
            ..case([21, 37, 16], Layer { scales: [Single, Each], ..Layer::new(Silu) })
        }),
        case([19, 24, 0], Layer { scales: [Each, Single], ..Layer::new(Gelu) }),
        Case {
            batches: 3,
            has_device_scalars: true,
            ..case([17, 16, 16], Layer { is_batched: [true; 3], ..Layer::new(Relu) })
        },
    ];
    // Each of these has code of its own, which the last tile takes with an edge.
    let common =
        [Gelu, GeluTanh, FastGeluTanh].map(|it| Layer { has_bias: true, ..Layer::bare(it) });
    let common = common.into_iter().chain([Layer { has_bias: false, ..Layer::new(Identity) }]);
    if kernel.kind.has_wgmma() {
        cases.extend(common.map(|layer| Case {
            alpha: real(1.0),
            is_exact: false,
            ..case([m, n + 6, 16], layer)
        }));
    }
    if kernel.kind == Kind::WarpSpecialized && kernel.is_paired {
        // Plain SwiGLU waits in registers, here while one cluster goes on to a patch with edges.
        cases.push(Case {
            alpha: real(1.0),
            is_exact: false,
            multiprocessors: Some(kernel.cluster.row * kernel.cluster.column),
            ..case([patch_m, patch_n + 38, 3 * k], Layer::bare(Silu))
        });
    }
    cases.extend(slicings(kernel).into_iter().map(|split| Case {
        split: Some(split),
        beta: real(3.0),
        ..case([29, 18, 2 * k + 16], Layer::new(Silu))
    }));
    let adapt = if kernel.is_paired { gated } else { |case| case };
    (0..).zip(cases).map(move |(seed, case)| adapt(Case { seed, ..case }))
}

fn check_architecture(arch: Arch) {
    let kernels = sample(layer_kernels().filter(|it| it.description().resources.arch == arch));
    assert!(kernels.iter().any(|kernel| kernel.description().is_paired));
    for kernel in kernels {
        let check = check_for(kernel.description());
        cases(kernel.description()).for_each(|case| _ = check(case, Runner::Kernel(kernel)));
    }
}

#[test]
fn the_catalogue_for_sm_75() {
    check_architecture(Arch::Sm75);
}

#[test]
fn the_catalogue_for_sm_80() {
    check_architecture(Arch::Sm80);
}

#[test]
fn the_catalogue_for_sm_90a() {
    check_architecture(Arch::Sm90a);
}

#[test]
fn one_row_or_column_takes_the_matrix_vector_path() {
    for [m, n, k] in [[1, 40, 520], [1, 1030, 16], [264, 1, 67], [1, 1, 1]] {
        for b in [RowMajor, ColumnMajor] {
            let layer = Some(Layer { is_batched: [true, false, true], ..Layer::new(Gelu) });
            let orders = [RowMajor, b, RowMajor, RowMajor];
            let case = Case { layer, orders, alpha: real(ALPHA), batches: 2, ..Case::new(m, n, k) };
            let kernel = case.run::<bf16, bf16, bf16>(Runner::Choice(Arch::Sm80));
            assert_eq!(kernel.kind, Kind::MatrixVector);
            assert!(matches!(case.check::<bf16, bf16>().kind, Kind::MatrixVector | Kind::Compact));
        }
    }
}

#[test]
fn every_way_to_split_k_applies_the_layer_once_also_over_batches() {
    let layer = Some(Layer { is_batched: [true; 3], fit: Packed, ..Layer::new(Silu) });
    for split in [Split::Serial(4), Split::Parallel(4), Split::Stream].map(Some) {
        let case = Case { layer, split, alpha: real(ALPHA), batches: 3, ..Case::new(20, 24, 600) };
        for runner in ARCHITECTURES.map(Runner::Choice) {
            Case { beta: real(1.0), ..case }.run::<f16, f16, f16>(runner);
            gated(case).run::<f16, f16, f16>(runner);
        }
        Case { orders: [ColumnMajor; 4], ..case }.check::<bf16, bf16>();
        Case { has_pointers: true, ..case }.check::<bf16, bf16>();
    }
}

#[test]
fn each_block_computes_many_tiles() {
    let case = if is_gpu_run() { Case::new(4500, 3100, 520) } else { Case::new(1100, 260, 8) };
    let case = Case { layer: Some(Layer::new(Silu)), alpha: real(ALPHA), is_exact: false, ..case };
    Case { beta: real(1.0), ..case }.check::<bf16, bf16>();
    gated(case).check::<bf16, bf16>();
}

#[test]
fn nan_stays_nan_and_stays_in_its_place() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let (one, nan) = (f16::ONE, f16::NAN);
    let a = DeviceMatrix::from_slice(&stream, 2, 1, &[one, nan]).unwrap();
    let b = DeviceMatrix::from_slice(&stream, 1, 6, &[one; 6]).unwrap();
    let bias = Buffer::from_slice(&stream, &[nan, one, one, one, one, nan]).unwrap();
    for (arch, activation) in
        ARCHITECTURES.into_iter().flat_map(|arch| ACTIVATIONS.map(|it| (arch, it)))
    {
        let handle = handle.clone().up_to(arch);
        for (columns, expected) in [(6, "N....NNNNNNN"), (3, "N.NNNN")] {
            let mut d = DeviceMatrix::zeros(&stream, 2, columns).unwrap();
            let gemm = handle.gemm(a.view(), b.view(), d.view_mut()).bias(&bias).clamp(0.0, 6.0);
            let gemm =
                if columns == 3 { gemm.gated(activation) } else { gemm.activation(activation) };
            gemm.run(&stream).unwrap();
            let marks =
                d.to_vec(&stream).unwrap().into_iter().map(|x| if x.is_nan() { 'N' } else { '.' });
            assert_eq!(String::from_iter(marks), expected, "{activation:?} on {arch}");
        }
    }
}

#[test]
fn a_plain_product_gets_a_kernel_with_fused_options_only_where_no_plain_one_is_as_good() {
    let hopper = Runner::Choice(Arch::Sm90a);
    for m in [8, 200] {
        let case = Case::new(m, 72, 64);
        assert_eq!(case.run::<bf16, bf16, bf16>(hopper).output_kind, OutputKind::LinearCombination);
        assert_eq!(case.run::<i8, i8, bf16>(hopper).output_kind, OutputKind::Layer);
    }
}

prop_compose! {
    fn any_layer()(
        scales in prop::array::uniform2(select(&[Scales::None, Single, Each][..])),
        activation in select(&ACTIVATIONS[..]),
        range in select(&[None, Some([0.0, 6.0]), Some([f32::NEG_INFINITY, 0.25]), Some([-1.0, f32::INFINITY])][..]),
        fit in select(&[Packed, Padded, Misaligned][..]),
        (has_bias, is_batched) in any::<(bool, [bool; 3])>(),
    ) -> Layer {
        Layer { scales, has_bias, activation, is_gated: false, range, fit, is_batched }
    }
}

prop_compose! {
    fn any_case()(
        size in [0..90usize, 0..90usize, 0..40usize],
        orders in prop::array::uniform4(select(&[RowMajor, ColumnMajor][..])),
        fits in prop::array::uniform4(select(&[Packed, Padded, Misaligned][..])),
        alpha in select(&[1.0, 0.0, -ALPHA, ALPHA][..]),
        beta in select(&[0.0, 1.0, -0.25][..]),
        layer in any_layer().prop_map(Some),
        (batches, is_in_place, is_exact, seed) in (1..3usize, any::<bool>(), any::<bool>(), 0..1000u64),
    ) -> Case {
        let (alpha, beta) = (real(alpha), real(beta));
        Case { size, orders, fits, alpha, beta, layer, batches, is_in_place, is_exact, seed, ..Case::new(0, 0, 0) }
    }
}

proptest! {
    #![proptest_config(Config { cases: 80, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn random_layers(case in any_case(), arch in select(&ARCHITECTURES[..]), kind in 0..7) {
        let (runner, ampere_or_newer) = (Runner::Choice(arch), Runner::Choice(arch.max(Arch::Sm80)));
        match kind {
            0 => case.run::<f16, f16, f16>(runner),
            1 => case.run::<bf16, bf16, bf16>(ampere_or_newer),
            2 => case.run::<f32, f32, f32>(runner),
            3 => case.run::<e4m3, e4m3, f16>(runner),
            4 => case.run::<i8, i8, bf16>(ampere_or_newer),
            5 => gated(case).run::<f16, f16, f16>(runner),
            _ => gated(case).run::<f32, f32, f32>(runner),
        };
    }
}
