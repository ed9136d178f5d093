//! The arithmetic behind the named layouts, as `const fn`s of plain numbers.
//!
//! A formula is a layout's checked parameters. All have the same five methods, which take the
//! stride as an argument: `offset`, `inverse`, `packed`, `capacity` and `check`. None panics:
//! offsets wrap, and strides and capacities saturate, on input that `check` or the limit on
//! capacity refuses.

mod blocked;
mod multiplicand;
mod swapped_chunks;
mod tensor_4d;
mod vector;
mod volta;

pub(crate) use blocked::Blocked;
pub(crate) use multiplicand::Multiplicand;
pub(crate) use swapped_chunks::SwappedChunks;
pub(crate) use tensor_4d::Tensor4D;
pub(crate) use vector::Vector;
pub(crate) use volta::{VoltaCongruous, VoltaCrosswise};

use crate::ValidityError;
use crate::attempt::attempt;
use crate::validity::{Expected, require};

/// `index · stride + rest`, wrapping.
#[inline(always)]
const fn step(index: u32, stride: u64, rest: u64) -> u64 {
    (index as u64).wrapping_mul(stride).wrapping_add(rest)
}

/// Undoes [`step`]: the index and the rest.
#[inline(always)]
const fn unstep(offset: u64, stride: u64) -> (u32, u64) {
    match offset.checked_div(stride) {
        Some(index) => (index as u32, offset % stride),
        None => (0, offset),
    }
}

/// `count · stride`, saturating.
#[inline(always)]
const fn span(count: u32, stride: u64) -> u64 {
    (count as u64).saturating_mul(stride)
}

/// `extent` rounded up to a multiple of `unit`.
#[inline(always)]
const fn round_up(extent: u32, unit: u32) -> u64 {
    span(extent.div_ceil(unit), unit as u64)
}

/// How many elements of `element_bits` make a vector of `vector_bits`.
const fn vector_length(element_bits: u32, vector_bits: u32) -> Result<u32, ValidityError> {
    attempt!(require(
        element_bits as u64,
        Expected::PowerOfTwo { least: 1, most: vector_bits as u64 },
        "the element size in bits must be a power of two, and no more than a vector"
    ));
    Ok(vector_bits / element_bits)
}
