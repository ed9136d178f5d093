//! The instructions, one row each.

use falchion_core::{GemmCoord, b1, bf16, f16, s4, tf32, u4};

use super::sealed::Sealed;
use super::{Mma, Operation};
use crate::Arch;
use crate::sibling::{OrSibling, SIBLING_INPUTS};

/// The assembly for operands of these lengths. It first turns each length into a list of indices.
#[cfg(target_arch = "nvptx64")]
macro_rules! product {
    ([1 $($rest:tt)*] $($done:tt)*) => { product!([$($rest)*] $($done)* "{{{}}}" [0]) };
    ([2 $($rest:tt)*] $($done:tt)*) => { product!([$($rest)*] $($done)* "{{{}, {}}}" [0 1]) };
    ([4 $($rest:tt)*] $($done:tt)*) => {
        product!([$($rest)*] $($done)* "{{{}, {}, {}, {}}}" [0 1 2 3])
    };
    ([8 $($rest:tt)*] $($done:tt)*) => {
        product!([$($rest)*] $($done)* "{{{}, {}, {}, {}, {}, {}, {}, {}}}" [0 1 2 3 4 5 6 7])
    };
    ([] f64 $($done:tt)*) => { product!(@ reg64 $($done)*) };
    ([] u32 $($done:tt)*) => { product!(@ reg32 $($done)*) };
    (
        @ $class:ident ($ptx:expr $(, $name:ident = $value:expr)?) $a:ident $b:ident $c:ident
        $a_list:literal [$($i:tt)*] $b_list:literal [$($j:tt)*] $c_list:literal [$($k:tt)*]
    ) => {{
        let mut d: Self::RegistersC = Default::default();
        asm!(
            concat!($ptx, " ", $c_list, ", ", $a_list, ", ", $b_list, ", ", $c_list, ";"),
            $(out($class) d[$k],)* $(in($class) $a[$i],)* $(in($class) $b[$j],)* $(in($class) $c[$k],)*
            $($name = const $value,)?
            options(nomem),
        );
        d
    }};
}

/// A row gives the name, the architecture, the shape, the operation and its element types, the
/// registers of A, B and C, and the instruction's suffix.
macro_rules! instructions {
    ($(
        $name:ident: $arch:ident, ($m:literal, $n:literal, $k:literal),
        $operation:ident($left:ident, $right:ident) -> $output:ident,
        [$register:tt; $a:tt, $b:tt], [$sum:ident; $c:tt], $suffix:literal;
    )*) => {$(
        #[doc = concat!(
            "`", stringify!($left), "` and `", stringify!($right), "` into `", stringify!($output), "`, ",
            $m, "×", $n, "×", $k,
            ", by [`Operation::", stringify!($operation), "`]. Needs [`Arch::", stringify!($arch), "`].",
        )]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl Sealed for $name {}

        impl Mma for $name {
            const SHAPE: GemmCoord = GemmCoord::new($m, $n, $k);
            const ARCH: Arch = Arch::$arch;
            const OPERATION: Operation = Operation::$operation;

            type ElementA = $left;
            type ElementB = $right;
            type ElementC = $output;

            type RegistersA = [$register; $a];
            type RegistersB = [$register; $b];
            type RegistersC = [$sum; $c];

            // On the host it is compiled once, here, and not in each caller's crate.
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            fn multiply_add(a: [$register; $a], b: [$register; $b], c: [$sum; $c]) -> [$sum; $c] {
                collective!(
                    ptx = product!(
                        [$a $b $c] $register
                        (concat!("mma.sync.aligned.m", $m, "n", $n, "k", $k, ".row.col.", $suffix))
                        a b c
                    ),
                    emulated = super::emulated::multiply_add::<Self>(stringify!($name), a, b, c),
                )
            }
        }
    )*};
}

