//! Blocks that run at the same time and reach each other's shared memory. Needs sm_90.

special_registers! {
    /// The block's linear index in its cluster.
    block_rank = "%cluster_ctarank", rank;
    /// The cluster's x index in the grid.
    index_x = "%clusterid.x", cluster[0];
    /// The clusters of the grid along x.
    count_x = "%nclusterid.x", cluster_count[0];
}

/// Waits for every thread of the cluster, and sees what they have written.
///
/// A block's shared memory is gone once it exits, so a kernel whose blocks touch each other's needs
/// this both before the first such access and after the last.
#[inline(always)]
#[track_caller]
pub fn sync() {
    collective!(
        ptx = asm!("barrier.cluster.arrive; barrier.cluster.wait;"),
        emulated = emulator::barrier::sync_cluster(),
    )
}
