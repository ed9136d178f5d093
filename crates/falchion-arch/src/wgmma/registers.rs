//! The instruction for each width of accumulator.

#[cfg(target_arch = "nvptx64")]
use {
    super::{Input, Major},
    core::arch::asm,
    falchion_core::ElementType,
    seq_macro::seq,
};

/// One thread's share of a 64×N accumulator: `[f32; N / 2]`, for N a multiple of 8 up to 256.
#[diagnostic::on_unimplemented(
    message = "`wgmma` has no accumulator `{Self}`: N is a multiple of 8 up to 256"
)]
pub trait Registers: Copy + AsRef<[f32]> + AsMut<[f32]> + Sealed {
    /// All zeros.
    const ZERO: Self;
}

pub trait Sealed {
    #[cfg(target_arch = "nvptx64")]
    unsafe fn multiply_add<T: Input, A: Major, B: Major>(&mut self, a: [u32; 2], b: [u32; 2]);

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn pin(&mut self)
    where
        Self: AsMut<[f32]>,
    {
        for register in self.as_mut() {
            // SAFETY: the assembly is empty.
            unsafe { asm!("/* {} */", inout(reg32) * register) };
        }
    }
}

#[cfg(target_arch = "nvptx64")]
macro_rules! product {
    ($n:literal, $length:literal, $type:literal, $d:ident, $a:ident, $b:ident) => {
        seq!(I in 1..$length {
            asm!(
                "{{ .reg .b64 a, b; mov.b64 a, {{{a0}, {a1}}}; mov.b64 b, {{{b0}, {b1}}};",
                concat!(
                    "wgmma.mma_async.sync.aligned.m64n", $n, "k16.f32.", $type, ".", $type,
                    " {{{0}", #(", {", I, "}",)* "}}, a, b, 1, 1, 1, {transpose_a}, {transpose_b}; }}",
                ),
                inout(reg32) $d[0],
                #(inout(reg32) $d[I],)*
                a0 = in(reg32) $a[0],
                a1 = in(reg32) $a[1],
                b0 = in(reg32) $b[0],
                b1 = in(reg32) $b[1],
                transpose_a = const !A::IS_K as u32,
                transpose_b = const !B::IS_K as u32,
            )
        })
    };
}

macro_rules! accumulators {
    ($($n:literal: $length:literal),*) => {$(
        impl Registers for [f32; $length] {
            const ZERO: Self = [0.0; $length];
        }

        impl Sealed for [f32; $length] {
            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            unsafe fn multiply_add<T: Input, A: Major, B: Major>(&mut self, a: [u32; 2], b: [u32; 2]) {
                // SAFETY: the caller leaves the registers alone until the product is done.
                unsafe {
                    if const { matches!(T::TYPE, ElementType::F16) } {
                        product!($n, $length, "f16", self, a, b)
                    } else {
                        product!($n, $length, "bf16", self, a, b)
                    }
                }
            }
        }
    )*};
}

accumulators! {
    8: 4, 16: 8, 24: 12, 32: 16, 40: 20, 48: 24, 56: 28, 64: 32,
    72: 36, 80: 40, 88: 44, 96: 48, 104: 52, 112: 56, 120: 60, 128: 64,
    136: 68, 144: 72, 152: 76, 160: 80, 168: 84, 176: 88, 184: 92, 192: 96,
    200: 100, 208: 104, 216: 108, 224: 112, 232: 116, 240: 120, 248: 124, 256: 128
}
