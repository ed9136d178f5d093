//! Reducing one value of 1 to 16 bytes from each lane. All 32 lanes must make each call.
//!
//! The order is a balanced tree over the lanes: `((0, 1), (2, 3))` and so on, the lower lanes'
//! value always the earlier operand. The identity takes no part.

use bytemuck::Pod;
use falchion_arch::warp::{THREADS, lane_id, shuffle};

use crate::{Operation, words};

/// A division of the warp into equal groups of lanes.
///
/// In a tensor core's accumulator, a row lies in `Lanes::adjacent(4)` and a column in
/// `Lanes::strided(8, 4)`. Made in a `const` block, a bad division fails to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    count: u32,
    stride: u32,
}

impl Lanes {
    /// One group of the whole warp.
    pub const ALL: Self = Self::adjacent(THREADS);

    /// Groups of `count` neighbours, each starting at a multiple of `count`.
    ///
    /// # Panics
    /// Unless `count` is a power of two up to 32.
    #[inline(always)]
    pub const fn adjacent(count: u32) -> Self {
        Self::strided(count, 1)
    }

    /// Groups of `count` lanes that are `stride` apart, within aligned runs of `count * stride`.
    ///
    /// # Panics
    /// Unless both are powers of two, and their product is at most 32.
    #[inline(always)]
    pub const fn strided(count: u32, stride: u32) -> Self {
        assert!(
            count.is_power_of_two()
                && stride.is_power_of_two()
                && count.saturating_mul(stride) <= THREADS,
            "a group's count and stride are powers of two whose product is at most 32"
        );
        Self::unchecked(count, stride)
    }

    /// The lanes in a group.
    #[inline(always)]
    pub const fn count(self) -> u32 {
        self.count
    }

    /// The place of `lane` in its group.
    #[inline(always)]
    pub const fn rank(self, lane: u32) -> u32 {
        lane / self.stride % self.count
    }

    #[inline(always)]
    pub(crate) const fn unchecked(count: u32, stride: u32) -> Self {
        Self { count, stride }
    }
}

/// Gives every lane the result of the whole warp.
#[inline(always)]
pub fn reduce<T: Pod>(operation: impl Operation<T>, value: T) -> T {
    reduce_among(operation, value, Lanes::ALL)
}

/// Gives every lane the result of its group. All lanes must pass the same `lanes`.
#[inline(always)]
pub fn reduce_among<T: Pod>(operation: impl Operation<T>, mut value: T, lanes: Lanes) -> T {
    let (lane, mut distance) = (lane_id(), lanes.stride);
    while distance < lanes.count * lanes.stride {
        let own = words::split(value);
        let other = words::join(
            #[inline(always)]
            |index| shuffle(own[index], lane ^ distance),
        );
        let (earlier, later) = if lane & distance == 0 { (value, other) } else { (other, value) };
        value = operation.combine(earlier, later);
        distance *= 2;
    }
    value
}
