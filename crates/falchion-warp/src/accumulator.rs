//! An atom repeated over a tile, and the accumulators that a thread holds of it.

use core::fmt;

use bytemuck::{Pod, Zeroable};
use falchion_arch::mma::Operation;
use falchion_arch::{Arch, thread};
use falchion_core::{ConvertFrom, Element, GemmCoord, MatrixCoord};
use falchion_layout::Layout;

use crate::sealed::Sealed;

/// The product of one warp or warpgroup. The trait is sealed.
#[doc(alias = "TiledMMA")]
pub trait TiledMma: Sealed + 'static {
    /// The elements of A.
    type ElementA: Element;
    /// The elements of B.
    type ElementB: Element;
    /// The elements of the accumulator.
    type Sum: ConvertFrom<Self::Sum> + Pod;
    #[doc(hidden)]
    type Registers: Pod;

    /// The oldest architecture that has the instruction.
    const ARCH: Arch;
    /// What stands for the product of two elements.
    const OPERATION: Operation = Operation::Multiply;
    /// Whether the instruction is an [`OrSibling`](crate::OrSibling).
    const HAS_SIBLINGS: bool = false;
    /// The shape of one instruction.
    const INSTRUCTION: GemmCoord;
    /// The threads that share the accumulator.
    const THREADS: u32;
    /// The extent of the accumulator.
    const EXTENT: MatrixCoord;
    /// (thread, value) to the column-major index of that element of the accumulator.
    #[doc(alias = "CLayout")]
    const ACCUMULATOR: Layout;
    /// A thread's values come in runs of this many neighbours in a row.
    const RUN: u32;

    /// Where a thread's first value lies. Its other values lie at [`value_offset`](Self::value_offset) from
    /// there, which is the same for all threads and so known at compile time.
    #[inline(always)]
    fn thread_offset(thread: u32) -> MatrixCoord {
        coordinate::<Self>(const { &Self::ACCUMULATOR.mode(0) }.at32(thread))
    }

    /// Where a value lies, from its thread's first.
    #[inline(always)]
    fn value_offset(value: u32) -> MatrixCoord {
        coordinate::<Self>(const { &Self::ACCUMULATOR.mode(1) }.at32(value))
    }
}

/// What an epilogue must know of a mainloop to keep values in registers across it.
pub trait RegisterUse {
    /// The registers that a thread of the mainloop cannot spare, beside its accumulators and addresses.
    const EXTRA_REGISTERS: u32;
}

/// A mainloop that needs no more than its accumulators.
impl RegisterUse for () {
    const EXTRA_REGISTERS: u32 = 0;
}

#[inline(always)]
fn coordinate<M: TiledMma + ?Sized>(index: u32) -> MatrixCoord {
    MatrixCoord::new(index % M::EXTENT.row, index / M::EXTENT.row)
}

/// One thread's share of a product, in registers.
///
/// Indices must be constants once loops are unrolled, and every function that takes an accumulator must be
/// `#[inline(always)]`, or the accumulator moves to local memory.
#[doc(alias("FragmentC", "accumulators"))]
pub struct Accumulator<M: TiledMma>(pub(crate) M::Registers);

impl<M: TiledMma> Accumulator<M> {
    /// The values that a thread holds.
    pub const LEN: u32 = M::EXTENT.row * M::EXTENT.column / M::THREADS;

    /// An accumulator of zeros.
    #[inline(always)]
    pub fn zero() -> Self {
        Self(Zeroable::zeroed())
    }

    /// Where this thread's first value lies in the tile.
    #[inline(always)]
    pub fn thread_offset() -> MatrixCoord {
        M::thread_offset(thread::thread_idx_x() % M::THREADS)
    }

    /// The values, in the order of [`TiledMma::value_offset`].
    #[inline(always)]
    pub fn sums(&self) -> &[M::Sum] {
        bytemuck::cast_slice(core::slice::from_ref(&self.0))
    }

    /// The values, mutably.
    #[inline(always)]
    pub fn sums_mut(&mut self) -> &mut [M::Sum] {
        bytemuck::cast_slice_mut(core::slice::from_mut(&mut self.0))
    }
}

impl<M: TiledMma> fmt::Debug for Accumulator<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Accumulator").field(&self.sums()).finish()
    }
}
