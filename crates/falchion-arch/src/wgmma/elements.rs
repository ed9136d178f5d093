//! The types that `wgmma` multiplies, and those that it adds them up in.

use bytemuck::Pod;
use falchion_core::{Real, bf16, e4m3, e5m2, f16, tf32};

mod sealed {
    pub trait Sealed {}
}

/// Seals [`Sum`].
pub trait Register {
    /// Keeps the compiler from moving a use of the value across this point.
    #[cfg(target_arch = "nvptx64")]
    fn pin(&mut self);
}

/// An element of an accumulator: `f32` or `i32`. The trait is sealed.
#[diagnostic::on_unimplemented(message = "`wgmma` sums in `f32` or `i32`, not `{Self}`")]
#[doc(alias = "accumulator")]
pub trait Sum: Real + Pod + Register {}

/// An element type that `wgmma` multiplies. The trait is sealed.
///
/// One product is `256 / BITS` deep, which is 32 bytes along K.
#[diagnostic::on_unimplemented(
    message = "`wgmma` multiplies `f16`, `bf16`, `tf32`, `e4m3`, `e5m2`, `i8` and `u8`, not `{Self}`",
    note = "for another type, use a warp's product: `TensorOp` or `Simt`"
)]
pub trait Input: Real + Pod + sealed::Sealed {
    /// The type of the accumulators that its products are added to.
    type Sum: Sum;
    /// Its [sibling](falchion_core::ElementType::sibling), or itself if it has none.
    type Sibling: Input;
}

/// An element of A that goes with elements of type `B`: the same type, the other 8-bit float or the
/// other 8-bit integer.
#[diagnostic::on_unimplemented(
    message = "`wgmma` does not multiply `{Self}` by `{B}`: give A and B one type",
    note = "only `e4m3` with `e5m2`, and `i8` with `u8`, may be mixed"
)]
pub trait Multiplies<B: Input>: Input {}

macro_rules! elements {
    ($($($input:ty | $sibling:ty),* => $sum:ty;)*) => {$(
        impl Register for $sum {
            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            fn pin(&mut self) {
                // SAFETY: the assembly is empty.
                unsafe { core::arch::asm!("/* {} */", inout(reg32) *self) };
            }
        }
        impl Sum for $sum {}
        $(
            impl sealed::Sealed for $input {}
            #[diagnostic::do_not_recommend]
            impl Input for $input {
                type Sum = $sum;
                type Sibling = $sibling;
            }
        )*
    )*};
}

elements! {
    f16 | bf16, bf16 | f16, tf32 | tf32, e4m3 | e5m2, e5m2 | e4m3 => f32;
    i8 | u8, u8 | i8 => i32;
}

#[diagnostic::do_not_recommend]
impl<T: Input> Multiplies<T> for T {}
#[diagnostic::do_not_recommend]
impl Multiplies<e5m2> for e4m3 {}
#[diagnostic::do_not_recommend]
impl Multiplies<e4m3> for e5m2 {}
#[diagnostic::do_not_recommend]
impl Multiplies<u8> for i8 {}
#[diagnostic::do_not_recommend]
impl Multiplies<i8> for u8 {}
