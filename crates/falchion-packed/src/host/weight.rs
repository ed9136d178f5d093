//! A packed weight in the host's memory.

use std::fmt;

use rayon::prelude::*;

use super::{Error, Format, WeightLayout, header, quantized, sparse};
use crate::Planes;

/// A quantised or 2:4 sparse weight of n rows and k columns, in the layout that kernels read.
///
/// It is the same for every GPU, kernel and type of activations. Its [bytes](Self::as_bytes) can be saved, and
/// [open](Self::from_bytes) in every later release.
#[derive(Clone, PartialEq, Eq)]
pub struct PackedWeight {
    layout: WeightLayout,
    bytes: Vec<u8>,
    pub(super) warning: Option<String>,
}

impl PackedWeight {
    /// The weight that [`as_bytes`](Self::as_bytes) gave.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Error> {
        let layout = WeightLayout::from_header(&bytes)?;
        layout.check_length(bytes.len())?;
        Ok(Self { layout, bytes, warning: None })
    }

    /// The whole weight, with a header that has the version of its layout.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The weight's format and shape.
    pub fn layout(&self) -> WeightLayout {
        self.layout
    }

    /// What the checkpoint left ambiguous, and how that was read.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// The values that the weight stands for, row by row.
    pub fn unpack(&self) -> Vec<f32> {
        let [rows, columns] = self.layout.shape();
        let order = match self.layout.order() {
            Some(start) => Vec::from_iter(self.words(start).take(self.layout.depth() as usize)),
            None => Vec::from_iter(0..columns as u32),
        };
        let mut values = vec![0.0; rows * columns];
        values.par_chunks_mut(columns.max(1)).enumerate().for_each(|(row, values)| {
            let decoded = (0..self.layout.blocks()).flat_map(|block| self.decode(row, block));
            for (&column, value) in order.iter().zip(decoded) {
                if let Some(place) = values.get_mut(column as usize) {
                    *place = value;
                }
            }
        });
        values
    }

    /// The weight with this `layout` and this `order` of columns.
    ///
    /// `fill` is given a row's number and zeros for its *records*, each of which is its bytes of a block's three
    /// planes. It returns the row's factor. Of the rows that fail, the first gives the error.
    pub(super) fn assemble(
        layout: WeightLayout,
        order: &[u32],
        fill: impl Fn(usize, &mut [u8]) -> Result<f32, Error> + Sync,
    ) -> Result<Self, Error> {
        let (planes, rows) = (layout.format.planes(), layout.rows as usize);
        let record = planes.row_bytes() as usize;
        let of_row = layout.blocks() * record;
        let mut records = vec![0; rows * of_row];
        let factors = records.par_chunks_mut(of_row.max(1)).enumerate();
        let factors: Vec<_> = factors.map(|(row, records)| fill(row, records)).collect();
        let factors = factors.into_iter().collect::<Result<Vec<_>, _>>()?;

        let mut bytes = vec![0; layout.bytes()];
        bytes[..header::BYTES].copy_from_slice(&layout.header());
        let blocks = bytes[header::BYTES..layout.factors_start()]
            .par_chunks_mut(layout.block_bytes().max(1));
        blocks.enumerate().for_each(|(index, block)| {
            for row in 0..rows {
                let record = &records[row * of_row + index * record..];
                for (start, before, len) in layout.parts_of(row) {
                    block[start..][..len].copy_from_slice(&record[before..][..len]);
                }
            }
        });
        let (of_factors, of_order) = bytes[layout.factors_start()..]
            .split_at_mut(layout.order_start() - layout.factors_start());
        write_words(of_factors, factors.into_iter().map(f32::to_bits));
        write_words(of_order, order.iter().copied());
        Ok(Self { layout, bytes, warning: None })
    }

    /// The values of one `row` in a `block`, in their packed order.
    fn decode(&self, row: usize, block: usize) -> Vec<f32> {
        let (layout, mut record) = (self.layout, Vec::new());
        let block = &self.bytes[header::BYTES + block * layout.block_bytes()..];
        for (start, _, len) in layout.parts_of(row) {
            record.extend(&block[start..][..len]);
        }
        match layout.format {
            Format::Quantized(encoding) => {
                let factor = self.words(layout.factors_start() + 4 * row).next();
                quantized::decode(encoding, &record, factor.map_or(0.0, f32::from_bits))
            }
            Format::Sparse(element) => sparse::decode(element, &record),
        }
    }

    fn words(&self, start: usize) -> impl Iterator<Item = u32> {
        self.bytes[start..].as_chunks().0.iter().copied().map(u32::from_le_bytes)
    }
}

impl WeightLayout {
    /// For each plane, where a `row`'s part starts in a block and in its record, and its length.
    fn parts_of(&self, row: usize) -> [(usize, usize, usize); 3] {
        let (planes, within) = (self.format.planes(), row % Planes::PANEL_ROWS as usize);
        let panel = (row - within) * planes.row_bytes() as usize;
        [0, 1, 2].map(|plane| {
            let start = panel + planes.offset(plane, within as u32) as usize;
            (start, planes.before()[plane] as usize, planes.each()[plane] as usize)
        })
    }

    pub(super) fn check_length(&self, has: usize) -> Result<(), Error> {
        let (needs, shape) = (self.bytes(), self.shape());
        match has == needs {
            true => Ok(()),
            false => Err(Error::Malformed(format!(
                "there are {has}, but {} weights of shape {shape:?} take {needs}",
                self.format
            ))),
        }
    }
}

fn write_words(bytes: &mut [u8], words: impl Iterator<Item = u32>) {
    let places = bytes.as_chunks_mut().0.iter_mut();
    places.zip(words).for_each(|(place, word)| *place = word.to_le_bytes());
}

impl fmt::Debug for PackedWeight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PackedWeight").field(&self.layout).finish_non_exhaustive()
    }
}
