//! What tells one product instruction from another, apart from its width.

use core::marker::PhantomData;

use falchion_core::{Element, ElementType};

use super::{Input, Major};

/// An instruction, as types and constants.
pub trait Form {
    type A: Input;
    type B: Input;
    type MajorA: Major;
    type MajorB: Major;

    /// Whether the product is added to the accumulator, or replaces it.
    const ADDS: bool;
    const IS_INTEGER: bool = matches!(Self::A::TYPE, ElementType::S8 | ElementType::U8);
}

/// The [`Form`] with these parts.
pub struct Product<A, B, MajorA, MajorB, const ADDS: bool>(PhantomData<(A, B, MajorA, MajorB)>);

impl<A: Input, B: Input, MajorA: Major, MajorB: Major, const ADDS: bool> Form
    for Product<A, B, MajorA, MajorB, ADDS>
{
    type A = A;
    type B = B;
    type MajorA = MajorA;
    type MajorB = MajorB;

    const ADDS: bool = ADDS;
}

/// Panics unless the hardware has this form with `n` columns.
pub const fn validate<F: Form>(n: u32) {
    assert!(
        F::A::BITS == 16 || F::MajorA::IS_K && F::MajorB::IS_K,
        "`wgmma` reads only `f16` and `bf16` MN-major: other operands must be K-major"
    );
    assert!(
        !F::IS_INTEGER || n <= 24 || n.is_multiple_of(16),
        "`wgmma` on integers needs an N of 8, 24 or a multiple of 16"
    );
}
