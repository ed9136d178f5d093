//! An output operation whose C and D are no matrices.

use bytemuck::Pod;
use falchion_arch::{global, warp};
use falchion_core::typenum::Unsigned;
use falchion_core::{Array, Element, MatrixCoord};

use crate::runs::{runs_of, runs_of_mut, with_run};
use crate::{OutputOp, Projection, Share, Source};

/// Says where each element of A·B has its C and its D. It crosses the launch.
///
/// # Safety
/// The elements that a [`Spot`] counts as inside must be global memory, aligned to their size. No two elements of A·B
/// may have the same one of D.
pub unsafe trait OutputMap<T>: Copy + 'static {
    /// The batch whose vectors, such as a bias, serve this `batch` of the product.
    fn batch_of_vectors(&self, batch: u32) -> u32;

    /// A power of two, or 0. So many elements from any column that is a multiple of it follow each other in C and in D, are
    /// aligned to their size together, and are all inside or all outside.
    fn run(&self) -> u32;

    /// Where the element `at` this place of a `batch` lies in C and in D.
    fn spots(&self, batch: u32, at: MatrixCoord) -> [Spot<T>; 2];
}

/// Where an element lies, and those to its right in A·B.
#[derive(Clone, Copy, Debug)]
pub struct Spot<T> {
    /// The element's address.
    pub start: *mut T,
    /// The elements from one column to the next.
    pub stride: usize,
    /// How many columns from this one on are inside and lie so, as far as the next multiple of 16 bytes of columns.
    pub inside: u32,
}

/// `Op`, with C and D where `Map` says. Its threads store the results, so the epilogue stores none.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Mapped<Op, Map> {
    /// The operation, whose columns are not paired.
    pub op: Op,
    /// The map.
    pub map: Map,
}

impl<Op: OutputOp<Output: Pod>, Map: OutputMap<Op::Output>> OutputOp for Mapped<Op, Map> {
    type Sum = Op::Sum;
    type Output = Op::Output;

    const WRITES_D: bool = {
        assert!(
            !Op::NEEDS_PAIRS && Op::WRITES_D,
            "a map takes an operation with a D, and without pairs"
        );
        false
    };

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<Op::Output>>(
        &self,
        accumulators: Array<Op::Sum, S::Len>,
        share: &S,
    ) -> Array<Op::Output, S::Len> {
        let share = Placed { share, map: &self.map };
        share.store(self.op.apply(accumulators, &share))
    }

    #[inline(always)]
    fn apply_exact<S: Share<Op::Output>>(
        &self,
        saturated: Array<Op::Sum, S::Len>,
        exact: Array<f64, S::Len>,
        share: &S,
    ) -> Array<Op::Output, S::Len> {
        let share = Placed { share, map: &self.map };
        share.store(self.op.apply_exact(saturated, exact, &share))
    }
}

/// A share whose C and D lie where a map says.
struct Placed<'a, S, Map> {
    share: &'a S,
    map: &'a Map,
}

/// The elements of `T` that one access of the share `S` moves.
const fn run_len<T: Element, S: Share<T>>() -> u32 {
    let most = 16 / size_of::<T>() as u32;
    if S::RUN < most { S::RUN } else { most }
}

/// Whether the share `S` has pairs of 16-bit elements as tensor cores leave them, for a multiple of 32 columns.
const fn has_quads<T: Element, S: Share<T>>() -> bool {
    size_of::<T>() == 2
        && S::RUN == 2
        && S::ROW_LANES.count() == 4
        && S::FOOTPRINT.row == 16
        && S::FOOTPRINT.column == 2 * S::Len::U32
        && S::Len::U32.is_multiple_of(16)
}

/// Word `i` of lane `l` of each four becomes word `l` of lane `i`.
#[inline(always)]
fn transposed([a, b, c, d]: [u32; 4]) -> [u32; 4] {
    let ([a, b], [c, d]) = (trade(1, [a, b]), trade(1, [c, d]));
    let ([a, c], [b, d]) = (trade(2, [a, c]), trade(2, [b, d]));
    [a, b, c, d]
}

/// Among two lanes that differ in this `bit`, the lower trades its second word for the upper's first.
#[inline(always)]
fn trade(bit: u32, [first, second]: [u32; 2]) -> [u32; 2] {
    let is_upper = warp::lane_id() & bit != 0;
    let received = warp::shuffle(if is_upper { first } else { second }, warp::lane_id() ^ bit);
    if is_upper { [received, second] } else { [first, received] }
}

