//! Asynchronous matrix products of a warpgroup, on Hopper's tensor cores. Needs sm_90a.
//!
//! The order is: [`fence`], some [`multiply_add`]s, [`commit`], and later [`wait`] and [`settle`].
//! All 128 threads make each call.
//!
//! ```
//! use falchion_arch::shared::{self, SwizzleMode};
//! use falchion_arch::thread;
//! use falchion_arch::wgmma::{self, Descriptor, KMajor};
//!
//! let warpgroup = || {
//!     shared::base().offset(thread::thread_idx_x()).store(0xffu8);
//!     shared::fence_for_async();
//!     thread::sync_threads();
//!     // With distances of zero, every group of eight lines is the same 128 bytes.
//!     let a = Descriptor::<i8, KMajor>::new(shared::base(), SwizzleMode::None, 0, 0);
//!     let b = Descriptor::<u8, KMajor>::new(shared::base(), SwizzleMode::None, 0, 0);
//!     let mut d = [0; 4];
//!     wgmma::fence();
//!     // SAFETY: nothing else uses `d` until it is settled.
//!     unsafe { wgmma::multiply(&mut d, a, b) };
//!     wgmma::commit();
//!     wgmma::wait::<0>();
//!     wgmma::settle(&mut d);
//!     assert_eq!(d, [32 * -255; 4]);
//! };
//! falchion_emulator::Launch::new([1, 1, 1], [128, 1, 1]).shared_bytes(128).run(&warpgroup)?;
//! # Ok::<(), falchion_emulator::Fault>(())
//! ```

#[cfg(all(target_arch = "nvptx64", target_feature = "sm_90a"))]
#[macro_use]
mod assembly;
mod descriptor;
mod elements;
#[cfg(not(target_arch = "nvptx64"))]
mod emulated;
mod form;
mod fragment;
mod registers;
mod sparse;

pub use descriptor::{AnyMajor, Descriptor, KMajor, Major, MnMajor};
pub use elements::{Input, Multiplies, Sum};
use falchion_core::ElementType;
use form::{Form, Product};
pub use fragment::{
    Fragment, multiply_add_fragment, multiply_fragment, multiply_fragment_or_sibling,
};
pub use registers::Registers;
pub use sparse::{SparseFragment, multiply_sparse};

use crate::sibling::OrSibling;

/// Orders the threads' earlier uses of accumulator registers before the products that follow.
#[inline(always)]
#[track_caller]
pub fn fence() {
    collective!(ptx = asm!("wgmma.fence.sync.aligned;"), emulated = emulated::fence())
}

/// Starts `d += a · b`, where `a` is 64×K, `b` is K×N, K is `256 / A::BITS`, and N is twice the
/// length of `d`.
///
/// Thread `t` holds, in `d[i]`, row `t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8` and column
/// `i / 4 * 8 + t % 4 * 2 + i % 2`.
///
/// | Inputs | Arithmetic | Checked at compile time |
/// |---|---|---|
/// | `f16`, `bf16` | In `f32` | |
/// | `tf32` | In `f32`. The low 13 bits of an input are ignored | K-major |
/// | `e4m3`, `e5m2` | Each term, `d` included, is cut off 13 bits below the largest exponent | K-major |
/// | `i8`, `u8` | Wraps on overflow | K-major. N is 8, 24 or a multiple of 16 |
///
/// `i8` by `u8`, and the reverse, need PTX 8.4 and so driver 550.
///
/// ```compile_fail,E0080
/// # use falchion_arch::{shared::{self, SwizzleMode}, wgmma::*};
/// let bytes = Descriptor::<i8, MnMajor>::new(shared::base(), SwizzleMode::None, 0, 0);
/// unsafe { multiply_add(&mut [0; 4], bytes, bytes) }; // Not K-major.
/// ```
///
/// ```compile_fail,E0080
/// # use falchion_arch::{shared::{self, SwizzleMode}, wgmma::*};
/// let bytes = Descriptor::<i8, KMajor>::new(shared::base(), SwizzleMode::None, 0, 0);
/// unsafe { multiply_add(&mut [0; 20], bytes, bytes) }; // N is 40.
/// ```
///
/// # Safety
/// Until [`settle`] has been called on `d`, it may be used for nothing but further products.
#[inline(always)]
#[track_caller]
#[doc(alias = "wgmma.mma_async")]
pub unsafe fn multiply_add<A: Multiplies<B>, B: Input, MajorA: Major, MajorB: Major>(
    d: &mut impl Registers<Sum = A::Sum>,
    a: Descriptor<A, MajorA>,
    b: Descriptor<B, MajorB>,
) {
    // SAFETY: the caller keeps the registers for products, as `start` requires.
    unsafe { start::<Product<A, B, MajorA, MajorB, true>, _>(d, a.bits(), b.bits()) }
}

