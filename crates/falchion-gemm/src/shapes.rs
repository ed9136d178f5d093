//! Groups that each have their own extents and leading dimensions.

use bytemuck::{Pod, Zeroable};
use falchion_arch::{constants, global};

constants! {
    /// Whether the launch's groups have [`GroupShape`]s.
    pub(crate) const HAS_SHAPES: bool = [false, true];
}

/// One of the groups of [`Problem::with_shapes`](crate::Problem::with_shapes), as it lies in device memory.
#[doc(alias("GemmGrouped", "problem_sizes"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct GroupShape {
    /// The rows of A and D.
    pub m: u32,
    /// The columns of B and of A·B.
    pub n: u32,
    /// The terms of each sum.
    pub k: u32,
    /// It is not read.
    pub reserved: u32,
    /// The leading dimensions of A, B, C and D, in elements.
    pub lds: [u32; 4],
}

// SAFETY: it is eight integers without padding.
unsafe impl Zeroable for GroupShape {}
// SAFETY: as above.
unsafe impl Pod for GroupShape {}

impl GroupShape {
    /// The group of this m, n and k, with the leading dimensions of A, B, C and D.
    pub const fn new([m, n, k]: [u32; 3], lds: [u32; 4]) -> Self {
        Self { m, n, k, reserved: 0, lds }
    }

    /// The shape of this `group` among the `shapes`, if the kernel was loaded for those.
    ///
    /// # Safety
    /// In such a kernel, that shape must be global memory.
    #[inline(always)]
    pub(crate) unsafe fn load(shapes: *const Self, group: u32) -> Option<Self> {
        if !HAS_SHAPES.get() {
            return None;
        }
        // SAFETY: a shape is two aligned vectors.
        let ([m, n, k, _], lds) = unsafe {
            let first = shapes.add(group as usize).cast::<[u32; 4]>();
            (global::load(first), global::load(first.add(1)))
        };
        Some(Self::new([m, n, k], lds))
    }
}
