//! Adding up the pieces of a tile that was cut along K.
//!
//! Each piece is written to its slot in the accumulator's type, and slots are added in the order of
//! K, so the result does not depend on timing. No block waits for another.

use core::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use falchion_arch::{global, thread, warp};
use falchion_core::typenum::U4;
use falchion_core::{Array, ConvertFrom, Element, ElementType, MatrixCoord};
use falchion_epilogue::{OutputOp, Share};
use falchion_reduction::ReduceAdd;
use falchion_threadblock::scheduler::{ITEMS, Items, Located, Patch, Piece, Schedule, TileDomain};
use falchion_warp::{Accumulator, TiledMma};

use crate::matrices::Outputs;

/// Four consecutive values of a thread's accumulator.
type Quad<Sum> = Array<Sum, U4>;

/// The most quads that a thread loads at once, unless its kernel has registers to spare.
const MAX_IN_FLIGHT: usize = 16;
const MAX_IN_FLIGHT_WITH_ROOM: usize = 34;

/// How many quads fit in the registers that `most` of `f32` would take.
#[inline(always)]
fn quads_in_flight<Sum: Element>(most: usize) -> usize {
    (16 * most / size_of::<Quad<Sum>>()).min(most)
}

/// Whether the running kernel was loaded with the code for pieces.
#[inline(always)]
pub(crate) fn may_cut() -> bool {
    ITEMS.get() != Items::Whole
}

/// Who adds the pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[cfg_attr(target_arch = "nvptx64", expect(dead_code, reason = "the host chooses"))]
pub(crate) enum Combiner {
    /// The warp that is the last to write its part of a tile.
    LastToArrive,
    /// A second launch.
    Later,
    /// This launch is the second one, and does nothing else.
    Now,
}

/// The threads whose accumulators make up a patch.
pub(crate) struct PatchThreads<Offset> {
    pub extent: MatrixCoord,
    pub count: u32,
    /// Whether the kernel has 255 registers for each thread.
    pub has_all_registers: bool,
    /// From a thread's number to the place of its first accumulator.
    pub offset: Offset,
}

/// The workspace of a launch whose schedule cuts tiles.
///
/// A slot holds a patch, quad by quad and in each thread by thread, so that accesses coalesce.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Partials<Sum> {
    pub slots: *mut Sum,
    /// For each warp's part of each cut patch, how many pieces have been written. They start at 0.
    pub arrivals: *mut u32,
    pub combiner: Combiner,
}

impl<Sum: ConvertFrom<Sum> + Pod> Partials<Sum> {
    /// Whether this is the second launch, which only [combines](Self::combine).
    #[inline(always)]
    pub fn is_combining(&self) -> bool {
        self.combiner == Combiner::Now
    }

