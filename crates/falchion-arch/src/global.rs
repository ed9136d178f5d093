//! Loads and stores of global memory, of 1, 2, 4, 8 or 16 bytes.
//!
//! Dereferencing a pointer works too, but gives a slower generic access on the GPU and is not
//! checked by the emulator.

use bytemuck::Pod;

/// Reads a `T` with one instruction.
///
/// # Safety
/// `pointer` must be valid global memory, aligned to the *size* of `T`.
#[inline(always)]
#[track_caller]
pub unsafe fn load<T: Pod>(pointer: *const T) -> T {
    instruction!(
        ptx = load!(T, "global", reg64, pointer),
        emulated = {
            let bytes = const { crate::instruction::access_bytes::<T>() };
            emulator::global::require_valid(pointer.addr(), bytes, bytes);
            // SAFETY: the pointer is aligned and inside a live buffer.
            unsafe { pointer.read() }
        },
    )
}

/// Writes a `T` with one instruction.
///
/// # Safety
/// As for [`load`], and no other thread may access the same bytes without an order between the two.
#[inline(always)]
#[track_caller]
pub unsafe fn store<T: Pod>(pointer: *mut T, value: T) {
    instruction!(
        ptx = store!(T, "global", reg64, pointer, value),
        emulated = {
            let bytes = const { crate::instruction::access_bytes::<T>() };
            emulator::global::require_valid(pointer.addr(), bytes, bytes);
            // SAFETY: the pointer is aligned and inside a live buffer.
            unsafe { pointer.write(value) }
        },
    )
}
