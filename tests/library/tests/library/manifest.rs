//! The list of operations, and their descriptions.

use std::collections::HashSet;

use falchion::gemm::OutputKind;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::library::{GemmKind, Manifest, Query, SplitKMode};
use falchion::numbers::ElementType::{Bf16, F32};
use falchion::runtime::EmulatorOptions;
use falchion::{Device, Math, kernels};

#[test]
fn every_plain_kernel_is_described_under_names_of_its_own() {
    let manifest = Manifest::from_catalogue();
    let names: HashSet<_> = manifest.iter().map(|it| &it.description().name).collect();
    assert_eq!(names.len(), manifest.len());
    let batched = manifest.iter().filter(|it| it.description().kind == GemmKind::Batched);
    let described: HashSet<_> = batched.map(|it| it.description().kernel.name).collect();
    let catalogue = kernels::catalogue().map(|kernel| kernel.description());
    let plain = catalogue.filter(|kernel| kernel.output_kind != OutputKind::Layer);
    assert_eq!(described, plain.map(|kernel| kernel.name).collect());

    let hopper = manifest.find("sm90_bf16_f32_nt_128x256").unwrap().description();
    assert_eq!((hopper.layouts, hopper.alignments), ([ColumnMajor, RowMajor], [16, 16, 4]));
    assert_eq!(hopper.capabilities, 90..=90);
    assert_eq!(hopper.split_k_modes, [SplitKMode::Serial, SplitKMode::Parallel]);
    let tiny = manifest.find("sm75_bf16_f32_tiny_tn_array").unwrap().description();
    assert_eq!((tiny.layouts, tiny.alignments), ([RowMajor, ColumnMajor], [2, 2, 4]));
    assert_eq!((&tiny.capabilities, tiny.split_k_modes), (&(75..=u32::MAX), &[][..]));
}

#[test]
fn it_can_be_emptied_and_appended_to() {
    let mut manifest = Manifest::from_catalogue();
    let first = manifest.iter().next().unwrap().clone();
    manifest.clear();
    assert!(manifest.is_empty() && manifest.find(&first.description().name).is_none());
    assert!(manifest.append(first.clone()).is_none() && manifest.append(first).is_some());
    manifest.append_kernel(kernels::find("sm80_f32_f32_nn_64x64").unwrap());
    let names = Vec::from_iter(manifest.iter().skip(1).map(|it| &it.description().name));
    assert_eq!(
        names,
        ["", "_batched", "_array"].map(|end| format!("sm80_f32_f32_nn_64x64{end}")).each_ref()
    );
}

#[test]
fn a_search_starts_with_the_newest_that_the_device_runs() {
    let manifest = Manifest::from_catalogue();
    let first = |query, capability| {
        let device = Device::emulator_with(EmulatorOptions::default().capability(capability));
        manifest.search(&query, &device).next().unwrap().description().name.as_str()
    };
    let query = |kind, input| Query::new(kind, [input; 2], F32, [RowMajor, ColumnMajor]);
    assert_eq!(first(query(GemmKind::Batched, Bf16), 90), "sm90_bf16_f32_tn_128x256_batched");
    assert_eq!(first(query(GemmKind::Batched, F32), 90), "sm80_f32_f32_tn_128x128_batched");
    assert_eq!(first(query(GemmKind::Batched, Bf16), 89), "sm80_bf16_f32_tn_128x128_batched");
    assert_eq!(first(query(GemmKind::Plain, F32), 75), "sm75_f32_f32_tn_128x128");
    assert_eq!(first(query(GemmKind::Plain, F32).math(Math::Tf32), 90), "sm90_tf32_f32_tn_128x256");
}
