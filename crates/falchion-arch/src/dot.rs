//! One thread's dot product of four bytes (`dp4a`).

use falchion_core::typenum::U4;
use falchion_core::{Array, Element};

/// `i8` or `u8`. The trait is sealed.
pub trait Byte: Element + Into<i32> + sealed::Sealed {}

impl Byte for i8 {}
impl Byte for u8 {}

mod sealed {
    pub trait Sealed {
        const IS_SIGNED: bool;
    }

    impl Sealed for i8 {
        const IS_SIGNED: bool = true;
    }

    impl Sealed for u8 {
        const IS_SIGNED: bool = false;
    }
}

#[cfg(target_arch = "nvptx64")]
macro_rules! dp4a {
    ($types:literal, $a:ident, $b:ident, $c:ident) => {{
        let d;
        asm!(
            concat!("dp4a.", $types, " {}, {}, {}, {};"),
            out(reg32) d, in(reg32) $a.word(0), in(reg32) $b.word(0), in(reg32) $c,
            options(pure, nomem),
        );
        d
    }};
}

/// `a · b + c`, which wraps on overflow.
///
/// ```
/// use falchion_core::Array;
///
/// let (a, b) = (Array::from([1i8, -2, 3, 0]), Array::from([200u8, 10, 1, 7]));
/// assert_eq!(falchion_arch::dot::multiply_add(a, b, 1000), 1183);
/// ```
#[inline(always)]
#[doc(alias = "dp4a")]
pub fn multiply_add<A: Byte, B: Byte>(a: Array<A, U4>, b: Array<B, U4>, c: i32) -> i32 {
    instruction!(
        ptx = match (A::IS_SIGNED, B::IS_SIGNED) {
            (true, true) => dp4a!("s32.s32", a, b, c),
            (true, false) => dp4a!("s32.u32", a, b, c),
            (false, true) => dp4a!("u32.s32", a, b, c),
            (false, false) => dp4a!("u32.u32", a, b, c),
        },
        emulated = (0..4).fold(c, |sum, i| sum.wrapping_add(a.get(i).into() * b.get(i).into())),
    )
}
