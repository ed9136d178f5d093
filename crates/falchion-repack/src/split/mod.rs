//! Splitting the `f32` operands of a product into two `f16` for each element, unless that would cost the product its accuracy.
//!
//! Each *line*, which is a row of A or a column of B, is scaled so that its largest element lies in 2¹⁴..2¹⁵. An element is then
//! high + low to within 2⁻²³ of itself, unless it is so small that it *loses* bits, which add up to at most 2⁻²⁵. Such losses do not
//! count for an element of D that has a term whose factors are both *large*: they are then under k·2⁻²⁵ of that one term.

mod check;
#[cfg(not(target_arch = "nvptx64"))]
mod host;

use bytemuck::cast;
use falchion_arch::short::THREADS;
use falchion_arch::{Arch, Resources, atomic, constants, dependent, global, kernel, thread, warp};
use falchion_core::typenum::U8;
use falchion_core::{Array, FastDivmod, f16, math};

#[cfg(not(target_arch = "nvptx64"))]
pub use self::host::{PlacedSplit, SplitOperands};
use crate::Matrices;

/// The terms that make 128 bytes of the result: their high parts, and then their low parts.
const K_TILE: u32 = 32;
/// The lanes that share those, and the terms of each.
const LANES: u32 = 4;
const RUN: u32 = K_TILE / LANES;
/// A block takes so many lines, and a *span* of so many k-tiles of them.
const LINES: u32 = THREADS / LANES;
const SPAN: usize = 4;

/// The exponent of a line's largest element, once it is scaled.
const TOP: i32 = 14;
/// The least scaled magnitude that is large.
const LARGE: f32 = 256.0;

