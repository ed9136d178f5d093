//! TMA copies of one box, or of one run of bytes.

use falchion_arch::mbarrier::{self, Mbarrier};
use falchion_arch::tma::{self, Column, TensorMap};
use falchion_arch::{Arch, Resources, cluster, kernel, shared, thread};

use super::Words;
use super::words::share_out;

/// The shared memory that a box lies in.
pub const WINDOW_BYTES: u32 = 4096;

/// What the window holds where no load has written.
pub const UNTOUCHED: u8 = 0xee;

/// The parameter of the kernels that copy a box.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BoxCopy {
    /// The tensor.
    pub map: TensorMap,
    /// A load writes each block's window here, and a store fills its window from here.
    pub windows: Words,
    /// The box's place in the tensor.
    pub at: [u32; 2],
    /// The box's plane, if the map has planes.
    pub plane: Option<u32>,
    /// The box's place in the window.
    pub offset: u32,
    /// The box's size.
    pub bytes: u32,
    /// The blocks that a load reaches, by rank.
    pub blocks: u16,
}

/// The parameter of [`LOAD_BYTES`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RunCopy {
    /// The run.
    pub source: Words,
    /// Gets each block's window.
    pub windows: Words,
    /// The run's place in the window.
    pub offset: u32,
    /// The blocks that it reaches, by rank. For the first alone it is no multicast.
    pub blocks: u16,
}

/// The parameter of [`LOAD_COLUMN`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ColumnCopy {
    /// The images.
    pub map: TensorMap,
    /// Gets each block's window.
    pub windows: Words,
    /// Where the column starts.
    pub at: Column,
    /// Its size.
    pub bytes: u32,
    /// The blocks that it reaches, by rank. For the first alone it is no multicast.
    pub blocks: u16,
}

/// Has the first thread `issue` a load of so many `bytes` into these `blocks`, and writes out each block's window.
#[inline(always)]
fn receive(windows: Words, bytes: u32, blocks: u16, issue: impl FnOnce(Mbarrier)) {
    let (window, rank) = (shared::base::<u32>(), cluster::block_rank());
    let barrier = Mbarrier::at(window.byte_offset(WINDOW_BYTES).cast());
    share_out(WINDOW_BYTES / 4, |word| {
        window.offset(word).store(u32::from_ne_bytes([UNTOUCHED; 4]));
    });
    shared::fence_for_async();
    if thread::thread_idx_x() == 0 {
        barrier.init(1);
        barrier.arrive_expecting(u32::from(blocks >> rank & 1) * bytes);
        mbarrier::fence_init();
    }
    cluster::sync();
    if thread::first() {
        issue(barrier);
    }
    barrier.wait(0);
    windows.copy_from_shared(rank, window, WINDOW_BYTES / 4);
    cluster::sync();
}

fn load(copy: &BoxCopy) {
    let destination = shared::base::<u8>().offset(copy.offset);
    copy.map.prefetch();
    receive(copy.windows, copy.bytes, copy.blocks, |barrier| match (copy.at, copy.plane) {
        (at, None) => tma::load(destination, &copy.map, at, barrier),
        ([x, y], Some(z)) => tma::load(destination, &copy.map, [x, y, z], barrier),
    });
}

fn multicast(copy: &BoxCopy) {
    let destination = shared::base::<u8>().offset(copy.offset);
    copy.map.prefetch();
    receive(copy.windows, copy.bytes, copy.blocks, |barrier| match (copy.at, copy.plane) {
        (at, None) => tma::load_multicast(destination, &copy.map, at, barrier, copy.blocks),
        ([x, y], Some(z)) => {
            tma::load_multicast(destination, &copy.map, [x, y, z], barrier, copy.blocks)
        }
    });
}

fn load_column(copy: &ColumnCopy) {
    let to = shared::base::<u8>();
    receive(copy.windows, copy.bytes, copy.blocks, |barrier| match copy.blocks {
        1 => tma::load_im2col(to, &copy.map, copy.at, barrier),
        blocks => tma::load_im2col_multicast(to, &copy.map, copy.at, barrier, blocks),
    });
}

fn load_bytes(&RunCopy { source, windows, offset, blocks }: &RunCopy) {
    let (to, from) = (shared::base::<u8>().offset(offset), source.pointer().cast());
    let bytes = 4 * source.len();
    // SAFETY: the run is the source's words.
    receive(windows, bytes, blocks, |barrier| unsafe {
        tma::prefetch_bytes(from, bytes);
        match blocks {
            1 => tma::load_bytes(to, from, bytes, barrier),
            _ => tma::load_bytes_multicast(to, from, bytes, barrier, blocks),
        }
    });
}

fn store(copy: &BoxCopy) {
    copy.windows.copy_to_shared(shared::base());
    shared::fence_for_async();
    thread::sync_threads();
    if thread::first() {
        let source = shared::base::<u8>().offset(copy.offset);
        match (copy.at, copy.plane) {
            (at, None) => tma::store(&copy.map, at, source),
            ([x, y], Some(z)) => tma::store(&copy.map, [x, y, z], source),
        }
        tma::commit_stores();
        tma::wait_for_stores_to_read::<0>();
    }
    thread::sync_threads();
    share_out(WINDOW_BYTES / 4, |word| shared::base().offset(word).store(0u32));
}

const RESOURCES: Resources = Resources::new(Arch::Sm90a, 32).with_shared_bytes(WINDOW_BYTES + 8);

kernel! {
    /// Loads a box into the window.
    pub static LOAD: Kernel<BoxCopy> { body: load, resources: RESOURCES }

    /// The first of four blocks loads a box into the windows of some.
    pub static MULTICAST: Kernel<BoxCopy> {
        body: multicast, resources: RESOURCES.with_cluster([4, 1, 1]),
    }

    /// The first of two blocks loads a column of pixels into the windows of some.
    pub static LOAD_COLUMN: Kernel<ColumnCopy> {
        body: load_column, resources: RESOURCES.with_cluster([2, 1, 1]),
    }

    /// The first of four blocks loads a run of bytes into the windows of some.
    pub static LOAD_BYTES: Kernel<RunCopy> {
        body: load_bytes, resources: RESOURCES.with_cluster([4, 1, 1]),
    }

    /// Stores a box from the window, and wipes the window as soon as it may.
    pub static STORE: Kernel<BoxCopy> { body: store, resources: RESOURCES }
}