/// Starts `d = a · b`, and is otherwise [`multiply_add`].
///
/// A long sum of 8-bit floats stays accurate if it is made of short ones that each begin with this,
/// and are then added in `f32`.
///
/// # Safety
/// Until [`settle`] has been called on `d`, it may be used for nothing but further products.
#[inline(always)]
#[track_caller]
pub unsafe fn multiply<A: Multiplies<B>, B: Input, MajorA: Major, MajorB: Major>(
    d: &mut impl Registers<Sum = A::Sum>,
    a: Descriptor<A, MajorA>,
    b: Descriptor<B, MajorB>,
) {
    // SAFETY: the caller keeps the registers for products, as `start` requires.
    unsafe { start::<Product<A, B, MajorA, MajorB, false>, _>(d, a.bits(), b.bits()) }
}

/// [`multiply_add`] if it `ADDS`, and otherwise [`multiply`], as an [`OrSibling`] instruction.
///
/// # Panics
/// Unless A and B are both `f16`, both `e4m3` or both `i8`.
///
/// # Safety
/// Until [`settle`] has been called on `d`, it may be used for nothing but further products.
#[inline(always)]
#[track_caller]
pub unsafe fn multiply_or_sibling<const ADDS: bool, A, B, MajorA: Major, MajorB: Major>(
    d: &mut impl Registers<Sum = A::Sum>,
    a: Descriptor<A, MajorA>,
    b: Descriptor<B, MajorB>,
) where
    A: Multiplies<B>,
    B: Input,
{
    let is_first_sibling =
        matches!(A::TYPE, ElementType::F16 | ElementType::E4m3 | ElementType::S8);
    assert!(is_first_sibling && A::TYPE == B::TYPE, "`OrSibling` takes `f16`, `e4m3` or `i8`");
    // SAFETY: the caller keeps the registers for products, as `start` requires.
    unsafe { start::<OrSibling<Product<A, B, MajorA, MajorB, ADDS>>, _>(d, a.bits(), b.bits()) }
}

/// Starts the product of the form `F`.
#[inline(always)]
#[track_caller]
unsafe fn start<F: Form, D: Registers>(d: &mut D, a: [u32; 2], b: [u32; 2]) {
    const { form::validate::<F>(D::N) };
    collective!(
        ptx = d.issue::<F>(a, b),
        emulated = emulated::start(
            bytemuck::cast_slice_mut(d.as_mut()),
            emulated::Operand::both::<F>(a, b),
            F::ADDS,
        ),
    )
}

/// Closes the open group of products.
#[inline(always)]
#[track_caller]
pub fn commit() {
    collective!(ptx = asm!("wgmma.commit_group.sync.aligned;"), emulated = emulated::commit())
}

/// Waits for all but the newest `PENDING` groups. Their shared memory may then be reused.
#[inline(always)]
#[track_caller]
pub fn wait<const PENDING: u32>() {
    collective!(
        ptx = asm!("wgmma.wait_group.sync.aligned {};", const PENDING),
        emulated = emulated::wait(PENDING),
    )
}

/// Tells the compiler that `d` is used and changed here, so that it moves no other use across this
/// point. Call it after the [`wait`] that covers the last product into `d`. It is no instruction.
#[inline(always)]
#[track_caller]
#[doc(alias = "warpgroup_fence_operand")]
pub fn settle(d: &mut impl Registers) {
    instruction!(
        ptx = for register in d.as_mut() {
            elements::Register::pin(register);
        },
        emulated = emulated::settle(bytemuck::cast_slice_mut(d.as_mut())),
    )
}
