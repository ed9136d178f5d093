//! What a warp does together.

use falchion_arch::{Arch, Resources, kernel, matrix, shared, thread, warp};

use super::Transfer;

fn exchange(Transfer { input, output }: &Transfer) {
    let me = thread::thread_idx_x();
    let received = warp::shuffle(1000 + me, input.get(me));
    output.set_record(me, [received, warp::index(), warp::elect_one().into()]);
}

fn store_matrices(Transfer { input, output }: &Transfer) {
    let lane = warp::lane_id();
    // Each half of a word is its element's number: 64 for a matrix, 8 for a row, 1 for a column.
    let word = |matrix: usize| (64 * matrix as u32 + 2 * lane) * 0x1_0001 + 0x1_0000;
    matrix::store_four(shared::base().offset(input.get(lane)), core::array::from_fn(word));
    warp::sync();
    output.copy_from_shared(0, shared::base(), 128);
}

fn load_matrices(Transfer { input, output }: &Transfer) {
    let me = thread::thread_idx_x();
    input.copy_to_shared(shared::base());
    thread::sync_threads();
    let row = shared::base().offset((13 * me + 5) % 64);
    let ([a], [b, c], [d, e, f, g]) = (matrix::load(row), matrix::load(row), matrix::load(row));
    output.set_record(2 * me, [a, b, c, d, e, f, g]);
    let ([a], [b, c], [d, e, f, g]) =
        (matrix::load_transposed(row), matrix::load_transposed(row), matrix::load_transposed(row));
    output.set_record(2 * me + 1, [a, b, c, d, e, f, g]);
}

kernel! {
    /// Thread `t` names row `(13 * t + 5) % 64` of the input, and writes its words of one, two and
    /// four matrices, plain and then transposed.
    pub static LOAD_MATRICES: Kernel<Transfer> {
        body: load_matrices, resources: Resources::new(Arch::Sm75, 64).with_shared_bytes(1024),
    }

    /// Each thread writes 1000 plus the thread that its word names, its warp, and its election.
    pub static EXCHANGE: Kernel<Transfer> {
        body: exchange, resources: Resources::new(Arch::Sm90a, 96),
    }

    /// Stores four numbered matrices, each row in the slot that its word names, and writes the slots.
    pub static STORE_MATRICES: Kernel<Transfer> {
        body: store_matrices, resources: Resources::new(Arch::Sm90a, 32).with_shared_bytes(512),
    }
}
