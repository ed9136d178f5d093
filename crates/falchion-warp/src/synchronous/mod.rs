//! Products of one warp, which loads its operands from shared memory into registers.

mod atom;
mod conjugate;
mod layout;
mod multiplicand;
mod packed;
pub(crate) mod rules;
mod simt;
mod tensor_op;

pub use atom::{ComplexMma, HopperTf32, WarpAtom};
pub use conjugate::CONJUGATED;
pub use layout::MultiplicandLayout;
pub use multiplicand::Multiplicand;
pub use simt::Simt;
pub use tensor_op::TensorOp;

use crate::{Accumulator, OperandTile, TiledMma};

/// The product of one warp, in two halves that a mainloop can overlap: loading fragments, and
/// multiplying them. All 32 lanes make each call. The trait is sealed.
pub trait WarpMma: TiledMma + Sized {
    /// One lane's share of A and B, over [`DEPTH`](Self::DEPTH) of K.
    type Fragments: Copy;

    /// How much of K one load covers.
    const DEPTH: u32;
    /// The registers that one load fills.
    const FRAGMENT_REGISTERS: u32 = size_of::<Self::Fragments>() as u32 / 4;
    #[doc(hidden)]
    const READS: layout::Reads;

    /// Loads the fragments that start `k` further along both operands.
    #[track_caller]
    fn load<A, B>(a: Multiplicand<Self, A>, b: Multiplicand<Self, B>, k: u32) -> Self::Fragments
    where
        A: OperandTile<Element = Self::ElementA>,
        B: OperandTile<Element = Self::ElementB>;

    /// Adds the product of the `fragments` to `accumulator`.
    #[track_caller]
    fn multiply_add(fragments: &Self::Fragments, accumulator: &mut Accumulator<Self>);
}
