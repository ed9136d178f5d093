//! Products of a warp whose A is 2:4 sparse.

#[cfg(not(target_arch = "nvptx64"))]
use falchion_core::{bf16, f16};

#[cfg(not(target_arch = "nvptx64"))]
use super::emulated::multiply_sparse;
use super::{F16F32M16N8K16, Mma, S8M16N8K32};
use crate::sibling::{OrSibling, SIBLING_INPUTS};

/// An instruction that has a form of twice the depth, in which each aligned four elements of a row of A keep two.
///
/// A's registers hold the kept values. Each four have a nibble of metadata, with the position of the first kept
/// value in its low bits and that of the second in its high bits. Equal positions give an undefined result. Lane
/// `4 * g + t` has these nibbles, lowest columns first:
///
/// | Elements | Rows | Columns |
/// |---|---|---|
/// | 16 bits | `g` in the low half, and `g + 8` in the high half | 16 from `16 * t` on. Only `t` of 0 and 1 count |
/// | 8 bits | `g + 8 * (t % 2)` | 32 from `32 * (t / 2)` on |
#[doc(alias = "mma.sp")]
pub trait SparseMma: Mma<RegistersA = [u32; 4]> {
    /// This lane's share of `a · b + c`. All 32 lanes make the call.
    #[track_caller]
    fn multiply_sparse(
        a: [u32; 4],
        metadata: u32,
        b: [u32; 4],
        c: Self::RegistersC,
    ) -> Self::RegistersC;
}

/// A row gives an instruction, its name, and the spelling and the types for each value of [`SIBLING_INPUTS`].
macro_rules! sparse {
    ($($name:ident: $ptx:literal, $words:literal, [$(($a:ty, $b:ty)),*];)*) => {$(
        impl SparseMma for OrSibling<$name> {
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            fn multiply_sparse(a: [u32; 4], metadata: u32, b: [u32; 4], c: Self::RegistersC) -> Self::RegistersC {
                collective!(
                    ptx = {
                        let mut d = c;
                        asm!(
                            concat!(
                                "/*falchion-constant {id} ", $words, "*/mma.sp.sync.aligned.", $ptx,
                                " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}, {10}, {11}}},",
                                " {{{0}, {1}, {2}, {3}}}, {12}, 0;"
                            ),
                            inout(reg32) d[0], inout(reg32) d[1], inout(reg32) d[2], inout(reg32) d[3],
                            in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
                            in(reg32) b[0], in(reg32) b[1], in(reg32) b[2], in(reg32) b[3],
                            in(reg32) metadata,
                            id = const crate::constant::id::<SIBLING_INPUTS>(),
                            options(nomem),
                        );
                        d
                    },
                    emulated = {
                        let [of_a, of_b] = SIBLING_INPUTS.get().map(usize::from);
                        [$(multiply_sparse::<$a, $b, _>),*][of_a + 2 * of_b](a, metadata, b, c)
                    },
                )
            }
        }
    )*};
}

sparse! {
    F16F32M16N8K16: "m16n8k32.row.col.f32.f16.f16.f32", "f16.f16|bf16.bf16|f16.f16|bf16.bf16",
        [(f16, f16), (bf16, bf16), (f16, f16), (bf16, bf16)];
    S8M16N8K32: "m16n8k64.row.col.s32.s8.s8.s32", "s8.s8|u8.s8|s8.u8|u8.u8",
        [(i8, i8), (u8, i8), (i8, u8), (u8, u8)];
}
