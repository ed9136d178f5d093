//! Slices of K that a cluster adds up, and what else is particular to compact and clustered kernels.

use std::ptr;

use falchion::gemm::{Alignment, Description, GemmKernel, Kind, Problem, RawMatrix};
use falchion::kernels::{catalogue, find};
use falchion::layout::Matrix::RowMajor;
use falchion::numbers::ElementType;
use falchion::{DeviceMatrix, Handle, Split, bf16};
use falchion_test_device::configurations::{EXCHANGED, NARROW};
use falchion_test_support::{device, is_gpu_run};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::case::{Case, Runner, real};
use crate::kernels::{native, sample, tile};
use crate::place::Fit;
use crate::types::check_for;

const COMPACT: &str = "sm90_bf16_bf16_tn_64x64x64_compact";

fn plain_kernels() -> Vec<&'static GemmKernel> {
    let is_plain = |it: &&GemmKernel| {
        matches!(it.description().kind, Kind::Compact | Kind::Clustered)
            && !it.description().is_paired
    };
    sample(catalogue().filter(is_plain).chain([&NARROW, &EXCHANGED]))
}

proptest! {
    #![proptest_config(Config {
        cases: if is_gpu_run() { 600 } else { 60 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_number_of_slices_of_any_tiles(
        kernel in prop::sample::select(plain_kernels()),
        shares in prop::array::uniform3(0.0..1.0f64),
        slices in 1..=9u32,
        batches in 1..=2usize,
        fit in prop::sample::select(&[Fit::Packed, Fit::Padded, Fit::Misaligned][..]),
        beta in 0..=1u8,
        seed in 0..1000u64,
    ) {
        let (description, tiles) = (kernel.description(), if is_gpu_run() { 12.0 } else { 1.3 });
        let most = [tiles, tiles, 9.0];
        let size = std::array::from_fn(|axis| {
            1 + (shares[axis] * most[axis] * tile(description)[axis] as f64) as usize
        });
        let (split, beta) = (Some(Split::Cluster(slices)), real(beta.into()));
        let case = Case { split, batches, fits: [fit; 4], beta, seed, ..native(description, size) };
        check_for(description)(case, Runner::Kernel(kernel));
    }
}

#[test]
fn more_slices_than_k_tiles_and_no_depth() {
    for k in [0, 8, 200] {
        let case = Case { split: Some(Split::Cluster(u32::MAX)), ..Case::new(20, 24, k) };
        let case = Case { beta: real(1.0), ..case };
        for name in [COMPACT, "sm90_f32_f32_tn_32x32x32_clustered"] {
            let kernel = find(name).unwrap();
            check_for(kernel.description())(case, Runner::Kernel(kernel));
        }
    }
}

#[test]
fn unaligned_kernels_copy_nothing() {
    let kernels = catalogue().filter(|it| it.description().kind == Kind::Clustered);
    let kernels =
        Vec::from_iter(kernels.filter(|it| it.description().alignment == Alignment::Elements));
    assert!(kernels.len() >= 20);
    for kernel in kernels {
        let Description { inputs, output, layouts, math, name, .. } = *kernel.description();
        let odd = |element: ElementType, order| {
            let start = ptr::without_provenance(256 + element.unit_bytes());
            RawMatrix::new(element.unrounded(), start, [35, 35], order, 37)
        };
        let [a, b] = [0, 1].map(|index| odd(inputs[index], layouts.unwrap()[index]));
        // SAFETY: it is only planned.
        let problem = unsafe { Problem::from_raw([a, b], None, odd(output, RowMajor), 1) };
        assert_eq!(
            kernel.plan(&problem.math(math), &device()).unwrap().workspace_bytes(),
            0,
            "{name}"
        );
    }
}

#[test]
fn slices_need_no_workspace() {
    let stream = device().new_stream().unwrap();
    let a = DeviceMatrix::<bf16>::zeros(&stream, 16, 4096).unwrap();
    let mut d = DeviceMatrix::<bf16>::zeros(&stream, 16, 16).unwrap();
    let problem = Problem::new(a.view(), a.view().t(), d.view_mut()).split(Split::Cluster(8));
    let plan = find(COMPACT).unwrap().plan(&problem, stream.device()).unwrap();
    assert_eq!((plan.split(), plan.workspace_bytes()), (Split::Cluster(8), 0));
}

#[test]
fn each_kind_refuses_what_only_the_other_does() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let a = DeviceMatrix::<bf16>::zeros(&stream, 16, 256).unwrap();
    let mut d = DeviceMatrix::<bf16>::zeros(&stream, 16, 16).unwrap();
    let cases = [
        (COMPACT, Split::Serial(2), "splits K only in a cluster"),
        (COMPACT, Split::Stream, "splits K only in a cluster"),
        (COMPACT, Split::Cluster(0), "K needs at least 1 slice"),
        ("sm90_bf16_bf16_tn_64x64", Split::Cluster(2), "cannot split K in a cluster"),
    ];
    for (name, split, reason) in cases {
        let gemm = handle.gemm(a.view(), a.view().t(), d.view_mut()).kernel(name).split(split);
        let error = gemm.run(&stream).unwrap_err().to_string();
        assert!(error.ends_with(reason), "{error}");
    }
}
