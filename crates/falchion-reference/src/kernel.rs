//! The check on the device: each block multiplies tiles in `f64` and compares them where they lie.

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{Arch, Resources, global, kernel, thread};

use crate::matrix::{Matrix, Problem};
use crate::rule::Dot;
use crate::tally::Tally;

/// A block is a square of threads with this side, and takes this many terms at a time.
const SIDE: u32 = 16;
/// A thread has a square of elements with this side, which lie `SIDE` apart.
const SHARE: usize = 4;
const TILE: u32 = SIDE * SHARE as u32;
const THREADS: u32 = SIDE * SIDE;

/// A panel holds `TILE` rows by `SIDE` terms. The odd pitch spreads a column over the banks.
const PANEL_PITCH: u32 = SIDE + 1;
const PANEL_LEN: u32 = TILE * PANEL_PITCH;

const TALLY_WORDS: usize = size_of::<Tally>() / size_of::<u64>();

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    problem: Problem,
    d: Matrix,
    /// One for each thread of the grid.
    tallies: *mut Tally,
}

kernel! {
    static REFERENCE_GEMM: Kernel<Params> {
        body: check,
        resources: Resources::new(Arch::Sm75, THREADS).with_shared_bytes(2 * PANEL_LEN * 8),
    }
}

/// Checks `d`, which is not empty, with as many blocks as the device runs at once.
///
/// # Safety
/// The matrices must be valid for work on `stream`.
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) unsafe fn run(
    stream: &falchion_runtime::Stream,
    problem: Problem,
    d: Matrix,
) -> falchion_runtime::Result<Tally> {
    let tiles = d.rows.div_ceil(TILE.into()) * d.columns.div_ceil(TILE.into());
    let blocks = tiles.min(REFERENCE_GEMM.resident_clusters(stream.device())?.into()) as u32;
    let mut tallies = falchion_runtime::Buffer::zeros(stream, (blocks * THREADS) as usize)?;
    let params = Params { problem, d, tallies: tallies.as_mut_slice().device_ptr_mut(stream)? };
    // SAFETY: the caller vouches for the matrices, and there is a tally for each thread.
    unsafe { REFERENCE_GEMM.launch(stream, [blocks, 1, 1], &params) }?;
    Ok(tallies.to_vec(stream)?.into_iter().fold(Tally::default(), Tally::merge))
}

/// # Safety
/// The pointers in `params` must be valid.
#[inline(always)]
unsafe fn check(Params { problem, d, tallies }: &Params) {
    let mut tally = Tally::default();
    let tiles_across = d.columns.div_ceil(TILE.into());
    let mut tile = u64::from(thread::block_idx_x());
    while let (Some(down), Some(across)) =
        (tile.checked_div(tiles_across), tile.checked_rem(tiles_across))
        && down * u64::from(TILE) < d.rows
    {
        let (top, left) = (down * u64::from(TILE), across * u64::from(TILE));
        // SAFETY: the caller vouches for A and B.
        let dots = unsafe { multiply(problem, top, left) };
        for (i, dots) in dots.iter().enumerate() {
            for (j, &dot) in dots.iter().enumerate() {
                let row = top + u64::from(spread(thread_row(), i));
                let column = left + u64::from(spread(thread_column(), j));
                if d.contains(row, column) {
                    // SAFETY: the caller vouches for C and D.
                    let (c, got) = unsafe { (problem.c.load(row, column), d.load(row, column)) };
                    let expected = problem.rule.expect(dot, c);
                    tally = tally.merge(Tally::of((row, column), got, d.format, expected));
                }
            }
        }
        tile += u64::from(thread::grid_dim_x());
    }

    let words: [u64; TALLY_WORDS] = bytemuck::cast(tally);
    for (index, &word) in words.iter().enumerate() {
        // SAFETY: this thread has a tally to itself.
        unsafe {
            global::store(tallies.add(thread::index_1d() as usize).cast::<u64>().add(index), word);
        }
    }
}

/// This thread's share of the tile of A·B whose corner is at (`top`, `left`).
///
/// # Safety
/// A and B must be valid.
#[inline(always)]
unsafe fn multiply(problem: &Problem, top: u64, left: u64) -> [[Dot; SHARE]; SHARE] {
    let (a_panel, b_panel) = (shared::base::<f64>(), shared::base::<f64>().offset(PANEL_LEN));
    let mut dots = [[Dot::default(); SHARE]; SHARE];
    let mut first_term = 0;
    while first_term < problem.rule.depth {
        // SAFETY: the caller vouches for both.
        unsafe {
            stage(a_panel, &problem.a, top, first_term);
            stage(b_panel, &problem.b_transposed, left, first_term);
        }
        thread::sync_threads();
        for term in 0..SIDE {
            let a = read_share(a_panel, thread_row(), term);
            let b = read_share(b_panel, thread_column(), term);
            for (dots, &a) in dots.iter_mut().zip(&a) {
                dots.iter_mut().zip(&b).for_each(|(dot, &b)| dot.add_product(a, b));
            }
        }
        thread::sync_threads();
        first_term += u64::from(SIDE);
    }
    dots
}

/// Fills `panel` from `matrix`, with zeros past its edges. Neighbouring threads read neighbouring
/// elements in either order.
///
/// # Safety
/// The matrix must be valid.
#[inline(always)]
unsafe fn stage(panel: SharedPtr<f64>, matrix: &Matrix, first_row: u64, first_term: u64) {
    let (slow, fast) = (thread_row(), thread_column());
    let (row, term) = if matrix.column_stride == 1 { (slow, fast) } else { (fast, slow) };
    for index in 0..SHARE {
        let row = spread(row, index);
        // SAFETY: the caller vouches for the matrix.
        let value =
            unsafe { matrix.load(first_row + u64::from(row), first_term + u64::from(term)) };
        panel.offset(row * PANEL_PITCH + term).store(value);
    }
}

#[inline(always)]
fn read_share(panel: SharedPtr<f64>, first_row: u32, term: u32) -> [f64; SHARE] {
    let mut values = [0.0; SHARE];
    for (index, value) in values.iter_mut().enumerate() {
        *value = panel.offset(spread(first_row, index) * PANEL_PITCH + term).load();
    }
    values
}

/// The place in the tile of a thread's row or column number `index`.
#[inline(always)]
fn spread(first: u32, index: usize) -> u32 {
    first + index as u32 * SIDE
}

#[inline(always)]
fn thread_row() -> u32 {
    thread::thread_idx_x() / SIDE
}

#[inline(always)]
fn thread_column() -> u32 {
    thread::thread_idx_x() % SIDE
}
