//! The types of interleaved matrices.

use falchion_core::typenum::{U8, U16};
use falchion_core::{Length, Real, s4, u4};

use crate::Scaled;

/// An element of an interleaved matrix: `i8`, `u8`, `s4` or `u4`. The trait is sealed.
pub trait Interleaved: Real + Scaled<Scalar = f32> {
    /// The elements in a *run*, the 64 bits that a lane moves at once.
    type Run: Length;

    /// The columns in a group, which are four runs: 32 of 8 bits, or 64 of 4 bits.
    const INTERLEAVE: u32 = 256 / Self::BITS;
}

impl Interleaved for i8 {
    type Run = U8;
}

impl Interleaved for u8 {
    type Run = U8;
}

impl Interleaved for s4 {
    type Run = U16;
}

impl Interleaved for u4 {
    type Run = U16;
}