constants! {
    const PASS: Pass = [Pass::Split, Pass::Measure, Pass::Restore];
    /// Whether the terms of each lane are two aligned vectors.
    const HAS_VECTORS: bool = [true, false];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pass {
    /// Finds the largest element of each line.
    Measure,
    /// Writes the parts, and notes the large elements and the losses.
    Split,
    /// Writes the elements whole in their place, if the check has failed.
    Restore,
}

/// What the passes find out about an operand. Each array has all batches.
#[derive(Clone, Copy)]
#[repr(C)]
struct Findings {
    /// For each line, the bits of its largest magnitude, and whether it has losses. They start as zeros.
    notes: *mut [u32; 2],
    /// For each span and each line, a bit for each term that is large.
    masks: *mut [u32; SPAN],
    lines: u32,
    spans: FastDivmod,
    /// The mask on a batch's number: all ones, or 0 if the batches share the operand.
    batch_mask: u32,
}

impl Findings {
    /// The place of a `line` among those of all batches.
    #[inline(always)]
    fn index(&self, batch: u32, line: u32) -> usize {
        (batch & self.batch_mask) as usize * self.lines as usize + line as usize
    }

    #[inline(always)]
    fn mask(&self, batch: u32, span: u32, line: u32) -> *mut [u32; SPAN] {
        let spans =
            (batch & self.batch_mask) as usize * self.spans.divisor() as usize + span as usize;
        self.masks.wrapping_add(spans * self.lines as usize + line as usize)
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    source: Matrices,
    findings: Findings,
    exponents: *mut i32,
    result: *mut [u32; 4],
    are_whole: *const u32,
    terms: u32,
    /// The blocks that cover the lines of one batch.
    bands: FastDivmod,
}

/// A lane's share of a span.
struct Share {
    runs: [Array<f32, U8>; SPAN],
    batch: u32,
    line: u32,
    span: u32,
    is_inside: bool,
}

impl Params {
    /// # Safety
    /// The source must be readable.
    #[inline(always)]
    unsafe fn load(&self) -> Share {
        let (rest, span) = self.findings.spans.divmod(thread::block_idx_x());
        let (batch, band) = self.bands.divmod(rest);
        let line = band * LINES + thread::thread_idx_x() / LANES;
        // SAFETY: the blocks end with the last batch.
        let (start, is_inside) =
            (unsafe { self.source.start::<f32>(batch) }, line < self.findings.lines);
        let mut runs = [Array::<f32, U8>::ZERO; SPAN];
        for (k_tile, run) in (span * SPAN as u32..).zip(&mut runs) {
            let first = k_tile * K_TILE + thread::thread_idx_x() % LANES * RUN;
            let place = |term: u32| start.wrapping_add(self.source.offset(line, term));
            let is_read = |term: u32| is_inside & (term < self.terms);
            // SAFETY: only the source's elements are read.
            unsafe {
                if HAS_VECTORS.get() {
                    let vector = |term: u32| {
                        global::load_or_zero::<[f32; 4]>(place(term).cast(), is_read(term))
                    };
                    *run = cast([vector(first), vector(first + 4)]);
                } else {
                    for (term, value) in (first..).zip(run.as_mut_slice()) {
                        *value = global::load_or_zero(place(term), is_read(term));
                    }
                }
            }
        }
        Share { runs, batch, line, span, is_inside }
    }

    /// Writes two `vectors` of the 8 that the share's k-tile with this `index` has in the result.
    ///
    /// # Safety
    /// The result must be writable, and the vectors be the calling lane's alone.
    #[inline(always)]
    unsafe fn store(&self, share: &Share, index: usize, places: [u32; 2], vectors: [[u32; 4]; 2]) {
        let (k_tile, k_tiles) =
            (share.span as usize * SPAN + index, self.terms.div_ceil(K_TILE) as usize);
        let first = self
            .result
            .wrapping_add(8 * (self.findings.index(share.batch, share.line) * k_tiles + k_tile));
        for (&place, &vector) in places.iter().zip(&vectors) {
            // SAFETY: the result has each k-tile of each line.
            unsafe {
                global::store_if(
                    first.wrapping_add(place as usize),
                    vector,
                    share.is_inside & (k_tile < k_tiles),
                )
            };
        }
    }

    /// # Safety
    /// The workspace must be valid, and the lines have been measured.
    #[inline(always)]
    unsafe fn split(&self, share: &Share, notes: *mut u32) {
        let lane = thread::thread_idx_x() % LANES;
        // SAFETY: a line inside the operand has its notes.
        let largest = unsafe { global::load_or_zero(notes, share.is_inside) };
        let exponent = ((largest >> 23) as i32 - 127 - TOP).max(-126);
        let scale = Array::splat(f32::from_bits(((127 - exponent) as u32) << 23));

        let (mut masks, mut has_losses) = ([0; SPAN], false);
        for (index, (&run, mask)) in share.runs.iter().zip(&mut masks).enumerate() {
            let scaled = run * scale;
            let high = scaled.convert::<f16>();
            let rest = scaled - high.convert();
            let low = rest.convert::<f16>();
            let lost = rest - low.convert();
            for at in 0..RUN as usize {
                let magnitude = math::abs(scaled.get(at));
                has_losses |= math::abs(lost.get(at)) * (1 << 23) as f32 > magnitude;
                has_losses |= (magnitude == 0.0) & (run.get(at) != 0.0);
                *mask |= u32::from(magnitude >= LARGE) << at;
            }
            *mask = among_lanes(*mask << (lane * RUN), |a, b| a | b);
            // SAFETY: each lane has its own vector of the high parts, and of the low ones.
            unsafe { self.store(share, index, [lane, LANES + lane], [cast(high), cast(low)]) };
        }
        let (has_losses, is_first) =
            (among_lanes(has_losses.into(), u32::max), share.is_inside & (lane == 0));
        // SAFETY: the line has these entries, and one lane of one block writes each.
        unsafe {
            global::store_if(
                self.findings.mask(share.batch, share.span, share.line),
                masks,
                is_first,
            );
            let own = self.exponents.wrapping_add(self.findings.index(share.batch, share.line));
            global::store_if(own, exponent, is_first & (share.span == 0));
            if is_first & (has_losses != 0) {
                atomic::max(notes.add(1), 1);
            }
        }
    }
}

/// The values of the lanes that share a k-tile, combined.
#[inline(always)]
fn among_lanes(mut value: u32, combine: impl Fn(u32, u32) -> u32) -> u32 {
    for step in 0..LANES.ilog2() {
        value = combine(value, warp::shuffle(value, warp::lane_id() ^ 1 << step));
    }
    value
}

/// # Safety
/// The source must be readable, and the workspace be valid and have what the earlier passes write.
#[inline(always)]
unsafe fn pass(params: &Params) {
    dependent::wait_for_previous();
    dependent::let_next_start();
    // SAFETY: the conditions are the same.
    unsafe {
        if PASS.get() == Pass::Restore && global::load(params.are_whole) == 0 {
            return;
        }
        let (share, lane) = (params.load(), thread::thread_idx_x() % LANES);
        let notes = params
            .findings
            .notes
            .wrapping_add(params.findings.index(share.batch, share.line))
            .cast();
        match PASS.get() {
            Pass::Measure => {
                // As integers, infinities and NaNs are the largest magnitudes.
                let magnitudes =
                    bytemuck::cast_slice::<_, u32>(&share.runs).iter().map(|bits| bits << 1 >> 1);
                let largest = among_lanes(magnitudes.fold(0, u32::max), u32::max);
                if share.is_inside & (lane == 0) {
                    atomic::max(notes, largest);
                }
            }
            Pass::Split => params.split(&share, notes),
            Pass::Restore => {
                for (index, &run) in share.runs.iter().enumerate() {
                    params.store(&share, index, [2 * lane, 2 * lane + 1], cast(run));
                }
            }
        }
    }
}

kernel! {
    static SPLIT_F32: Kernel<Params> { body: pass, resources: Resources::new(Arch::Sm90a, THREADS) }
}
