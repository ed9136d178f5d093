//! GGUF's blocks.

use std::str::FromStr;

use falchion_core::f16;

use super::floats::power_of_two;
use crate::host::error::{Error, require};
use crate::host::quantized::{Groups, Source};
use crate::host::record::Group;
use crate::host::{PackedWeight, WeightLayout};
use crate::{Codes, Scales};

/// The type of a tensor in a GGUF file. It parses from its name in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(non_camel_case_types, missing_docs, clippy::upper_case_acronyms)]
pub enum GgufKind {
    Q4_0,
    Q8_0,
    Q4_K,
    Q6_K,
    MXFP4,
}

impl GgufKind {
    const ALL: [Self; 5] = [Self::Q4_0, Self::Q8_0, Self::Q4_K, Self::Q6_K, Self::MXFP4];

    /// The values in one block, and its bytes.
    pub const fn block(self) -> [usize; 2] {
        match self {
            Self::Q4_0 => [32, 18],
            Self::Q8_0 => [32, 34],
            Self::Q4_K => [256, 144],
            Self::Q6_K => [256, 210],
            Self::MXFP4 => [32, 17],
        }
    }

    /// The type of its codes, the size of its groups, and how their scales are packed.
    const fn encoding(self) -> (Codes, u32, Scales) {
        match self {
            Self::Q4_0 => (Codes::Int4, 32, Scales::F16),
            Self::Q8_0 => (Codes::Int8, 32, Scales::F16),
            Self::Q4_K => (Codes::Int4, 32, Scales::Q4K),
            Self::Q6_K => (Codes::Int6, 16, Scales::Q6K),
            Self::MXFP4 => (Codes::E2m1, 32, Scales::E8m0),
        }
    }

    /// Code number `i` of a `block`.
    fn code(self, block: &[u8], i: usize) -> u8 {
        match self {
            Self::Q4_0 => block[2 + i % 16] >> (i / 16 * 4) & 0xf,
            Self::MXFP4 => block[1 + i % 16] >> (i / 16 * 4) & 0xf,
            Self::Q8_0 => block[2 + i] ^ 0x80,
            Self::Q4_K => block[16 + i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4) & 0xf,
            Self::Q6_K => {
                let (half, at) = (i / 128, i % 128);
                let low = block[64 * half + at % 64] >> (at / 64 * 4) & 0xf;
                low | (block[128 + 32 * half + at % 32] >> (at / 32 * 2) & 3) << 4
            }
        }
    }

    /// Group number `j` of a `block`.
    fn group(self, block: &[u8], j: usize) -> Group {
        let half = |at: usize| f16::from_le_bytes([block[at], block[at + 1]]).to_f32();
        let plain = |scale| Group::new(self.encoding().0, scale);
        match self {
            Self::Q4_0 | Self::Q8_0 => plain(half(0)),
            Self::MXFP4 => plain(power_of_two(block[0])),
            Self::Q4_K => {
                let bytes = &block[4..16];
                let multiples = match j {
                    ..4 => [bytes[j] & 63, bytes[j + 4] & 63],
                    _ => [
                        bytes[j + 4] & 0xf | bytes[j - 4] >> 6 << 4,
                        bytes[j + 4] >> 4 | bytes[j] >> 6 << 4,
                    ],
                };
                Group {
                    scale: half(0),
                    minimum: half(2),
                    multiples: multiples.map(u8::cast_signed),
                    zero: 0,
                }
            }
            Self::Q6_K => {
                Group { multiples: [block[192 + j].cast_signed(), 0], ..plain(half(208)) }
            }
        }
    }
}

impl FromStr for GgufKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let kind =
            Self::ALL.into_iter().find(|kind| format!("{kind:?}").eq_ignore_ascii_case(name));
        kind.ok_or_else(|| {
            Error::Invalid(format!("the kind is {name:?}, but must be one of {:?}", Self::ALL))
        })
    }
}

impl PackedWeight {
    /// Packs a GGUF tensor of this `kind` from its `bytes`. Its `shape` is (n, k), the reverse of the file's order.
    pub fn from_gguf(bytes: &[u8], kind: GgufKind, shape: [usize; 2]) -> Result<Self, Error> {
        WeightLayout::check_shape(shape)?;
        let ([n, k], [values, len], (codes, size, scales)) = (shape, kind.block(), kind.encoding());
        require!(
            k % values == 0,
            "{kind:?} has blocks of {values}, which do not divide the shape {shape:?}"
        );
        let row_bytes = k / values * len;
        if bytes.len() != n * row_bytes {
            let (has, needs) = (vec![bytes.len()], vec![n * row_bytes]);
            let cause =
                format!("a {kind:?} weight of shape {shape:?}, with {row_bytes} bytes in each row");
            return Err(Error::Shape { name: "the array of blocks", has, needs, cause });
        }
        let block = |row: usize, index: usize| &bytes[row * row_bytes + index * len..][..len];
        let per_block = values / size as usize;
        let source = Source {
            shape,
            codes,
            groups: match scales {
                Scales::F16 => super::numbered::<f16>((0..k).map(|column| column / values)),
                _ => Groups::Exact(size, scales),
            },
            group: &|row, group| kind.group(block(row, group / per_block), group % per_block),
            read: &|row, codes| {
                for (index, codes) in codes.chunks_mut(values).enumerate() {
                    let block = block(row, index);
                    (0..).zip(codes).for_each(|(i, code)| *code = kind.code(block, i));
                }
            },
            factor: 1.0,
        };
        source.pack()
    }
}
