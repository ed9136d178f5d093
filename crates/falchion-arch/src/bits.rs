//! Instructions on bits that the compiler does not find by itself.

/// `value & mask | bits`, as one instruction. With two constants the compiler would take two.
///
/// ```
/// assert_eq!(falchion_arch::bits::and_or(0x1234_5678, 0x000f_000f, 0x6400_6400), 0x6404_6408);
/// ```
#[inline(always)]
#[doc(alias = "lop3")]
pub fn and_or(value: u32, mask: u32, bits: u32) -> u32 {
    instruction!(
        ptx = {
            let result;
            asm!(
                "lop3.b32 {}, {}, {}, {}, 0xea;",
                out(reg32) result, in(reg32) value, in(reg32) mask, in(reg32) bits,
                options(pure, nomem),
            );
            result
        },
        emulated = value & mask | bits,
    )
}

/// Four of the eight bytes of `words`. Each of the `selector`'s four low nibbles names one, from 0 to 7.
///
/// ```
/// assert_eq!(falchion_arch::bits::permute([0x3322_1100, 0x7766_5544], 0x7632), 0x7766_3322);
/// ```
#[inline(always)]
#[doc(alias("prmt", "__byte_perm"))]
pub fn permute(words: [u32; 2], selector: u32) -> u32 {
    let selector = selector & 0x7777;
    instruction!(
        ptx = {
            let result;
            asm!(
                "prmt.b32 {}, {}, {}, {};",
                out(reg32) result, in(reg32) words[0], in(reg32) words[1], in(reg32) selector,
                options(pure, nomem),
            );
            result
        },
        emulated = {
            let bytes: [u8; 8] = bytemuck::cast(words);
            u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(selector >> shift & 7) as usize]))
        },
    )
}
