//! An atom repeated over a tile, and the finished sums that a thread holds.

use core::marker::PhantomData;

use falchion_arch::thread;
use falchion_arch::wgmma::Registers;
use falchion_core::MatrixCoord;

use crate::atom::{MmaAtom, sealed};

/// The product of one group of threads: an atom, repeated down the rows. The trait is sealed.
pub trait TiledMma: sealed::Sealed + 'static {
    /// The instruction.
    type Atom: MmaAtom;
    #[doc(hidden)]
    type Stack: AsRef<[AtomRegisters<Self>]> + AsMut<[AtomRegisters<Self>]>;
    #[doc(hidden)]
    const ZERO: Self::Stack;

    /// How many atoms are stacked.
    const REPEATS: u32;
    /// The extent of the accumulator.
    const EXTENT: MatrixCoord =
        MatrixCoord::new(Self::REPEATS * Self::Atom::SHAPE.m, Self::Atom::SHAPE.n);
}

type AtomRegisters<M> = <<M as TiledMma>::Atom as MmaAtom>::Registers;

/// `REPEATS` of the atom `A`, one below the other.
#[derive(Debug)]
pub struct Repeated<A, const REPEATS: usize>(PhantomData<A>);

impl<A: MmaAtom, const REPEATS: usize> sealed::Sealed for Repeated<A, REPEATS> {}

impl<A: MmaAtom, const REPEATS: usize> TiledMma for Repeated<A, REPEATS> {
    type Atom = A;
    type Stack = [A::Registers; REPEATS];
    const ZERO: Self::Stack = [A::Registers::ZERO; REPEATS];
    const REPEATS: u32 = REPEATS as u32;
}

/// One thread's share of a finished product, in registers.
///
/// Its values come in pairs that are neighbours in a row. Indices must be constants once loops are
/// unrolled, and every function that takes it must be `#[inline(always)]`, or it moves to memory.
pub struct Accumulator<M: TiledMma>(pub(crate) M::Stack);

impl<M: TiledMma> Accumulator<M> {
    /// The pairs that a thread holds of each atom.
    pub const PAIRS: u32 = M::Atom::SHAPE.m * M::Atom::SHAPE.n / M::Atom::THREADS / 2;

    /// Where this thread's first pair lies in the tile.
    #[inline(always)]
    pub fn thread_offset() -> MatrixCoord {
        M::Atom::thread_offset(thread::thread_idx_x() % M::Atom::THREADS)
    }

    /// Where a pair lies, from the thread's first.
    #[inline(always)]
    pub fn pair_offset(repeat: u32, pair: u32) -> MatrixCoord {
        MatrixCoord::new(repeat * M::Atom::SHAPE.m, 0) + M::Atom::value_offset(2 * pair)
    }

    /// One pair of one atom.
    #[inline(always)]
    pub fn pair(&self, repeat: u32, pair: u32) -> [f32; 2] {
        let values = self.0.as_ref()[repeat as usize].as_ref();
        [values[2 * pair as usize], values[2 * pair as usize + 1]]
    }

    /// Replaces each pair by `map` of it and of its [`pair_offset`](Self::pair_offset).
    #[inline(always)]
    pub fn map_pairs(&mut self, mut map: impl FnMut([f32; 2], MatrixCoord) -> [f32; 2]) {
        for repeat in 0..M::REPEATS {
            let (pairs, _) = self.0.as_mut()[repeat as usize].as_mut().as_chunks_mut();
            for index in 0..Self::PAIRS {
                let pair = &mut pairs[index as usize];
                *pair = map(*pair, Self::pair_offset(repeat, index));
            }
        }
    }
}