    /// Hands in the calling warp's part of a piece. If that completes the sum, this leaves it in
    /// `accumulator` and returns true. The thread is number `me` of the patch's `threads`.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn hand_in<M: TiledMma<Sum = Sum>>(
        &self,
        accumulator: &mut Accumulator<M>,
        (schedule, piece): (&Schedule, Piece),
        me: u32,
        threads: u32,
    ) -> bool {
        let me = thread::opaque(me);
        let slot = |index: u32| self.slot::<M>(index, threads).wrapping_add(me as usize);
        let quads: &mut [Quad<Sum>] = cast_slice_mut(accumulator.sums_mut());
        for (index, quad) in quads.iter().enumerate() {
            // SAFETY: the workspace has this slot, and no other thread has this place in it.
            unsafe { store(slot(piece.slot).add(index * threads as usize), quad) };
        }
        if self.combiner != Combiner::LastToArrive {
            return false;
        }

        // The first lane counts for all. The warp's barriers order the others' accesses with its fences,
        // which a shuffle would not.
        warp::sync();
        global::fence();
        let part = (piece.patch * threads + me) / warp::THREADS;
        let earlier = match warp::lane_id() {
            // SAFETY: the workspace has a count for each part of each cut patch.
            0 => unsafe { global::fetch_add(self.arrivals.add(part as usize), 1) },
            _ => 0,
        };
        let slots = schedule.slots(piece.patch);
        if warp::shuffle(earlier, 0) + 1 < slots.end - slots.start {
            return false;
        }
        global::fence();
        warp::sync();

        // A loop for each few quads keeps their loads within the spare registers, of which complex doubles leave fewest.
        let at_once = quads_in_flight::<Sum>(MAX_IN_FLIGHT >> u32::from(size_of::<Sum>() == 16));
        for chunk in 0..quads.len().div_ceil(at_once) {
            let (first, mut totals) = (chunk * at_once, [Quad::ZERO; MAX_IN_FLIGHT]);
            for earlier in slots.clone() {
                for (index, total) in totals.iter_mut().enumerate() {
                    if index < at_once && first + index < quads.len() {
                        let place = slot(earlier).wrapping_add((first + index) * threads as usize);
                        // SAFETY: every piece's warp wrote this place before it was counted.
                        *total = ReduceAdd::<Sum>::apply(*total, unsafe { load(place) });
                    }
                }
            }
            for (quad, total) in quads[first..].iter_mut().zip(&totals[..at_once]) {
                *quad = *total;
            }
        }
        true
    }

    /// The second launch: adds the pieces of every cut patch in `domain`, and finishes D.
    #[inline(always)]
    pub fn combine<M: TiledMma<Sum = Sum>, Op: OutputOp<Sum = Sum, Output: Pod>>(
        &self,
        schedule: &Schedule,
        domain: &impl TileDomain,
        outputs: &Outputs<Op>,
        threads: PatchThreads<impl Fn(u32) -> MatrixCoord>,
    ) {
        if !may_cut() {
            return;
        }
        let PatchThreads { extent, count: threads, has_all_registers, offset } = threads;
        let per_patch = threads * Accumulator::<M>::LEN / 4;
        let count = schedule.pieces().map_or(0, |pieces| pieces.patches) * per_patch;
        // Neighbouring warps' work goes to different blocks, so that a small D still uses many.
        let warp =
            thread::thread_idx_x() / warp::THREADS * thread::grid_dim_x() + thread::block_idx_x();
        let mut number = warp * warp::THREADS + warp::lane_id();
        while number < count {
            let (patch, within) = (number / per_patch, number % per_patch);
            // Groups may have fewer patches than their bound.
            let Some(Located { batch, corner, row_end }) = schedule.locate(patch, extent) else {
                return;
            };
            number += thread::grid_dim_x() * thread::block_dim_x();
            if domain.terms(Patch { batch, corner, extent }).is_none() {
                continue;
            }
            let place = |slot| self.slot::<M>(slot, threads).wrapping_add(within as usize);
            // SAFETY: the first launch wrote every piece's slot.
            let total = unsafe {
                let slots = schedule.slots(patch);
                let has_room = has_all_registers && !Total::<Sum>::IS_INTEGER;
                match has_room && slots.len() > MAX_IN_FLIGHT {
                    true => add_in_order::<_, MAX_IN_FLIGHT_WITH_ROOM>(slots, place),
                    false => add_in_order::<_, MAX_IN_FLIGHT>(slots, place),
                }
            };

            let first = corner + offset(within % threads);
            let position = |index| first + M::value_offset(within / threads * 4 + index);
            let share = outputs.scattered(batch, row_end, position);
            share.store(total.finish(&outputs.op, &share));
        }
    }

    #[inline(always)]
    fn slot<M: TiledMma>(&self, slot: u32, threads: u32) -> *mut Quad<Sum> {
        self.slots.wrapping_add(slot as usize * (threads * Accumulator::<M>::LEN) as usize).cast()
    }
}

/// The sum of some quads. A sum of integers is exact, although it may pass the range of `i32`.
struct Total<Sum: Element> {
    floats: Quad<Sum>,
    integers: [i64; 4],
}

