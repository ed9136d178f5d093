//! Compressing a 2:4 sparse matrix.

use bytemuck::{Pod, cast_slice};
use falchion_core::ElementType::{Bf16, E4m3, E5m2, F16, S8, U8};
use falchion_core::{Element, ElementType};

use super::error::require;
use super::{Error, Format, PackedWeight, Table, WeightLayout};
use crate::Planes;

/// The types of sparse weights. A saved weight has the index of its type.
pub(super) const SPARSE_TYPES: [ElementType; 6] = [F16, Bf16, E4m3, E5m2, S8, U8];

/// Where a record's metadata start.
const METADATA: usize = 2 * Planes::FIRST as usize;

impl PackedWeight {
    /// Compresses a `weight` in which each aligned four elements of a row have at most two that are not zero.
    ///
    /// Its elements have 16 or 8 bits. Any other matrix is refused, with its first such place.
    pub fn sparse<T: Element + Pod>(weight: Table<'_, T>) -> Result<Self, Error> {
        let element = T::TYPE;
        require!(
            SPARSE_TYPES.contains(&element),
            "a sparse weight is f16, bf16, e4m3, e5m2, s8 or u8, but this one is {element}"
        );
        let layout = WeightLayout::new(Format::Sparse(element), weight.shape(), None)?;
        let (size, record) = (size_of::<T>(), layout.format.planes().row_bytes() as usize);
        let fours = layout.format.block() as usize / 4;
        Self::assemble(layout, &[], |row, records| {
            let mut given = cast_slice::<T, u8>(weight.row(row)).chunks(4 * size);
            for index in 0..layout.blocks() * fours {
                let (four, column) = (given.next().unwrap_or_default(), 4 * index);
                let kept =
                    kept(element, four).map_err(|count| Error::NotSparse { row, column, count })?;
                let (record, index) = (&mut records[index / fours * record..], index % fours);
                let (byte, shift) = metadata_place(element, index);
                record[byte] |= (kept[0] as u8 | (kept[1] as u8) << 2) << shift;
                for (value, position) in (2 * index..).zip(kept) {
                    if let Some(bytes) = four.get(position * size..(position + 1) * size) {
                        record[value_place(value * size)..][..size].copy_from_slice(bytes);
                    }
                }
            }
            Ok(1.0)
        })
    }
}

/// The values of a row's `record` of one block.
pub(super) fn decode(element: ElementType, record: &[u8]) -> Vec<f32> {
    let size = element.unit_bytes();
    let mut values = vec![0.0; Format::Sparse(element).block() as usize];
    for (index, four) in values.chunks_mut(4).enumerate() {
        let (byte, shift) = metadata_place(element, index);
        for (value, shift) in (2 * index..).zip([shift, shift + 2]) {
            let kept = element.decode(&record[value_place(value * size)..][..size]);
            four[usize::from(record[byte] >> shift & 3)] = kept.re as f32;
        }
    }
    values
}

/// The two ascending positions to keep of up to `four` elements, or else how many are not zero.
fn kept(element: ElementType, four: &[u8]) -> Result<[usize; 2], usize> {
    // A float's negative zero is a zero, but an integer with those bits is not.
    let top = if element.is_float() { 0x7f } else { 0xff };
    let mut present = 0u32;
    for (position, bytes) in four.chunks(element.unit_bytes()).enumerate() {
        let (last, others) = bytes.split_last().expect("an element has bytes");
        present |= u32::from(last & top != 0 || others.iter().any(|&byte| byte != 0)) << position;
    }
    while present.count_ones() < 2 {
        present |= 1 << present.trailing_ones();
    }
    match present.count_ones() {
        2 => Ok([present.trailing_zeros() as usize, present.ilog2() as usize]),
        count => Err(count as usize),
    }
}

/// Where a record has this `byte` of the kept values. Each lane gets its two words of each product together.
fn value_place(byte: usize) -> usize {
    let (product, register, lane) = (byte / 32, byte / 16 % 2, byte / 4 % 4);
    product / 2 * Planes::FIRST as usize + lane * 16 + (product % 2 * 2 + register) * 4 + byte % 4
}

/// The byte of a record and the shift that hold the nibble of the four with this `index`.
///
/// For bytes, a lane takes one of the two words of each product, and gets those together.
fn metadata_place(element: ElementType, index: usize) -> (usize, usize) {
    let word = index / 8;
    let word = if element.bits() == 8 { word % 2 * 4 + word / 2 } else { word };
    (METADATA + 4 * word + index % 8 / 2, index % 2 * 4)
}
