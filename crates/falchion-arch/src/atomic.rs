//! Changes to global memory that threads of any block may make at the same time.
//!
//! They order no other access. [`global::fetch_add`](crate::global::fetch_add) does.

use bytemuck::Pod;

/// Replaces the value at `pointer`, of 4 or 8 bytes, with `change` of it. If another thread comes in
/// between, `change` is called again.
///
/// # Safety
/// `pointer` must be valid global memory, aligned to the *size* of `T`. Any access to it but this
/// module's must be ordered before or after this one.
#[inline(always)]
#[track_caller]
pub unsafe fn update<T: Pod>(pointer: *mut T, change: impl Fn(T) -> T) {
    const { assert!(matches!(size_of::<T>(), 4 | 8), "an atomic value has 4 or 8 bytes") };
    // SAFETY: the caller vouches for the pointer.
    let mut old = unsafe { load(pointer) };
    loop {
        let mut new = 0u64;
        let value = change(bytemuck::pod_read_unaligned(&old.to_le_bytes()[..size_of::<T>()]));
        bytemuck::bytes_of_mut(&mut new)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
        // SAFETY: as above.
        let found = if new == old { old } else { unsafe { compare_and_swap(pointer, old, new) } };
        if found == old {
            return;
        }
        old = found;
    }
}

/// Adds `value` without waiting for the result. On a GPU, subnormals count as zero.
///
/// # Safety
/// As for [`update`].
#[inline(always)]
#[track_caller]
#[doc(alias = "atomicAdd")]
pub unsafe fn add(pointer: *mut f32, value: f32) {
    instruction!(
        ptx = asm!("red.relaxed.gpu.global.add.f32 [{}], {};", in(reg64) pointer, in(reg32) value),
        // SAFETY: `update` requires of `pointer` what this function does.
        emulated = unsafe { update(pointer, |sum| sum + value) },
    )
}

/// # Safety
/// As for [`update`].
#[inline(always)]
#[track_caller]
unsafe fn load<T>(pointer: *mut T) -> u64 {
    instruction!(
        ptx = {
            let bits;
            match size_of::<T>() {
                4 => {
                    asm!("ld.relaxed.gpu.global.u32 {}, [{}];", out(reg64) bits, in(reg64) pointer)
                }
                _ => {
                    asm!("ld.relaxed.gpu.global.u64 {}, [{}];", out(reg64) bits, in(reg64) pointer)
                }
            }
            bits
        },
        // SAFETY: the caller vouches for `pointer`, and swapping 0 for 0 changes nothing.
        emulated = unsafe { compare_and_swap(pointer, 0, 0) },
    )
}

/// Writes `new` if `old` is there, and returns what was there.
///
/// # Safety
/// As for [`update`].
#[inline(always)]
#[track_caller]
unsafe fn compare_and_swap<T>(pointer: *mut T, old: u64, new: u64) -> u64 {
    instruction!(
        ptx = if size_of::<T>() == 4 {
            let found: u32;
            asm!("atom.relaxed.gpu.global.cas.b32 {}, [{}], {}, {};",
                 out(reg32) found, in(reg64) pointer, in(reg32) old as u32, in(reg32) new as u32);
            found.into()
        } else {
            let found;
            asm!("atom.relaxed.gpu.global.cas.b64 {}, [{}], {}, {};",
                 out(reg64) found, in(reg64) pointer, in(reg64) old, in(reg64) new);
            found
        },
        emulated = {
            use emulator::global::{Ordering, atomic};
            atomic(pointer.addr(), size_of::<T>(), Ordering::Relaxed, || {
                // SAFETY: this runs only if the pointer is aligned and inside a live buffer, and then runs alone.
                let bytes =
                    unsafe { core::slice::from_raw_parts_mut(pointer.cast(), size_of::<T>()) };
                let mut found = [0; 8];
                found[..bytes.len()].copy_from_slice(bytes);
                if u64::from_le_bytes(found) == old {
                    bytes.copy_from_slice(&new.to_le_bytes()[..size_of::<T>()]);
                }
                u64::from_le_bytes(found)
            })
        },
    )
}

/// Raises the number at `pointer` to at least `value`.
///
/// # Safety
/// As for [`update`].
#[inline(always)]
#[track_caller]
#[doc(alias = "atomicMax")]
pub unsafe fn max(pointer: *mut u32, value: u32) {
    instruction!(
        ptx = asm!("red.relaxed.gpu.global.max.u32 [{}], {};", in(reg64) pointer, in(reg32) value),
        // SAFETY: the conditions are the same.
        emulated = unsafe { update(pointer, |earlier| earlier.max(value)) },
    )
}
