//! Matrix products of a warp on the tensor cores (`mma.sync`), with all operands in registers.
//!
//! Each instruction is a type that implements [`Mma`].
//!
//! # Fragments
//!
//! One rule places the elements of every instruction here. Let `g` be `lane / 4`, `t` be `lane % 4`,
//! `h` be `M / 8`, and `e` the number of input elements in a register, lowest bits first.
//!
//! | Operand | Part | Row | Column |
//! |---|---|---|---|
//! | A, M×K | Element `i` of register `r` | `g + 8 * (r % h)` | `(4 * (r / h) + t) * e + i` |
//! | B, K×N | Element `i` of register `r` | `(4 * r + t) * e + i` | `g` |
//! | C, M×N | Element `i` | `g + 8 * (i / 2)` | `2 * t + i % 2` |
//!
//! So a 32-bit register of A or B is what [`matrix::load`](crate::matrix::load) gives for eight
//! lines of 16 bytes along K.
//!
//! ```
//! use falchion_arch::mma::{Mma, S8M8N8K16};
//!
//! let warp = || assert_eq!(S8M8N8K16::multiply_add([0x0101_0101], [0x0202_0202], [0, 5]), [32, 37]);
//! falchion_emulator::Launch::new([1, 1, 1], [32, 1, 1]).run(&warp)?;
//! # Ok::<(), falchion_emulator::Fault>(())
//! ```

#[cfg(not(target_arch = "nvptx64"))]
mod emulated;
mod sparse;
mod table;

use bytemuck::Pod;
use falchion_core::{GemmCoord, Real};
pub use sparse::SparseMma;
pub use table::*;

use crate::Arch;

/// One `mma.sync` instruction. The trait is sealed.
#[doc(alias = "mma.sync")]
pub trait Mma: Copy + Send + Sync + 'static + sealed::Sealed {
    /// M, N and K.
    const SHAPE: GemmCoord;
    /// The oldest architecture that has it. ptxas rejects it in a kernel for an older one.
    const ARCH: Arch;
    /// What stands for the product of two elements.
    const OPERATION: Operation;
    /// Whether it is an [`OrSibling`](crate::sibling::OrSibling).
    const HAS_SIBLINGS: bool = false;

    /// The elements of A.
    type ElementA: Real;
    /// The elements of B.
    type ElementB: Real;
    /// The elements of C and of the result.
    type ElementC: Real;

    /// One lane's share of A: an array of `u32`, or of `f64`.
    type RegistersA: Pod;
    /// One lane's share of B: an array of `u32`, or of `f64`.
    type RegistersB: Pod;
    /// One lane's share of C: an array of its elements, or of `u32` for pairs of `f16`.
    type RegistersC: Pod;

    /// This lane's share of `a · b + c`. All 32 lanes make the call.
    ///
    /// Integers wrap on overflow. The low 13 bits of a `tf32` are ignored.
    #[track_caller]
    fn multiply_add(
        a: Self::RegistersA,
        b: Self::RegistersB,
        c: Self::RegistersC,
    ) -> Self::RegistersC;
}

/// How an element of A and one of B give a term of the sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// The product of the two elements.
    Multiply,
    /// 1 if two bits differ.
    Xor,
    /// 1 if two bits are both set.
    And,
}

mod sealed {
    pub trait Sealed {}
}
