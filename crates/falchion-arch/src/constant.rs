//! Load-time constants, which Vulkan calls specialisation constants.
//!
//! The driver compiles a kernel's PTX when it loads it. A value that is written into the text just before
//! then is a literal to that compiler, so one Rust function gives several kernels, each without the code of
//! the others. The emulator reads the same value at run time.
//!
//! Each new combination of values is a compilation, so a value that varies from call to call belongs in the
//! kernel's parameters.
//!
//! ```
//! use falchion_arch::runtime::{Buffer, Device};
//! use falchion_arch::{Arch, Resources, constants, global, kernel, thread};
//!
//! constants! {
//!     /// The exponent.
//!     const DEGREE: u32 = [2, 3];
//! }
//!
//! unsafe fn powers(&out: &*mut u32) {
//!     let i = thread::thread_idx_x();
//!     let power = if DEGREE.get() == 2 { i * i } else { i * i * i };
//!     unsafe { global::store(out.add(i as usize), power) };
//! }
//!
//! kernel! {
//!     static POWERS: Kernel<*mut u32> { body: powers, resources: Resources::new(Arch::Sm75, 4) }
//! }
//!
//! # fn main() -> falchion_arch::runtime::Result<()> {
//! let stream = Device::emulator().new_stream()?;
//! let mut out = Buffer::zeros(&stream, 4)?;
//! let params = out.as_mut_slice().device_ptr_mut(&stream)?;
//! unsafe { POWERS.with(DEGREE, 3)?.launch(&stream, [1, 1, 1], &params) }?;
//! assert_eq!(out.to_vec(&stream)?, [0, 1, 8, 27]);
//! assert!(POWERS.with(DEGREE, 4).is_err());
//! # Ok(()) }
//! ```

use core::fmt::Debug;
use core::hint::select_unpredictable;

/// A load-time constant. [`constants!`](crate::constants) declares one.
#[doc(alias = "specialization_constant")]
pub trait Constant: Copy {
    /// The type of the constant's values.
    type Value: Copy + PartialEq + Debug + 'static;

    /// The constant's path, which no other constant has.
    const NAME: &'static str;
    /// The values that the constant can have. A kernel that is given none has the first.
    const VALUES: &'static [Self::Value];
}

/// Declares [load-time constants](crate::constant), each with the values that it can have.
///
/// Device code reads one with `get()`, and the host sets it with [`Kernel::with`](crate::Kernel::with).
#[macro_export]
macro_rules! constants {
    ($(
        $(#[$attribute:meta])* $visibility:vis const $name:ident: $type:ty = [$($value:expr),+ $(,)?];
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        $visibility struct $name;

        impl $crate::constant::Constant for $name {
            type Value = $type;

            const NAME: &'static str = concat!(module_path!(), "::", stringify!($name));
            const VALUES: &'static [$type] = &[$($value),+];
        }

        impl $name {
            /// The value that the running kernel was loaded with.
            #[inline(always)]
            pub fn get(self) -> $type {
                $crate::constant::value::<Self>()
            }
        }
    )*};
}

/// The value of `C` that the running kernel was loaded with.
#[inline(always)]
pub fn value<C: Constant>() -> C::Value {
    let index: u32 = instruction!(
        ptx = {
            let index;
            asm!(
                "mov.u32 {}, /*falchion-constant {} {}*/0;",
                out(reg32) index, const id::<C>(), const C::VALUES.len(),
                options(pure, nomem),
            );
            index
        },
        emulated = emulator::thread::constant(const { id::<C>() }),
    );
    // ptxas folds a chain of selections. It would keep the load from a table.
    let mut value = C::VALUES[0];
    for other in 1..C::VALUES.len() {
        value = select_unpredictable(index as usize == other, C::VALUES[other], value);
    }
    value
}

/// The number by which PTX and the runtime know `C`: the FNV-1a hash of its name. It is never [`NONE`].
pub(crate) const fn id<C: Constant>() -> u32 {
    let (mut hash, mut rest) = (0x811c_9dc5u32, C::NAME.as_bytes());
    while let [byte, others @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x0100_0193), others);
    }
    if hash == NONE { 1 } else { hash }
}

/// The id in a marker that no constant fills. The PTX pass removes such markers.
pub(crate) const NONE: u32 = 0;
