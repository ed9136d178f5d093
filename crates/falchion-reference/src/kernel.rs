//! The check on the device: each block multiplies tiles in `f64` and compares them where they lie.

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::{Arch, Resources, global, kernel, thread};

use crate::layer::Layer;
use crate::matrix::{Matrix, Problem};
use crate::rule::{Dot, Expectation};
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
    let tiles = (d.rows.div_ceil(side) * problem.b_transposed.rows.div_ceil(side))
        .saturating_mul(problem.batches);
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
    let tiles_across = problem.b_transposed.rows.div_ceil(side);
    let tiles_per_batch = tiles_across * d.rows.div_ceil(side);
    let mut tile = u64::from(thread::block_idx_x());
    while let Some((batch, within)) = divide(tile, tiles_per_batch)
        && let Some((down, across)) = divide(within, tiles_across)
        && batch < problem.batches
    {
        let (top, left) = (down * side, across * side);
        // SAFETY: the caller vouches for A and B.
        let dots = unsafe { multiply::<S, SHARE>(problem, batch, top, left) };
        let (d, is_gated) = (d.in_batch(batch), problem.layer.is_gated);
        for (i, dots) in dots.iter().enumerate() {
            let row = top + u64::from(spread(thread_row(), i));
            let mut up = Expectation::between(0.0, [0.0; 2]);
            // Backwards, so that a gate comes after the value that it multiplies.
            for j in (0..SHARE).rev() {
                let column = left + u64::from(line(thread_column(), j, is_gated));
                // SAFETY: the caller vouches for C and the vectors.
                let x = unsafe { argument(problem, (batch, row, column), dots[j].finish()) };
                let column = if is_gated { column / 2 } else { column };
                if is_gated && j % 2 == 1 {
                    up = x[0];
                } else if d.contains(row, column) {
                    // SAFETY: the caller vouches for D.
                    let got = unsafe { d.load(row, column) };
                    let expected = problem.layer.finish(x, up);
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

/// The element at this batch, row and column, before any activation.
///
/// # Safety
/// C and the vectors must be valid.
#[inline(always)]
unsafe fn argument(
    problem: &Problem,
    (batch, row, column): (u64, u64, u64),
    dot: Dot,
) -> [Expectation; 2] {
    // SAFETY: the caller vouches for C.
    let c = unsafe { problem.c.in_batch(batch).load(row, column) };
    // SAFETY: the caller vouches for the vectors.
    let entry =
        |vector: &Matrix, index| vector.entry(index, |column| unsafe { vector.load(0, column) });
    let [row_scales, column_scales, bias] = &problem.vectors;
    let entries = [entry(row_scales, row), entry(column_scales, column), entry(bias, column)];
    Layer::argument(&problem.rule, dot, c, entries)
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
    let (a, b) = (problem.a.in_batch(batch), problem.b_transposed.in_batch(batch));
    let mut first_term = 0;
    while first_term < problem.rule.depth {
        // SAFETY: the caller vouches for both.
        unsafe {
            stage::<S, SHARE>(a_panel, &a, top, first_term, false);
            stage::<S, SHARE>(b_panel, &b, left, first_term, problem.layer.is_gated);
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
    is_paired: bool,
) {
    let (slow, fast) = (thread_row(), thread_column());
    let (row, term) =
        if matrix.column_stride <= matrix.row_stride { (slow, fast) } else { (fast, slow) };
    for index in 0..SHARE {
        let source = first_row + u64::from(line(row, index, is_paired));
        // SAFETY: the caller vouches for the matrix.
        let value = unsafe { matrix.load(source, first_term + u64::from(term)) };
        panel.offset(spread(row, index) * PANEL_PITCH + term).store(S::factor(value));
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

/// The row or column of the tile that lies in that place. Pairs of neighbours go to one thread.
#[inline(always)]
fn line(first: u32, index: usize, is_paired: bool) -> u32 {
    if is_paired { 2 * spread(first, index / 2) + index as u32 % 2 } else { spread(first, index) }
}

#[inline(always)]
fn thread_row() -> u32 {
    thread::thread_idx_x() / SIDE
}

#[inline(always)]
fn thread_column() -> u32 {
    thread::thread_idx_x() % SIDE
}
