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
#[doc(alias("barrier.cluster", "cluster_sync"))]
pub fn sync() {
    collective!(
        ptx = asm!("barrier.cluster.arrive; barrier.cluster.wait;"),
        emulated = emulator::barrier::sync_cluster(),
    )
}

/// Waits for every thread of the cluster, and sees what each has written to its own block's shared memory.
///
/// From driver 565 on, that spares the round trip to L2 that [`sync`] takes. With an older driver it is [`sync`],
/// from which the emulator cannot tell it either.
#[inline(always)]
#[track_caller]
#[doc(alias = "sync_restrict")]
pub fn sync_shared() {
    collective!(
        ptx = asm!(
            "/*falchion-ptx-8.6 fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed*/\
             barrier.cluster.arrive; barrier.cluster.wait;"
        ),
        emulated = emulator::barrier::sync_cluster(),
    )
}

/// Waits for every thread of the cluster, but not for their writes, which [`sync`] must let reach memory.
///
/// It is enough after [`fence_init`](crate::mbarrier::fence_init), and to keep a block alive while others
/// read its shared memory. It does not order their writes or arrivals there. The emulator cannot tell it from [`sync`].
#[inline(always)]
#[track_caller]
pub fn meet() {
    collective!(
        ptx = asm!("barrier.cluster.arrive.relaxed; barrier.cluster.wait;"),
        emulated = emulator::barrier::sync_cluster(),
    )
}
