//! The first bytes of a packed weight, which say what the others are.
//!
//! After the magic come little-endian `u32`: the version, the rows, the columns, the reordered columns or 0, and
//! the kind. For a quantised weight that is 0, and the codes, scales, group and zeros follow as indices into their
//! load-time constants. For a sparse one it is 1 more than the index of its type. The rest is zeros.

use falchion_arch::constant::Constant;

use super::sparse::SPARSE_TYPES;
use super::{Error, Format, WeightLayout};
use crate::Encoding;
use crate::encoding::{CODES, GROUP, HAS_ZEROS, SCALES};

/// A whole line of L2, so that the blocks are as aligned as the allocation.
pub(super) const BYTES: usize = 128;

const MAGIC: &[u8; 16] = b"falchion weight\n";
const VERSION: u32 = 1;

impl WeightLayout {
    /// The length of the header.
    pub const HEADER_BYTES: usize = BYTES;

    /// The header of a weight with this layout.
    pub fn header(&self) -> [u8; BYTES] {
        let mut words = vec![VERSION, self.rows, self.columns, self.reordered.unwrap_or(0)];
        match self.format {
            Format::Quantized(Encoding { codes, scales, group, has_zeros }) => words.extend([
                0,
                index(CODES::VALUES, codes),
                index(SCALES::VALUES, scales),
                index(GROUP::VALUES, group),
                index(HAS_ZEROS::VALUES, has_zeros),
            ]),
            Format::Sparse(element) => words.push(1 + index(&SPARSE_TYPES, element)),
        }
        let mut header = [0; BYTES];
        let bytes = MAGIC.iter().copied().chain(words.into_iter().flat_map(u32::to_le_bytes));
        header.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
        header
    }

    /// The layout that the header at the start of `bytes` describes.
    pub fn from_header(bytes: &[u8]) -> Result<Self, Error> {
        let malformed = |cause: &str| Error::Malformed(cause.to_owned());
        let header = bytes.get(..BYTES).and_then(|header| header.strip_prefix(MAGIC));
        let header = header.ok_or_else(|| malformed("they do not start with its header"))?;
        let word = |at: usize| u32::from_le_bytes(header.as_chunks().0[at]) as usize;
        if word(0) != VERSION as usize {
            let version = word(0);
            return Err(malformed(&format!(
                "they have version {version}, and this release reads {VERSION}"
            )));
        }
        let format = || match word(4) {
            0 => Some(Format::Quantized(Encoding {
                codes: *CODES::VALUES.get(word(5))?,
                scales: *SCALES::VALUES.get(word(6))?,
                group: *GROUP::VALUES.get(word(7))?,
                has_zeros: *HAS_ZEROS::VALUES.get(word(8))?,
            })),
            kind => SPARSE_TYPES.get(kind - 1).copied().map(Format::Sparse),
        };
        let format = format().ok_or_else(|| malformed("their header names an unknown format"))?;
        Self::new(format, [word(1), word(2)], Some(word(3)).filter(|&len| len > 0))
    }
}

fn index<T: PartialEq>(values: &[T], value: T) -> u32 {
    values.iter().position(|it| *it == value).expect("a layout has only listed values") as u32
}
