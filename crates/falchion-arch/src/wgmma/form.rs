//! What tells one product instruction from another, apart from its width.

use core::marker::PhantomData;

use falchion_core::{Element, ElementType};

use super::{Input, Major};
use crate::constant;
use crate::sibling::{OrSibling, SIBLING_INPUTS};

/// An instruction, as types and constants.
pub trait Form {
    type A: Input;
    type B: Input;
    type MajorA: Major;
    type MajorB: Major;

    /// Whether the product is added to the accumulator, or replaces it.
    const ADDS: bool;
    /// The id of the load-time constant that can replace A and B with their siblings.
    const SIBLINGS: u32 = constant::NONE;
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

impl<F: Form> Form for OrSibling<F> {
    type A = F::A;
    type B = F::B;
    type MajorA = F::MajorA;
    type MajorB = F::MajorB;

    const ADDS: bool = F::ADDS;
    const SIBLINGS: u32 = constant::id::<SIBLING_INPUTS>();
}

/// Panics unless the hardware has this form with `n` columns.
pub const fn validate<F: Form>(n: u32) {
    assert!(
        F::A::BITS == 16 || is_always_k::<F::MajorA>() && is_always_k::<F::MajorB>(),
        "`wgmma` reads only `f16` and `bf16` MN-major: other operands must be K-major"
    );
    assert!(
        !F::IS_INTEGER || n <= 24 || n.is_multiple_of(16),
        "`wgmma` on integers needs an N of 8, 24 or a multiple of 16"
    );
}

const fn is_always_k<M: Major>() -> bool {
    M::IS_K && !M::CAN_TURN
}