instructions! {
    F16F32M16N8K8:  Sm75,  (16, 8, 8),   Multiply(f16, f16) -> f32,   [u32; 2, 1], [f32; 4], "f32.f16.f16.f32";
    F16F16M16N8K8:  Sm75,  (16, 8, 8),   Multiply(f16, f16) -> f16,   [u32; 2, 1], [u32; 2], "f16.f16.f16.f16";
    F16F32M16N8K16: Sm80,  (16, 8, 16),  Multiply(f16, f16) -> f32,   [u32; 4, 2], [f32; 4], "f32.f16.f16.f32";
    F16F16M16N8K16: Sm80,  (16, 8, 16),  Multiply(f16, f16) -> f16,   [u32; 4, 2], [u32; 2], "f16.f16.f16.f16";
    Bf16M16N8K16:   Sm80,  (16, 8, 16),  Multiply(bf16, bf16) -> f32, [u32; 4, 2], [f32; 4], "f32.bf16.bf16.f32";
    Tf32M16N8K8:    Sm80,  (16, 8, 8),   Multiply(tf32, tf32) -> f32, [u32; 4, 2], [f32; 4], "f32.tf32.tf32.f32";
    F64M8N8K4:      Sm80,  (8, 8, 4),    Multiply(f64, f64) -> f64,   [f64; 1, 1], [f64; 2], "f64.f64.f64.f64";
    F64M16N8K4:     Sm90a, (16, 8, 4),   Multiply(f64, f64) -> f64,  [f64; 2, 1], [f64; 4], "f64.f64.f64.f64";
    F64M16N8K8:     Sm90a, (16, 8, 8),   Multiply(f64, f64) -> f64,   [f64; 4, 2], [f64; 4], "f64.f64.f64.f64";
    F64M16N8K16:    Sm90a, (16, 8, 16),  Multiply(f64, f64) -> f64,   [f64; 8, 4], [f64; 4], "f64.f64.f64.f64";
    S8M8N8K16:      Sm75,  (8, 8, 16),   Multiply(i8, i8) -> i32,     [u32; 1, 1], [i32; 2], "s32.s8.s8.s32";
    U8M8N8K16:      Sm75,  (8, 8, 16),   Multiply(u8, u8) -> i32,     [u32; 1, 1], [i32; 2], "s32.u8.u8.s32";
    S8U8M8N8K16:    Sm75,  (8, 8, 16),   Multiply(i8, u8) -> i32,     [u32; 1, 1], [i32; 2], "s32.s8.u8.s32";
    U8S8M8N8K16:    Sm75,  (8, 8, 16),   Multiply(u8, i8) -> i32,     [u32; 1, 1], [i32; 2], "s32.u8.s8.s32";
    S8M16N8K32:     Sm80,  (16, 8, 32),  Multiply(i8, i8) -> i32,     [u32; 4, 2], [i32; 4], "s32.s8.s8.s32";
    U8M16N8K32:     Sm80,  (16, 8, 32),  Multiply(u8, u8) -> i32,     [u32; 4, 2], [i32; 4], "s32.u8.u8.s32";
    S8U8M16N8K32:   Sm80,  (16, 8, 32),  Multiply(i8, u8) -> i32,     [u32; 4, 2], [i32; 4], "s32.s8.u8.s32";
    U8S8M16N8K32:   Sm80,  (16, 8, 32),  Multiply(u8, i8) -> i32,     [u32; 4, 2], [i32; 4], "s32.u8.s8.s32";
    S4M8N8K32:      Sm75,  (8, 8, 32),   Multiply(s4, s4) -> i32,     [u32; 1, 1], [i32; 2], "s32.s4.s4.s32";
    U4M8N8K32:      Sm75,  (8, 8, 32),   Multiply(u4, u4) -> i32,     [u32; 1, 1], [i32; 2], "s32.u4.u4.s32";
    S4M16N8K64:     Sm80,  (16, 8, 64),  Multiply(s4, s4) -> i32,     [u32; 4, 2], [i32; 4], "s32.s4.s4.s32";
    U4M16N8K64:     Sm80,  (16, 8, 64),  Multiply(u4, u4) -> i32,     [u32; 4, 2], [i32; 4], "s32.u4.u4.s32";
    XorM8N8K128:    Sm75,  (8, 8, 128),  Xor(b1, b1) -> i32,          [u32; 1, 1], [i32; 2], "s32.b1.b1.s32.xor.popc";
    XorM16N8K256:   Sm80,  (16, 8, 256), Xor(b1, b1) -> i32,          [u32; 4, 2], [i32; 4], "s32.b1.b1.s32.xor.popc";
    AndM16N8K256:   Sm80,  (16, 8, 256), And(b1, b1) -> i32,          [u32; 4, 2], [i32; 4], "s32.b1.b1.s32.and.popc";
}

