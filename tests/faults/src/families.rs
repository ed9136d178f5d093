//! Picking kernels from the catalogue by their descriptions.

use std::collections::HashSet;

use falchion::gemm::{Description, Features, GemmKernel};
use falchion::{Device, Handle, Split};

/// One kernel of each family that `device` runs, among those that are `wanted`. There is at least one.
///
/// The kernels of a family share their code, and differ in types, orders, tiles and stages.
pub fn families(
    device: &Device,
    wanted: impl Fn(&Description) -> bool,
) -> Vec<&'static GemmKernel> {
    let mut seen = HashSet::new();
    let mut is_new = |it: &Description| {
        let (is_simt, has_cluster) = (it.instruction.m == 1, cluster_blocks(it) > 1);
        seen.insert((it.kind, is_simt, has_cluster, it.is_ping_pong, it.is_swapped, it.partitions))
    };
    let handle = Handle::new(device).expect("the device runs some kernel");
    let kernels = handle.kernels().filter(|kernel| wanted(kernel.description()));
    let kernels = Vec::from_iter(kernels.filter(|kernel| is_new(kernel.description())));
    assert!(!kernels.is_empty(), "{device:?} runs no such kernel");
    kernels
}

/// The blocks that share their loads.
pub fn cluster_blocks(kernel: &Description) -> u32 {
    kernel.cluster.row * kernel.cluster.column
}

/// Whether the kernel cuts D into tiles, and so takes any m and n.
pub fn is_tiled(kernel: &Description) -> bool {
    kernel.layouts.is_some()
}

/// Whether the kernel takes groups.
pub fn takes_groups(kernel: &Description) -> bool {
    kernel.supports.contains(Features::GROUPS)
}

/// Whether the kernel takes a limit on SMs that leaves room for a cluster.
pub fn takes_limit(kernel: &Description) -> bool {
    kernel.supports.contains(Features::SM_LIMIT)
}

/// Each way in which the kernel can cut K, into this many slices where there is a choice.
pub fn splits(kernel: &Description, slices: u32) -> Vec<Split> {
    let ways = [
        (Features::SPLIT_IN_CLUSTER, vec![Split::Cluster(slices)]),
        (Features::SPLIT_IN_WORKSPACE, vec![Split::Serial(slices)]),
        (Features::SPLIT_IN_TWO_LAUNCHES, vec![Split::Parallel(slices)]),
        (Features::SPLIT_IN_WORKSPACE, vec![Split::Stream]),
    ];
    let can_split = kernel.supports.contains(Features::SPLIT_K);
    ways.into_iter()
        .filter(|&(way, _)| can_split && kernel.supports.contains(way))
        .flat_map(|(_, splits)| splits)
        .collect()
}
