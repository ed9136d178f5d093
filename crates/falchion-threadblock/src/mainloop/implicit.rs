//! Operands that are no matrices in memory, such as the patches of an image.

use core::marker::PhantomData;
use core::ops::Range;

use falchion_arch::shared::SharedPtr;
use falchion_arch::thread;
use falchion_arch::wgmma::Major;
use falchion_warp::{Accumulator, OperandTile};

use super::feed::{Accesses, Feeding, Iterators, Staged};
use super::ring::rings;
use super::{Mainloop, WarpConfig};
use crate::config::{TileA, TileB};
use crate::scheduler::Work;
use crate::thread_map::ThreadMap;

/// Says where each access to A and to B lies, for a synchronous mainloop. It crosses the launch.
///
/// An access is 16 bytes along the contiguous axis that the configuration gives its operand, or one element if that
/// [is unaligned](crate::GemmConfig::IS_UNALIGNED). Every k-tile asks anew, and the compiler moves out of the loop what does
/// not depend on K. Make every method `#[inline(always)]`.
///
/// # Safety
/// Each address must be aligned to an access. One that is said to be inside must be readable global memory.
#[doc(alias("ImplicitGemm", "Conv2dFpropActivationTileAccessIterator"))]
pub unsafe trait ImplicitOperands: Copy {
    /// The operands of one batch.
    type Batch: Copy;

    /// Works out what all accesses of the `batch` with this number share.
    fn batch<C: WarpConfig>(&self, batch: u32) -> Self::Batch;
    /// Where the batch's K ends. Nothing from there on is read.
    fn terms<C: WarpConfig>(&self, batch: &Self::Batch) -> u32;
    /// The address of the access at this `row` and `k` of A, and whether it is inside. Otherwise it stands for zeros.
    fn a<C: WarpConfig>(&self, batch: &Self::Batch, row: u32, k: u32) -> (*const u8, bool);
    /// As [`a`](Self::a), for a `column` of B.
    fn b<C: WarpConfig>(&self, batch: &Self::Batch, column: u32, k: u32) -> (*const u8, bool);
}

/// A mainloop that takes [`ImplicitOperands`]: [`DoubleBuffered`](super::DoubleBuffered) or
/// [`Multistage`](super::Multistage).
pub trait ImplicitMainloop: Mainloop {
    /// As [`Mainloop::multiply`], for the k-tiles of `work`.
    fn multiply_implicit<C: WarpConfig>(
        operands: &impl ImplicitOperands,
        work: &Work,
        shared: SharedPtr<u8>,
    ) -> Accumulator<C::Mma>;
}

/// The calling thread's feeds for `work`, and the number of their k-tiles.
#[inline(always)]
pub(super) fn feeds<C: WarpConfig>(
    operands: &impl ImplicitOperands,
    work: &Work,
    shared: SharedPtr<u8>,
) -> ((impl Feeding, impl Feeding), u32) {
    let (batch, [of_a, of_b]) = (operands.batch::<C>(work.batch), rings::<C>(shared));
    let end = operands.terms::<C>(&batch).min(work.k_tiles.end * C::TILE.k);
    let terms = (work.k_tiles.start * C::TILE.k).min(end)..end;
    let a = feed::<C, TileA<C>, _>(
        #[inline(always)]
        move |row, k| operands.a::<C>(&batch, row, k),
        (work.corner.row, &terms),
        of_a,
    );
    let b = feed::<C, TileB<C>, _>(
        #[inline(always)]
        move |column, k| operands.b::<C>(&batch, column, k),
        (work.corner.column, &terms),
        of_b,
    );
    ((a, b), (terms.end - terms.start).div_ceil(C::TILE.k))
}

#[inline(always)]
fn feed<C: WarpConfig, O: OperandTile, Locate: Fn(u32, u32) -> (*const u8, bool)>(
    locate: Locate,
    (mn, terms): (u32, &Range<u32>),
    ring: SharedPtr<u8>,
) -> Iterators<C, O, Located<C, O, Locate>> {
    const { assert!(!O::Major::CAN_TURN, "an implicit operand needs a fixed order") };
    let thread = thread::opaque(thread::thread_idx_x());
    let start = const { &Staged::<C, O>::PARTITION }.start(thread);
    let [own_mn, own_k] = mn_and_k::<O>(start.h, start.w);
    let first = [mn + own_mn, terms.start + own_k];
    Iterators::new(Located { locate, first, k_end: terms.end, tile: PhantomData }, ring, thread)
}

/// The accesses that a function locates.
struct Located<C, O, Locate> {
    locate: Locate,
    /// The M or N and the K of the thread's first access.
    first: [u32; 2],
    k_end: u32,
    tile: PhantomData<(C, O)>,
}

impl<C, O, Locate> Accesses for Located<C, O, Locate>
where
    C: WarpConfig,
    O: OperandTile,
    Locate: Fn(u32, u32) -> (*const u8, bool),
{
    #[inline(always)]
    fn for_each_access(&self, mut visit: impl FnMut(u32, *const u8, bool)) {
        let partition = const { &Staged::<C, O>::PARTITION };
        for access in 0..const { Staged::<C, O>::PARTITION.accesses() } {
            let step = partition.offset(access);
            let [mn, k] = mn_and_k::<O>(step.h, step.w);
            let (mn, k) = (self.first[0] + mn, self.first[1] + k);
            let (address, is_inside) = (self.locate)(mn, k);
            visit(access, address, is_inside & (k < self.k_end));
        }
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.first[1] += O::K;
    }
}

#[inline(always)]
fn mn_and_k<O: OperandTile>(strided: u32, contiguous: u32) -> [u32; 2] {
    if O::Major::IS_K { [strided, contiguous] } else { [contiguous, strided] }
}