/// A row gives an instruction, its registers and its name. Then come the spelling of its input types and the
/// instruction for each value of [`SIBLING_INPUTS`].
macro_rules! siblings {
    ($(
        $name:ident: $registers:tt, $ptx:literal, $words:literal,
        [$for_a:ident, $for_b:ident, $for_both:ident];
    )*) => {$(
        impl Sealed for OrSibling<$name> {}

        impl Mma for OrSibling<$name> {
            const SHAPE: GemmCoord = $name::SHAPE;
            const ARCH: Arch = $name::ARCH;
            const OPERATION: Operation = $name::OPERATION;
            const HAS_SIBLINGS: bool = true;

            type ElementA = <$name as Mma>::ElementA;
            type ElementB = <$name as Mma>::ElementB;
            type ElementC = <$name as Mma>::ElementC;

            type RegistersA = <$name as Mma>::RegistersA;
            type RegistersB = <$name as Mma>::RegistersB;
            type RegistersC = <$name as Mma>::RegistersC;

            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            fn multiply_add(
                a: Self::RegistersA,
                b: Self::RegistersB,
                c: Self::RegistersC,
            ) -> Self::RegistersC {
                collective!(
                    ptx = product!(
                        $registers u32
                        (
                            concat!("/*falchion-constant {id} ", $words, "*/mma.sync.aligned.", $ptx),
                            id = crate::constant::id::<SIBLING_INPUTS>()
                        )
                        a b c
                    ),
                    emulated = match SIBLING_INPUTS.get() {
                        [false, false] => $name::multiply_add(a, b, c),
                        [true, false] => $for_a::multiply_add(a, b, c),
                        [false, true] => $for_b::multiply_add(a, b, c),
                        [true, true] => $for_both::multiply_add(a, b, c),
                    },
                )
            }
        }
    )*};
}

siblings! {
    F16F32M16N8K16: [4 2 4], "m16n8k16.row.col.f32.f16.f16.f32", "f16.f16|bf16.bf16|f16.f16|bf16.bf16",
        [Bf16M16N8K16, F16F32M16N8K16, Bf16M16N8K16];
    S8M8N8K16: [1 1 2], "m8n8k16.row.col.s32.s8.s8.s32", "s8.s8|u8.s8|s8.u8|u8.u8",
        [U8S8M8N8K16, S8U8M8N8K16, U8M8N8K16];
    S8M16N8K32: [4 2 4], "m16n8k32.row.col.s32.s8.s8.s32", "s8.s8|u8.s8|s8.u8|u8.u8",
        [U8S8M16N8K32, S8U8M16N8K32, U8M16N8K32];
    S4M8N8K32: [1 1 2], "m8n8k32.row.col.s32.s4.s4.s32", "s4.s4|u4.u4|s4.s4|u4.u4",
        [U4M8N8K32, S4M8N8K32, U4M8N8K32];
    S4M16N8K64: [4 2 4], "m16n8k64.row.col.s32.s4.s4.s32", "s4.s4|u4.u4|s4.s4|u4.u4",
        [U4M16N8K64, S4M16N8K64, U4M16N8K64];
}
