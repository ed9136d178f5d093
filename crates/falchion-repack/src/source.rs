//! Reading chunks at any address with aligned loads.

use core::array;

use falchion_arch::global;

use crate::chunk::{CHUNK_BYTES, Chunk, Lines};

/// The matrix that is read, as the lines along which it is contiguous.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Source {
    pub start: *const u8,
    pub pitch: usize,
    /// The bytes from the first element to the end of the last.
    span: usize,
    /// The first aligned address in the matrix.
    interior_start: usize,
    /// Two aligned chunks lie in the matrix if they start less than this far into the interior.
    interior_len: usize,
    pub lines: Lines,
}

/// A chunk whose loads may still be in flight. Nothing waits for them before [`Self::finish`].
#[derive(Clone, Copy)]
pub(crate) struct Fetch {
    address: *const u8,
    /// The aligned chunks that the wanted one straddles.
    low: Chunk,
    high: Chunk,
    /// The bytes to read singly, where aligned loads would reach past an end of the matrix.
    edge_bytes: u32,
}

impl Source {
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new(start: *const u8, count: usize, line_bytes: usize, pitch: usize) -> Self {
        let (span, lines) = ((count - 1) * pitch + line_bytes, Lines::new(count, line_bytes));
        Self { start, pitch, span, interior_start: 0, interior_len: 0, lines }.moved_to(start)
    }

    /// A matrix of the same shape at `start`.
    #[inline(always)]
    pub fn moved_to(&self, start: *const u8) -> Self {
        let end = start.addr() + self.span;
        let interior_start = start.addr().next_multiple_of(size_of::<Chunk>());
        let interior_len = (end + 1).saturating_sub(interior_start + 2 * size_of::<Chunk>());
        Self { start, interior_start, interior_len, ..*self }
    }

    /// Starts to read a chunk. What lies outside the lines comes out as arbitrary bytes.
    ///
    /// # Safety
    /// The matrix must be valid from its first element to its last.
    #[inline(always)]
    pub unsafe fn fetch(&self, line: u32, chunk: u32) -> Fetch {
        let offset = (line as usize).wrapping_mul(self.pitch);
        let address =
            self.start.wrapping_add(offset).wrapping_add(chunk as usize * size_of::<Chunk>());
        let (skipped, bytes) = (misalignment(address), self.lines.bytes_in(chunk));
        let aligned = address.map_addr(|address| address & !(size_of::<Chunk>() - 1));
        let is_interior = aligned.addr().wrapping_sub(self.interior_start) < self.interior_len;
        let is_inside = self.lines.contains(line, chunk);

        let load_if = |is_needed: bool, index: usize| match is_inside & is_interior & is_needed {
            // SAFETY: both aligned chunks lie in the matrix.
            true => unsafe { global::load(aligned.cast::<Chunk>().add(index)) },
            false => [0; 4],
        };
        Fetch {
            address,
            low: load_if(true, 0),
            high: load_if(skipped + bytes > CHUNK_BYTES, 1),
            edge_bytes: if is_inside & !is_interior { bytes } else { 0 },
        }
    }
}

impl Fetch {
    /// # Safety
    /// The matrix must still be valid.
    #[inline(always)]
    pub unsafe fn finish(self) -> Chunk {
        if self.edge_bytes == 0 {
            return shift_down(self.low, self.high, misalignment(self.address));
        }
        bytemuck::cast((0..self.edge_bytes).rfold(0u128, |later, index| {
            // SAFETY: the byte belongs to an element.
            later << 8 | u128::from(unsafe { global::load(self.address.add(index as usize)) })
        }))
    }
}

#[inline(always)]
fn misalignment(address: *const u8) -> u32 {
    address.addr() as u32 % CHUNK_BYTES
}

/// The chunk that starts `bytes` into `low`. Registers cannot be indexed, so the words move by two,
/// then by one, and a funnel shift does the rest.
#[inline(always)]
fn shift_down([a, b, c, d]: Chunk, [e, f, g, h]: Chunk, bytes: u32) -> Chunk {
    let [a, b, c, d, e, f] = if bytes & 8 == 0 { [a, b, c, d, e, f] } else { [c, d, e, f, g, h] };
    let words = if bytes & 4 == 0 { [a, b, c, d, e] } else { [b, c, d, e, f] };
    array::from_fn(|index| {
        let pair = u64::from(words[index + 1]) << 32 | u64::from(words[index]);
        (pair >> (bytes % 4 * 8)) as u32
    })
}
