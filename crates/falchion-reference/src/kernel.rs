//! The check on the device: each block multiplies tiles in `f64` and compares them where they lie.

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{Arch, Resources, global, kernel, thread};

use crate::matrix::{Matrix, Problem};
use crate::sum::{CompensatedSum, PlainSum, Sum};
use crate::tally::Tally;

/// A block is a square of threads with this side, and takes this many terms at a time.
const SIDE: u32 = 16;
/// A thread has a square of elements, which lie `SIDE` apart. These are its sides in the two kernels.
const PLAIN_SHARE: usize = 4;
const GENERAL_SHARE: usize = 2;
const THREADS: u32 = SIDE * SIDE;

/// A panel holds a tile's rows by `SIDE` terms. The odd pitch spreads a column over the banks.
const PANEL_PITCH: u32 = SIDE + 1;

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
        body: check_plain,
        resources: resources::<PlainSum>(PLAIN_SHARE),
    }
}

kernel! {
    static REFERENCE_GEMM_GENERAL: Kernel<Params> {
        body: check_general,
        resources: resources::<CompensatedSum>(GENERAL_SHARE),
    }
}

const fn resources<S: Sum>(share: usize) -> Resources {
    let panel_bytes = tile_side(share) * PANEL_PITCH * size_of::<S::Factor>() as u32;
    Resources::new(Arch::Sm75, THREADS).with_shared_bytes(2 * panel_bytes)
}

#[inline(always)]
const fn tile_side(share: usize) -> u32 {
    SIDE * share as u32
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
    let (kernel, share) = match problem.is_plain(&d) {
        true => (&REFERENCE_GEMM, PLAIN_SHARE),
        false => (&REFERENCE_GEMM_GENERAL, GENERAL_SHARE),
    };
    let side = tile_side(share).into();
    let tiles = (d.rows.div_ceil(side) * d.columns.div_ceil(side)).saturating_mul(problem.batches);
    let blocks = tiles.min(kernel.resident_clusters(stream.device())?.into()) as u32;
    let mut tallies = falchion_runtime::Buffer::zeros(stream, (blocks * THREADS) as usize)?;
    let params = Params { problem, d, tallies: tallies.as_mut_slice().device_ptr_mut(stream)? };
    // SAFETY: the caller vouches for the matrices, and there is a tally for each thread.
    unsafe { kernel.launch(stream, [blocks, 1, 1], &params) }?;
    Ok(tallies.to_vec(stream)?.into_iter().fold(Tally::default(), Tally::merge))
}

/// # Safety
/// The pointers in `params` must be valid.
#[inline(always)]
unsafe fn check_plain(&Params { problem, d, tallies }: &Params) {
    // SAFETY: the caller vouches for the pointers.
    unsafe { check::<PlainSum, PLAIN_SHARE>(&problem.assume_plain(), &d.assume_plain(), tallies) }
}

/// # Safety
/// The pointers in `params` must be valid.
#[inline(always)]
unsafe fn check_general(Params { problem, d, tallies }: &Params) {
    // SAFETY: the caller vouches for the pointers.
    unsafe { check::<CompensatedSum, GENERAL_SHARE>(problem, d, *tallies) }
}

/// # Safety
/// The matrices must be valid, and so must a tally for each thread.
#[inline(always)]
unsafe fn check<S: Sum, const SHARE: usize>(problem: &Problem, d: &Matrix, tallies: *mut Tally) {
    let side = u64::from(tile_side(SHARE));
    let mut tally = Tally::default();
    let tiles_across = d.columns.div_ceil(side);
    let tiles_per_batch = tiles_across * d.rows.div_ceil(side);
    let mut tile = u64::from(thread::block_idx_x());
    while let Some((batch, within)) = divide(tile, tiles_per_batch)
        && let Some((down, across)) = divide(within, tiles_across)
        && batch < problem.batches
    {
        let (top, left) = (down * side, across * side);
        // SAFETY: the caller vouches for A and B.
        let dots = unsafe { multiply::<S, SHARE>(problem, batch, top, left) };
        let (c, d) = (problem.c.in_batch(batch), d.in_batch(batch));
        for (i, dots) in dots.iter().enumerate() {
            for (j, &dot) in dots.iter().enumerate() {
                let row = top + u64::from(spread(thread_row(), i));
                let column = left + u64::from(spread(thread_column(), j));
                if d.contains(row, column) {
                    // SAFETY: the caller vouches for C and D.
                    let (c, got) = unsafe { (c.load(row, column), d.load(row, column)) };
                    let expected = problem.rule.expect(dot.finish(), c);
                    tally = tally.merge(Tally::of(&d, (batch, row, column), got, expected));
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

/// The quotient and the remainder, with no path that panics.
#[inline(always)]
fn divide(dividend: u64, divisor: u64) -> Option<(u64, u64)> {
    dividend.checked_div(divisor).zip(dividend.checked_rem(divisor))
}

/// This thread's share of the tile of a batch's A·B whose corner is at (`top`, `left`).
///
/// # Safety
/// A and B must be valid.
#[inline(always)]
unsafe fn multiply<S: Sum, const SHARE: usize>(
    problem: &Problem,
    batch: u64,
    top: u64,
    left: u64,
) -> [[S; SHARE]; SHARE] {
    let a_panel = shared::base::<S::Factor>();
    let b_panel = a_panel.offset(tile_side(SHARE) * PANEL_PITCH);
    let mut dots = [[S::default(); SHARE]; SHARE];
    let mut first_term = 0;
    while first_term < problem.rule.depth {
        // SAFETY: the caller vouches for both.
        unsafe {
            stage::<S, SHARE>(a_panel, &problem.a.in_batch(batch), top, first_term);
            stage::<S, SHARE>(b_panel, &problem.b_transposed.in_batch(batch), left, first_term);
        }
        thread::sync_threads();
        for term in 0..SIDE {
            let a = read_share::<S, SHARE>(a_panel, thread_row(), term);
            let b = read_share::<S, SHARE>(b_panel, thread_column(), term);
            for (dots, &a) in dots.iter_mut().zip(&a) {
                dots.iter_mut().zip(&b).for_each(|(dot, &b)| dot.add_term(a, b, &problem.rule));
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
unsafe fn stage<S: Sum, const SHARE: usize>(
    panel: SharedPtr<S::Factor>,
    matrix: &Matrix,
    first_row: u64,
    first_term: u64,
) {
    let (slow, fast) = (thread_row(), thread_column());
    let (row, term) =
        if matrix.column_stride <= matrix.row_stride { (slow, fast) } else { (fast, slow) };
    for index in 0..SHARE {
        let row = spread(row, index);
        // SAFETY: the caller vouches for the matrix.
        let value =
            unsafe { matrix.load(first_row + u64::from(row), first_term + u64::from(term)) };
        panel.offset(row * PANEL_PITCH + term).store(S::factor(value));
    }
}

#[inline(always)]
fn read_share<S: Sum, const SHARE: usize>(
    panel: SharedPtr<S::Factor>,
    first_row: u32,
    term: u32,
) -> [S::Factor; SHARE] {
    let mut values = [S::factor([0.0; 2]); SHARE];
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
