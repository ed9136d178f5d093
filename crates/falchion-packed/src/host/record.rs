//! The bytes that one row of a quantised weight has in one block.

use falchion_core::{Float, bf16, e4m3, f16};

use crate::encoding::E2M1_BITS;
use crate::{Codes, Encoding, Planes, Scales};

/// What turns a group's codes into weights: scale·multiple·(code − zero) − minimum·multiple.
#[derive(Clone, Copy, Debug)]
pub(super) struct Group {
    pub scale: f32,
    pub minimum: f32,
    /// The multiples of the scale and of the minimum.
    pub multiples: [i8; 2],
    /// The code of a zero. All integer codes count from 0 here.
    pub zero: u8,
}

impl Group {
    /// The group with this scale, and with the zero that these `codes` have by default.
    pub fn new(codes: Codes, scale: f32) -> Self {
        let zero = match codes {
            Codes::Int4 => 8,
            Codes::Int6 => 32,
            Codes::Int8 => 128,
            Codes::E2m1 | Codes::E4m3 => 0,
        };
        Self { scale, minimum: 0.0, multiples: [1, 0], zero }
    }

    /// The weight that a `code` stands for.
    pub fn value(&self, codes: Codes, code: u8) -> f64 {
        const E2M1: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
        let number = match codes {
            Codes::E2m1 => E2M1[usize::from(code & 7)] * if code < 8 { 1.0 } else { -1.0 },
            Codes::E4m3 => e4m3::from_bits(code).to_f64(),
            _ => f64::from(code) - f64::from(self.zero),
        };
        let [of_scale, of_minimum] = self.multiples.map(f64::from);
        f64::from(self.scale) * of_scale * number - f64::from(self.minimum) * of_minimum
    }
}

/// Bits of a code in a record: their byte, their shift in it, their shift in the code, and their mask.
type Field = (usize, usize, usize, u8);

impl Encoding {
    /// Adds the `code` at step `k` of the block to a `record`.
    pub(super) fn write_code(self, record: &mut [u8], k: usize, code: u8) {
        for (byte, shift, from, mask) in self.fields(k) {
            record[byte] |= ((code ^ self.sign_flip()) >> from & mask) << shift;
        }
    }

    pub(super) fn read_code(self, record: &[u8], k: usize) -> u8 {
        let parts =
            self.fields(k).map(|(byte, shift, to, mask)| (record[byte] >> shift & mask) << to);
        parts.into_iter().fold(0, |code, part| code | part) ^ self.sign_flip()
    }

    /// Writes the `group` with this `index` in the block to a `record`.
    pub(super) fn write_group(self, record: &mut [u8], index: usize, group: &Group) {
        let (side, scale) = (&mut record[self.planes().before()[2] as usize..], group.scale);
        let mut put = |at: usize, bytes: &[u8]| side[at..][..bytes.len()].copy_from_slice(bytes);
        let [of_scale, of_minimum] = group.multiples.map(i8::to_le_bytes);
        match self.scales {
            Scales::None => {}
            Scales::F16 => put(2 * index, &f16::from_f32(scale).to_le_bytes()),
            Scales::Bf16 => put(2 * index, &bf16::from_f32(scale).to_le_bytes()),
            Scales::F32 => put(4 * index, &scale.to_le_bytes()),
            Scales::E8m0 => put(index, &[(scale.to_bits() >> 23) as u8]),
            Scales::E5m3 => put(index, &[(f16::from_f32(scale).to_bits() >> 7) as u8]),
            Scales::Q4K => {
                put(
                    0,
                    [scale, group.minimum].map(|it| f16::from_f32(it).to_le_bytes()).as_flattened(),
                );
                put(4 + index, &of_scale);
                put(4 + self.groups() as usize + index, &of_minimum);
            }
            Scales::Q6K => {
                put(0, &f16::from_f32(scale).to_le_bytes());
                put(2 + index, &of_scale);
            }
        }
        if self.has_zeros {
            put(self.scale_bytes() as usize + index, &[group.zero ^ self.sign_flip()]);
        }
    }

    pub(super) fn read_group(self, record: &[u8], index: usize) -> Group {
        let side = &record[self.planes().before()[2] as usize..];
        let half = |at: usize| u16::from_le_bytes(side.as_chunks().0[at]);
        let (wide, signed) =
            (|at| f16::from_bits(half(at)).to_f32(), |at: usize| side[at].cast_signed());
        let plain = |scale| Group::new(self.codes, scale);
        let group = match self.scales {
            Scales::None => plain(1.0),
            Scales::F16 => plain(wide(index)),
            Scales::Bf16 => plain(bf16::from_bits(half(index)).to_f32()),
            Scales::F32 => plain(f32::from_le_bytes(side.as_chunks().0[index])),
            Scales::E8m0 => plain(f32::from_bits(u32::from(side[index]) << 23)),
            Scales::E5m3 => plain(f16::from_bits(u16::from(side[index]) << 7).to_f32()),
            Scales::Q4K => {
                let multiples = [4, 4 + self.groups() as usize].map(|at| signed(at + index));
                Group { scale: wide(0), minimum: wide(1), multiples, zero: 0 }
            }
            Scales::Q6K => Group { multiples: [signed(2 + index), 0], ..plain(wide(0)) },
        };
        match self.has_zeros {
            true => Group {
                zero: side[self.scale_bytes() as usize + index] ^ self.sign_flip(),
                ..group
            },
            false => group,
        }
    }

    /// Where the code at step `k` lies. A code in fewer pieces has empty fields too.
    fn fields(self, k: usize) -> [Field; 4] {
        const SECOND: usize = Planes::FIRST as usize;
        const NONE: Field = (0, 0, 0, 0);
        let (pair, lane, half) = (k / 8, k / 2 % 4, k % 2 * 2);
        let of_nibbles = lane * 16 + pair / 4 * 4 + half;
        let nibble = (of_nibbles + pair % 4 / 2, pair % 2 * 4, 0, 0xf);
        match self.codes {
            Codes::Int4 => [nibble, NONE, NONE, NONE],
            Codes::E2m1 => std::array::from_fn(|bit| {
                let at = E2M1_BITS[pair % 4][bit] as usize;
                (of_nibbles + at / 8, at % 8, bit, 1)
            }),
            Codes::Int6 => {
                let high = SECOND + lane * 8 + pair / 8 * 4 + half + pair % 8 / 4;
                [nibble, (high, pair % 4 * 2, 4, 0x3), NONE, NONE]
            }
            Codes::Int8 | Codes::E4m3 => {
                let byte = pair / 8 * SECOND + lane * 16 + pair % 8 / 2 * 4 + half + pair % 2;
                [(byte, 0, 0, 0xff), NONE, NONE, NONE]
            }
        }
    }

    /// Bytes are stored in two's complement.
    fn sign_flip(self) -> u8 {
        if self.codes == Codes::Int8 { 0x80 } else { 0 }
    }
}
