//! Products whose A comes from registers.

use core::marker::PhantomData;

use falchion_core::ElementType;

#[cfg(not(target_arch = "nvptx64"))]
use super::emulated;
use super::form::{Form, Product};
use super::{Descriptor, Input, KMajor, Major, Multiplies, Registers};
use crate::sibling::OrSibling;

/// One thread's part of a 64×16 operand A of `f16` or `bf16`.
///
/// Its eight elements lie as the first eight of an accumulator do, two to a word.
///
/// ```
/// use falchion_arch::shared::{self, SwizzleMode};
/// use falchion_arch::thread;
/// use falchion_arch::wgmma::{self, Descriptor, Fragment, KMajor};
/// use falchion_core::f16;
///
/// let warpgroup = || {
///     shared::base().offset(thread::thread_idx_x()).store(f16::from_f32(3.0));
///     shared::fence_for_async();
///     thread::sync_threads();
///     // Ones in the thread's upper row, and twos in its lower.
///     let rows = [1.0, 1.0, 2.0, 2.0, 1.0, 1.0, 2.0, 2.0].map(f16::from_f32);
///     let a = Fragment::<f16>::new(bytemuck::cast(rows));
///     let b = Descriptor::<f16, KMajor>::new(shared::base(), SwizzleMode::None, 0, 0);
///     let mut d = [0.0; 4];
///     wgmma::fence();
///     // SAFETY: nothing else uses `d` until it is settled.
///     unsafe { wgmma::multiply_fragment(&mut d, a, b) };
///     wgmma::commit();
///     wgmma::wait::<0>();
///     wgmma::settle(&mut d);
///     assert_eq!(d, [48.0, 48.0, 96.0, 96.0]);
/// };
/// falchion_emulator::Launch::new([1, 1, 1], [128, 1, 1]).shared_bytes(256).run(&warpgroup)?;
/// # Ok::<(), falchion_emulator::Fault>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Fragment<T>([u32; 4], PhantomData<T>);

impl<T: Input> Fragment<T> {
    /// A fragment of zeros.
    pub const ZERO: Self = Self([0; 4], PhantomData);

    /// The fragment of these words. Make it before the [`fence`](super::fence) of its products: the
    /// compiler then computes it before that too.
    #[inline(always)]
    pub fn new(words: [u32; 4]) -> Self {
        let pinned = instruction!(
            ptx = {
                let [mut a, mut b, mut c, mut d] = words;
                asm!("/* {} {} {} {} */", inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d);
                [a, b, c, d]
            },
            emulated = words,
        );
        Self(pinned, PhantomData)
    }

    /// The fragment's four registers.
    #[inline(always)]
    pub const fn words(self) -> [u32; 4] {
        self.0
    }
}

/// Starts a [`multiply_add`](super::multiply_add) whose A is in registers.
///
/// # Safety
/// Until [`settle`](super::settle) has been called on `d`, it may be used for nothing but further
/// products.
#[inline(always)]
#[track_caller]
pub unsafe fn multiply_add_fragment<A: Multiplies<B>, B: Input, MajorB: Major>(
    d: &mut impl Registers<Sum = A::Sum>,
    a: Fragment<A>,
    b: Descriptor<B, MajorB>,
) {
    // SAFETY: the caller keeps the registers for products, as `start` requires.
    unsafe { start::<Product<A, B, KMajor, MajorB, true>, _>(d, a.0, b.bits()) }
}

/// Starts a [`multiply`](super::multiply) whose A is in registers.
///
/// # Safety
/// As for [`multiply_add_fragment`].
#[inline(always)]
#[track_caller]
pub unsafe fn multiply_fragment<A: Multiplies<B>, B: Input, MajorB: Major>(
    d: &mut impl Registers<Sum = A::Sum>,
    a: Fragment<A>,
    b: Descriptor<B, MajorB>,
) {
    // SAFETY: the caller keeps the registers for products, as `start` requires.
    unsafe { start::<Product<A, B, KMajor, MajorB, false>, _>(d, a.0, b.bits()) }
}

/// [`multiply_add_fragment`] if it `ADDS`, and otherwise [`multiply_fragment`], as an [`OrSibling`] instruction.
///
/// # Safety
/// As for [`multiply_add_fragment`].
#[inline(always)]
#[track_caller]
pub unsafe fn multiply_fragment_or_sibling<
    const ADDS: bool,
    A: Multiplies<B>,
    B: Input,
    MajorB: Major,
>(
    d: &mut impl Registers<Sum = A::Sum>,
    a: Fragment<A>,
    b: Descriptor<B, MajorB>,
) {
    const { assert!(matches!(A::TYPE, ElementType::F16), "`OrSibling` takes a fragment of `f16`") };
    // SAFETY: the caller keeps the registers for products, as `start` requires.
    unsafe { start::<OrSibling<Product<A, B, KMajor, MajorB, ADDS>>, _>(d, a.0, b.bits()) }
}

#[inline(always)]
#[track_caller]
unsafe fn start<F: Form, D: Registers>(d: &mut D, a: [u32; 4], b: [u32; 2]) {
    const { assert!(size_of::<F::A>() == 2, "`wgmma` takes only `f16` and `bf16` from registers") };
    collective!(
        ptx = d.issue_from_registers::<F>(a, b),
        emulated = emulated::start_from_registers(
            bytemuck::cast_slice_mut(d.as_mut()),
            a,
            emulated::Operand::both::<F>([0; 2], b),
            F::ADDS,
        ),
    )
}
