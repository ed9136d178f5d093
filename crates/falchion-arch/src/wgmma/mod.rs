//! Asynchronous matrix products of a warpgroup, on Hopper's tensor cores. Needs sm_90a.
//!
//! The order is: [`fence`], some [`multiply_add`]s, [`commit`], and later [`wait`] and [`settle`].
//! All 128 threads make each call.

mod descriptor;
#[cfg(not(target_arch = "nvptx64"))]
mod emulated;
mod registers;

pub use descriptor::{Descriptor, Input, KMajor, Major, MnMajor};
pub use registers::Registers;

/// Orders the threads' earlier uses of accumulator registers before the products that follow.
#[inline(always)]
#[track_caller]
pub fn fence() {
    collective!(ptx = asm!("wgmma.fence.sync.aligned;"), emulated = emulated::fence())
}

/// Starts `d += a · b`, where `a` is 64×16, `b` is 16×N, and N is twice the length of `d`.
///
/// Thread `t` holds, in `d[i]`, row `t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8` and column
/// `i / 4 * 8 + t % 4 * 2 + i % 2`.
///
/// # Safety
/// Until [`settle`] has been called on `d`, it may be used for nothing but further products.
#[inline(always)]
#[track_caller]
pub unsafe fn multiply_add<T: Input, A: Major, B: Major>(
    d: &mut impl Registers,
    a: Descriptor<T, A>,
    b: Descriptor<T, B>,
) {
    collective!(
        ptx = d.multiply_add::<T, A, B>(a.bits(), b.bits()),
        emulated =
            emulated::multiply_add(d.as_mut(), emulated::Operand::of(a), emulated::Operand::of(b)),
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
pub fn settle(d: &mut impl Registers) {
    instruction!(ptx = d.pin(), emulated = emulated::settle(d.as_mut()))
}
