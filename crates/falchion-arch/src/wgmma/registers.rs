//! The accumulator of each width.

use super::Sum;

/// One thread's share of a 64×N accumulator: `[f32; N / 2]` or `[i32; N / 2]`, for N a multiple of
/// 8 up to 256. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`wgmma` has no accumulator `{Self}`: N is a multiple of 8 up to 256"
)]
#[doc(alias = "accumulators")]
pub trait Registers: Copy + AsRef<[Self::Sum]> + AsMut<[Self::Sum]> + Sealed {
    /// The type of each accumulator.
    type Sum: Sum;

    /// Accumulators that are all zero.
    const ZERO: Self;
}

pub trait Sealed {
    const N: u32;

    /// Issues the instruction. Only sm_90a pays for compiling its assembly.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    unsafe fn issue<F: super::Form>(&mut self, _a: [u32; 2], _b: [u32; 2]) {
        unreachable!("`wgmma` needs sm_90a")
    }

    /// Issues the instruction of the form `F`, with A in registers.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    unsafe fn issue_from_registers<F: super::Form>(&mut self, _a: [u32; 4], _b: [u32; 2]) {
        unreachable!("`wgmma` needs sm_90a")
    }

    /// Issues the instruction of the form `F`, with a sparse A and its metadata in registers.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    unsafe fn issue_sparse<F: super::Form>(&mut self, _a: [u32; 5], _b: [u32; 2]) {
        unreachable!("`wgmma` needs sm_90a")
    }
}

/// A row gives the dense and the sparse families of instructions that some widths have, and each N with its half.
macro_rules! accumulators {
    ($($families:tt $sparse:tt => $($n:literal: $length:literal),*;)*) => {$($(
        impl<S: Sum> Registers for [S; $length] {
            type Sum = S;

            // SAFETY: a `Sum` is plain data.
            const ZERO: Self = unsafe { core::mem::zeroed() };
        }

        impl<S: Sum> Sealed for [S; $length] {
            const N: u32 = $n;

            #[cfg(all(target_arch = "nvptx64", target_feature = "sm_90a"))]
            #[inline(always)]
            unsafe fn issue<F: super::Form>(&mut self, a: [u32; 2], b: [u32; 2]) {
                // SAFETY: the caller leaves the registers alone until the product is done, and
                // every `Sum` is 32 bits of plain data.
                unsafe { seq_macro::seq!(I in 1..$length { issue!($families $n, self a b [d0 #(d~I)*]) }) }
            }

            #[cfg(all(target_arch = "nvptx64", target_feature = "sm_90a"))]
            #[inline(always)]
            unsafe fn issue_from_registers<F: super::Form>(&mut self, a: [u32; 4], b: [u32; 2]) {
                // SAFETY: as above.
                unsafe { seq_macro::seq!(I in 1..$length { issue!([from_registers] $n, self a b [d0 #(d~I)*]) }) }
            }

            #[cfg(all(target_arch = "nvptx64", target_feature = "sm_90a"))]
            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn issue_sparse<F: super::Form>(&mut self, a: [u32; 5], b: [u32; 2]) {
                // SAFETY: as above.
                unsafe { seq_macro::seq!(I in 1..$length { issue!($sparse $n, self a b [d0 #(d~I)*]) }) }
            }
        }
    )*)*};
}

accumulators! {
    [floats integers] [sparse] =>
        8: 4, 16: 8, 24: 12, 32: 16, 48: 24, 64: 32, 80: 40, 96: 48, 112: 56,
        128: 64, 144: 72, 160: 80, 176: 88, 192: 96, 208: 104, 224: 112, 240: 120, 256: 128;
    [floats] [] =>
        40: 20, 56: 28, 72: 36, 88: 44, 104: 52, 120: 60, 136: 68,
        152: 76, 168: 84, 184: 92, 200: 100, 216: 108, 232: 116, 248: 124;
}
