//! Special registers, and the register budget.

use falchion_arch::{Arch, Resources, cluster, kernel, thread, warp, warpgroup};

use super::{Transfer, Words};

fn positions(output: &Words) {
    let record = thread::index() * 5;
    let parts = [
        [thread::thread_idx_x(), thread::thread_idx_y(), thread::thread_idx_z(), warp::lane_id()],
        [thread::block_idx_x(), thread::block_idx_y(), thread::block_idx_z(), thread::index_1d()],
        [thread::block_dim_x(), thread::block_dim_y(), thread::block_dim_z(), thread::warp_size()],
        [thread::grid_dim_x(), thread::grid_dim_y(), thread::grid_dim_z(), thread::first().into()],
        [cluster::block_rank(), cluster::index_x(), cluster::count_x(), thread::index()],
    ];
    for (part, values) in parts.iter().enumerate() {
        output.set_record(record + part as u32, *values);
    }
}

fn rebalance(Transfer { input, output }: &Transfer) {
    let me = thread::thread_idx_x();
    let held = input.get(me);
    if warp::index() < 4 {
        warpgroup::release_registers::<40>();
        output.set(me, held + 40);
    } else {
        warpgroup::claim_registers::<232>();
        output.set(me, held + 232);
    }
}

kernel! {
    /// Each thread writes its special registers, as 20 words.
    pub static POSITIONS: Kernel<Words> {
        body: positions,
        resources: Resources::new(Arch::Sm90a, 1).with_block([5, 4, 3]).with_cluster([2, 1, 3]),
    }

    /// One warpgroup gives registers to two others. Each thread adds its new budget to its word.
    pub static REBALANCE: Kernel<Transfer> {
        body: rebalance, resources: Resources::new(Arch::Sm90a, 384),
    }
}
