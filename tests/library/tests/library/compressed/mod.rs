//! Products with quantised weights, sparse weights and block scales, whose results are known exactly.

mod blocks;
pub mod options;
mod quantized;
mod sparse;

use std::collections::HashSet;

use falchion::gemm::{Description, OutputKind};
use falchion::numbers::{ElementType, Stored};
use falchion::packed::{Format, PackedWeight};
use falchion::{Device, DeviceMatrix, Split};

use crate::matrices::handle_and_stream;

/// The name of one kernel of each kind that `device` runs, for plain products of these types, among those `wanted`.
fn kinds(
    device: &Device,
    ([input, weight], output): ([ElementType; 2], ElementType),
    wanted: impl Fn(&Description) -> bool,
) -> Vec<&'static str> {
    let kernels = falchion::kernels::compressed().filter(|kernel| kernel.check(device).is_ok());
    let (kernels, mut seen) = (kernels.map(|kernel| kernel.description()), HashSet::new());
    let is_wanted = |it: &&Description| {
        (it.inputs, it.output, it.output_kind)
            == ([input, weight], output, OutputKind::LinearCombination)
            && wanted(it)
            && seen.insert((it.kind, it.is_swapped, it.tile.m == 16))
    };
    let names = Vec::from_iter(kernels.filter(is_wanted).map(|it| it.name));
    assert!(!names.is_empty(), "no kernel takes {input} and {weight} into {output}");
    names
}

/// x·Wᵀ, on which one kernel of each kind agrees, with K whole and in two slices.
fn linear<A: Stored, D: Stored + Into<f64>>(x: &[A], weight: &PackedWeight) -> Vec<f64> {
    let ((handle, stream), layout) = (handle_and_stream(), weight.layout());
    let (held, is_sparse) = match layout.format() {
        Format::Sparse(element) => (element, true),
        _ => (A::ELEMENT, false),
    };
    let [n, k] = layout.shape();
    let (m, weight) = (x.len() / k, weight.upload(&stream).unwrap());
    let x = DeviceMatrix::from_slice(&stream, m, k, x).unwrap();
    let has_room = |it: &Description| {
        it.packed.is_some_and(|room| room.is_sparse == is_sparse) && !it.name.contains("narrow")
    };
    let mut results = Vec::new();
    for name in kinds(handle.device(), ([A::ELEMENT, held], D::ELEMENT), has_room) {
        for split in splits(name, 2) {
            let mut d = DeviceMatrix::<D>::zeros(&stream, m, n).unwrap();
            handle
                .linear(x.view(), &weight, d.view_mut())
                .kernel(name)
                .split(split)
                .run(&stream)
                .unwrap();
            results.push((
                name,
                Vec::from_iter(d.to_vec(&stream).unwrap().into_iter().map(Into::into)),
            ));
        }
    }
    agreed(results)
}

/// K whole, and in so many `slices` if the kernel of this `name` can cut it.
fn splits(name: &str, slices: u32) -> impl Iterator<Item = Split> {
    use falchion::gemm::Features;
    let supports = falchion::kernels::find(name).unwrap().description().supports;
    let ways = [
        (Features::SPLIT_IN_CLUSTER, Split::Cluster(slices)),
        (Features::SPLIT_IN_WORKSPACE, Split::Serial(slices)),
    ];
    [Split::None]
        .into_iter()
        .chain(ways.into_iter().filter(move |it| supports.contains(it.0)).map(|it| it.1))
}

/// The result that all kernels gave.
#[track_caller]
fn agreed(results: Vec<(&str, Vec<f64>)>) -> Vec<f64> {
    let (first, expected) = &results[0];
    for (name, result) in &results {
        let is_same = |(one, other): (&f64, &f64)| one == other || one.is_nan() && other.is_nan();
        assert!(
            result.iter().zip(expected).all(is_same),
            "{name} gives {result:?}, but {first} {expected:?}"
        );
    }
    expected.clone()
}
