//! Products whose A is 2:4 sparse, and comes from registers. They need PTX 8.2, and so driver 535.

use falchion_core::ElementType;

#[cfg(not(target_arch = "nvptx64"))]
use super::emulated;
use super::form::{Form, Product};
use super::{Descriptor, Fragment, Input, KMajor, Registers};
use crate::sibling::OrSibling;

/// One thread's part of 64 rows by 64 bytes of A, in which each aligned four elements keep two.
///
/// The values lie as those of a dense operand of half the depth, and the metadata as for
/// [`SparseMma`](crate::mma::SparseMma), with a warp for each 16 rows.
#[derive(Clone, Copy, Debug)]
pub struct SparseFragment<T>(Fragment<T>, u32);

impl<T: Input> SparseFragment<T> {
    /// The fragment of these words. As any [`Fragment`], it is made before the fence of its products.
    #[inline(always)]
    pub fn new(values: [u32; 4], metadata: u32) -> Self {
        let pinned = instruction!(
            ptx = {
                let mut word = metadata;
                asm!("/* {} */", inout(reg32) word);
                word
            },
            emulated = metadata,
        );
        Self(Fragment::new(values), pinned)
    }
}

/// Starts `d += a · b` if it `ADDS`, and otherwise `d = a · b`, over twice the depth of a dense product.
///
/// It is an [`OrSibling`] instruction of `f16`, `e4m3` or `i8`, whose N is a multiple of 16. Elements of B that
/// meet no kept value are not read, so they may be NaN.
///
/// # Safety
/// Until [`settle`](super::settle) has been called on `d`, it may be used for nothing but further products.
#[inline(always)]
#[track_caller]
#[doc(alias = "wgmma.mma_async.sp")]
pub unsafe fn multiply_sparse<const ADDS: bool, T: Input, D: Registers<Sum = T::Sum>>(
    d: &mut D,
    a: SparseFragment<T>,
    b: Descriptor<T, KMajor>,
) {
    const {
        assert!(
            matches!(T::TYPE, ElementType::F16 | ElementType::E4m3 | ElementType::S8),
            "a sparse product takes `f16`, `e4m3` or `i8`, which stand for their siblings too"
        );
        assert!(D::N.is_multiple_of(16), "a sparse product's N is a multiple of 16");
    };
    // SAFETY: the caller keeps the registers for products, as `start` requires.
    unsafe {
        start::<OrSibling<Product<T, T, KMajor, KMajor, ADDS>>, D>(d, a.0.words(), a.1, b.bits())
    }
}

#[inline(always)]
#[track_caller]
unsafe fn start<F: Form, D: Registers>(d: &mut D, a: [u32; 4], metadata: u32, b: [u32; 2]) {
    collective!(
        ptx = d.issue_sparse::<F>([a[0], a[1], a[2], a[3], metadata], b),
        emulated = emulated::start_sparse(
            bytemuck::cast_slice_mut(d.as_mut()),
            (a, metadata),
            emulated::Operand::both::<F>([0; 2], b),
            F::ADDS,
        ),
    )
}