impl<S, Map> Placed<'_, S, Map> {
    /// Stores the `values` of a share that [has quads](has_quads), after its lanes have traded them for runs of 16 bytes.
    #[inline(always)]
    fn store_by_quads<T: Element + Pod>(&self, values: &Array<T, S::Len>)
    where
        S: Share<T>,
        Map: OutputMap<T>,
    {
        // Another lane may have read these elements as its C.
        warp::sync();
        for number in 0..S::Len::USIZE / 8 {
            let first = number / 2 * 8 + number % 2;
            let pair = |block: usize| runs_of::<u32, _, _>(values)[first + 2 * block];
            let at = self.share.position(2 * first as u32)
                + MatrixCoord::new(0, warp::lane_id() % 4 * 6);
            let Spot { start, inside, .. } = self.map.spots(self.share.batch(), at)[1];
            let run = transposed([pair(0), pair(1), pair(2), pair(3)]);
            // SAFETY: the map vouches for a run that is inside, and each is one thread's.
            unsafe {
                global::store_if(start.cast(), run, self.share.extent().contains(at) & (inside > 0))
            };
        }
    }

    /// Calls `access` with the number and the address of each run, if those `are_whole`, or else of each element, and with
    /// whether that is inside. `side` is 0 for C and 1 for D.
    #[inline(always)]
    fn for_each<T: Element>(
        &self,
        side: usize,
        are_whole: bool,
        mut access: impl FnMut(usize, *mut T, bool),
    ) where
        S: Share<T>,
        Map: OutputMap<T>,
    {
        let len = const { run_len::<T, S>() };
        for number in 0..const { S::Len::U32 / run_len::<T, S>() } {
            let at = self.share.position(number * len);
            let Spot { start, stride, inside } = self.map.spots(self.share.batch(), at)[side];
            let inside = if self.share.extent().contains(at) { inside } else { 0 };
            if are_whole {
                access(number as usize, start, inside > 0);
                continue;
            }
            for step in 0..len {
                let address = start.wrapping_add(stride.wrapping_mul(step as usize));
                access((number * len + step) as usize, address, step < inside);
            }
        }
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn store<T: Element + Pod>(&self, values: Array<T, S::Len>) -> Array<T, S::Len>
    where
        S: Share<T>,
        Map: OutputMap<T>,
    {
        if const { has_quads::<T, S>() } && self.map.run() >= 8 {
            self.store_by_quads(&values);
        } else if const { !has_quads::<T, S>() } && self.map.run() >= const { run_len::<T, S>() } {
            with_run!(run_len::<T, S>() as usize * size_of::<T>(), |Run| self.for_each(
                1,
                true,
                #[inline(always)]
                // SAFETY: the map vouches for a run that is inside, and each is one thread's.
                |run, to: *mut T, is_inside| unsafe {
                    global::store_if(to.cast(), runs_of::<Run, _, _>(&values)[run], is_inside)
                },
            ));
        } else {
            self.for_each(
                1,
                false,
                #[inline(always)]
                // SAFETY: the map vouches for an element that is inside, and each is one thread's.
                |index, to, is_inside| unsafe {
                    global::store_if(to, values.get(index), is_inside)
                },
            );
        }
        values
    }
}

impl<T: Element + Pod, S: Share<T>, Map: OutputMap<T>> Share<T> for Placed<'_, S, Map> {
    type Len = S::Len;

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        self.share.position(index)
    }

    #[inline(always)]
    fn extent(&self) -> MatrixCoord {
        self.share.extent()
    }

    #[inline(always)]
    fn batch(&self) -> u32 {
        self.map.batch_of_vectors(self.share.batch())
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn source(&self) -> Array<T, S::Len> {
        let mut values = Array::ZERO;
        if self.map.run() >= const { run_len::<T, S>() } {
            with_run!(run_len::<T, S>() as usize * size_of::<T>(), |Run| self.for_each(
                0,
                true,
                #[inline(always)]
                // SAFETY: the map vouches for a run that is inside.
                |run, from: *mut T, is_inside| unsafe {
                    runs_of_mut::<Run, _, _>(&mut values)[run] =
                        global::load_or_zero(from.cast(), is_inside);
                },
            ));
        } else {
            self.for_each(
                0,
                false,
                #[inline(always)]
                |index, from, is_inside| {
                    // SAFETY: the map vouches for an element that is inside.
                    values.set(index, unsafe { global::load_or_zero(from, is_inside) })
                },
            );
        }
        values
    }

    #[inline(always)]
    fn read<U: Element + Pod>(&self, matrix: &Source<U>, at: Projection) -> Array<U, S::Len> {
        self.share.read(matrix, at)
    }
}