impl<Sum: ConvertFrom<Sum> + Pod> Total<Sum> {
    const ZERO: Self = Self { floats: Quad::ZERO, integers: [0; 4] };
    const IS_INTEGER: bool = matches!(Sum::TYPE, ElementType::S32);

    #[inline(always)]
    fn add(&mut self, quad: Quad<Sum>) {
        if Self::IS_INTEGER {
            let terms = cast_slice::<_, i32>(quad.as_slice());
            self.integers.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += i64::from(term));
        } else {
            self.floats = ReduceAdd::<Sum>::apply(self.floats, quad);
        }
    }

    #[inline(always)]
    fn finish<Op: OutputOp<Sum = Sum>>(
        self,
        op: &Op,
        share: &impl Share<Op::Output, Len = U4>,
    ) -> Array<Op::Output, U4> {
        if !Self::IS_INTEGER {
            return op.apply(self.floats, share);
        }
        let (exact, mut saturated) = (Array::from_fn(|at| self.integers[at] as f64), Quad::ZERO);
        for (at, sum) in cast_slice_mut::<Sum, i32>(saturated.as_mut_slice()).iter_mut().enumerate()
        {
            *sum = exact.get(at) as i32;
        }
        op.apply_exact(saturated, exact, share)
    }
}

/// # Safety
/// The places of the `slots` must be readable.
#[inline(always)]
unsafe fn add_in_order<Sum: ConvertFrom<Sum> + Pod, const MOST: usize>(
    slots: Range<u32>,
    place: impl Fn(u32) -> *mut Quad<Sum>,
) -> Total<Sum> {
    let (mut total, mut first) = (Total::ZERO, slots.start);
    let at_once = quads_in_flight::<Sum>(MOST);
    while first < slots.end {
        let mut quads = [Quad::ZERO; MOST];
        for (index, quad) in (first..).zip(&mut quads[..at_once]) {
            if index < slots.end {
                // SAFETY: the caller vouches for the place.
                *quad = unsafe { load(place(index)) };
            }
        }
        for &quad in &quads[..at_once] {
            total.add(quad);
        }
        first += at_once as u32;
    }
    total
}

/// # Safety
/// `place` must be global memory, aligned to 16 bytes or to its size.
#[inline(always)]
unsafe fn load<Sum: Element + Pod>(place: *const Quad<Sum>) -> Quad<Sum> {
    #[inline(always)]
    unsafe fn by<Vector: Pod, Sum: Element + Pod>(place: *const Quad<Sum>) -> Quad<Sum> {
        let mut quad = Quad::ZERO;
        for (index, vector) in
            cast_slice_mut::<_, Vector>(quad.as_mut_slice()).iter_mut().enumerate()
        {
            // SAFETY: the caller vouches for the place.
            *vector = unsafe { global::load_coherent(place.cast::<Vector>().add(index)) };
        }
        quad
    }
    // SAFETY: as this function requires.
    unsafe {
        if size_of::<Quad<Sum>>() < 16 { by::<[u8; 8], _>(place) } else { by::<[u8; 16], _>(place) }
    }
}

/// # Safety
/// As for [`load`], and no other thread may use it meanwhile.
#[inline(always)]
unsafe fn store<Sum: Element + Pod>(place: *mut Quad<Sum>, quad: &Quad<Sum>) {
    #[inline(always)]
    unsafe fn by<Vector: Pod>(place: *mut Vector, vectors: &[Vector]) {
        for (index, &vector) in vectors.iter().enumerate() {
            // SAFETY: the caller vouches for the place.
            unsafe { global::store_coherent(place.add(index), vector) };
        }
    }
    // SAFETY: as this function requires.
    unsafe {
        match size_of::<Quad<Sum>>() {
            ..16 => by::<[u8; 8]>(place.cast(), cast_slice(quad.as_slice())),
            _ => by::<[u8; 16]>(place.cast(), cast_slice(quad.as_slice())),
        }
    }
}
