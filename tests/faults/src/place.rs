//! Where the lines of a matrix lie in its memory.

use std::ops::Range;

use falchion::layout::Matrix::{self as Order, RowMajor};

/// The stored units before a matrix, and the fewest after one that has a margin there.
const MARGIN: usize = 64;
/// A multiple of 16 bytes in every type.
const ALIGNMENT: usize = 16;
/// Memory travels in pieces of about this many stored units.
const PIECE: usize = 1 << 21;

/// How a matrix is to lie in memory.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    /// Row-major or column-major.
    pub order: Order,
    /// The stored units from an aligned address to its start.
    pub offset: usize,
    /// The leading dimension.
    pub ld: Ld,
    /// Where the other batches are.
    pub spacing: Spacing,
}

/// A leading dimension.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ld {
    /// The length of a line. An input then ends with its allocation, where a read beyond it faults.
    Packed,
    /// A multiple of 16 bytes, with a gap after each line.
    Padded,
    /// An odd number, with a gap.
    Odd,
    /// This number.
    Exactly(usize),
}

/// The places of batches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spacing {
    /// One after another, with this many stored units between them.
    Gap(usize),
    /// The lines of the batches take turns, as the heads of an attention layer do.
    Interleaved,
    /// All batches are the same matrix.
    Shared,
}

impl Storage {
    /// Aligned, with gaps between lines and between batches.
    pub const fn padded(order: Order) -> Self {
        Self { order, offset: 0, ld: Ld::Padded, spacing: Spacing::Gap(ALIGNMENT) }
    }

    /// Aligned at its start, with no gaps.
    pub const fn packed(order: Order) -> Self {
        Self { order, offset: 0, ld: Ld::Packed, spacing: Spacing::Gap(0) }
    }
}

/// A storage applied to an extent. All numbers count stored units.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub extent: [usize; 2],
    pub order: Order,
    pub start: usize,
    pub ld: usize,
    pub batch_stride: usize,
    /// The length of a line.
    pub length: usize,
    /// The lines of one batch, and the batches that have memory of their own.
    lines: usize,
    batches: usize,
    is_interleaved: bool,
    /// The length of the whole memory.
    pub len: usize,
}

impl Place {
    pub fn new(extent: [usize; 2], storage: Storage, batches: usize, is_output: bool) -> Self {
        let Storage { order, offset, spacing, .. } = storage;
        let [lines, length] = if order == RowMajor { extent } else { [extent[1], extent[0]] };
        let pitch = match storage.ld {
            Ld::Packed => length,
            Ld::Padded => (length + 1).next_multiple_of(ALIGNMENT),
            Ld::Odd => (length + 1) | 1,
            Ld::Exactly(ld) => ld,
        };
        let (batches, ld, batch_stride) = match spacing {
            Spacing::Gap(gap) => (batches.max(1), pitch, lines * pitch + gap),
            Spacing::Interleaved => (batches.max(1), batches.max(1) * pitch, pitch),
            Spacing::Shared => (1, pitch, 0),
        };
        let start = MARGIN + offset;
        let end = start + (batches - 1) * batch_stride + lines.saturating_sub(1) * ld + length;
        let has_margin = is_output || storage.ld != Ld::Packed;
        let len = if has_margin { (end + pitch + MARGIN).next_multiple_of(256) } else { end };
        let is_interleaved = spacing == Spacing::Interleaved;
        Self { extent, order, start, ld, batch_stride, length, lines, batches, is_interleaved, len }
    }

    /// The lines of all batches. They are numbered in the order of their addresses.
    pub fn line_count(&self) -> usize {
        self.lines * self.batches
    }

    /// The stored units in all lines.
    pub fn units(&self) -> usize {
        self.line_count() * self.length
    }

    /// The index that a line has in its batch, and where it starts.
    pub fn line(&self, number: usize) -> (usize, usize) {
        let (batch, index) = match self.is_interleaved {
            true => (number % self.batches, number / self.batches),
            false => (number / self.lines, number % self.lines),
        };
        (index, self.start + batch * self.batch_stride + index * self.ld)
    }

    /// Cuts the whole memory into pieces, each with the numbers of its lines.
    pub fn pieces(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let count = self.line_count();
        let step = (PIECE * count / self.len).max(1);
        (0..count.max(1)).step_by(step).map(move |first| {
            let next = count.min(first + step);
            let from = if first == 0 { 0 } else { self.line(first).1 };
            let to = if next == count { self.len } else { self.line(next).1 };
            (from..to, first..next)
        })
    }
}
