//! Mbarriers through several phases, within a block and across a cluster.

use falchion_arch::mbarrier::{self, Mbarrier};
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::{Arch, Resources, cluster, kernel, shared, thread};

use super::{Transfer, Words};

/// The barriers of a stage that starts shared memory and has 128 bytes.
#[inline(always)]
fn full_and_empty(fillers: u32, emptiers: u32) -> [Mbarrier; 2] {
    let [full, empty] = [16, 17].map(|slot| Mbarrier::at(shared::base().offset(slot)));
    if thread::thread_idx_x() == 0 {
        full.init(fillers);
        empty.init(emptiers);
        mbarrier::fence_init();
    }
    cluster::sync();
    [full, empty]
}

fn hand_over(Transfer { input, output }: &Transfer) {
    let [full, empty] = full_and_empty(32, 32);
    let (me, stage) = (thread::thread_idx_x(), shared::base::<u32>());
    for round in 0..input.len() / 32 {
        if me < 32 {
            empty.wait((round + 1) % 2);
            stage.offset(me).store(input.get(32 * round + me));
            full.arrive();
        } else {
            full.wait(round % 2);
            output.set(32 * round + me - 32, stage.offset(63 - me).load());
            empty.arrive();
        }
    }
}

/// The parameter of [`BROADCAST`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Broadcast {
    /// A tensor whose box is one line of 32 words.
    pub map: TensorMap,
    /// Gets each block's copy of the tensor.
    pub output: Words,
    /// The tensor's lines.
    pub lines: u32,
    /// The rank of the block that issues the copies.
    pub leader: u32,
}

fn broadcast(params: &Broadcast) {
    let [full, empty] = full_and_empty(1, 4);
    let (is_first, rank) = (thread::thread_idx_x() == 0, cluster::block_rank());
    let stage = shared::base::<u32>();
    for line in 0..params.lines {
        if is_first {
            full.arrive_expecting(128);
            empty.arrive_in_block(params.leader);
            if rank == params.leader {
                empty.wait(line % 2);
                tma::load_multicast(stage, &params.map, [0, line], full, 0b1111);
            }
        }
        full.wait(line % 2);
        params.output.copy_from_shared(rank * params.lines + line, stage, 32);
        thread::sync_threads();
    }
    cluster::sync();
}

kernel! {
    /// One warp hands lines of 32 words to another through one stage, which reverses each.
    pub static HAND_OVER: Kernel<Transfer> {
        body: hand_over, resources: Resources::new(Arch::Sm90a, 64).with_shared_bytes(144),
    }

    /// One block sends a tensor to four, line by line, each time that all have freed their stage.
    pub static BROADCAST: Kernel<Broadcast> {
        body: broadcast,
        resources: Resources::new(Arch::Sm90a, 32).with_cluster([4, 1, 1]).with_shared_bytes(144),
    }
}
