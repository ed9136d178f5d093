//! Finishing chunks and writing them to the result.

use core::array;

use falchion_arch::global;

use crate::chunk::{CHUNK_BYTES, Chunk, Lines};
use crate::widening::Widening;

/// The matrix that is written.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Destination {
    pub start: *mut Chunk,
    /// The chunks from one line to the next.
    pub pitch: usize,
    /// The lines as they are before widening.
    pub lines: Lines,
    /// The bits to invert: the signs of the imaginary parts, to conjugate.
    pub inverted: Chunk,
    pub widening: Widening,
}

impl Destination {
    /// Writes a chunk of the source's type, with zeros for what lies past the end of the line.
    ///
    /// # Safety
    /// The matrix must be valid and contain the chunk, which no other thread may write.
    #[inline(always)]
    pub unsafe fn store(&self, line: u32, chunk: u32, value: Chunk) {
        let bytes = self.lines.bytes_in(chunk);
        let mut value = array::from_fn(|index| value[index] ^ self.inverted[index]);
        if bytes < CHUNK_BYTES {
            value = bytemuck::cast(bytemuck::cast::<Chunk, u128>(value) & ((1 << (8 * bytes)) - 1));
        }
        // SAFETY: the line has room for every chunk that holds an element.
        unsafe {
            let line = self.start.add(line as usize * self.pitch);
            let Some([first, second]) = self.widening.apply(value) else {
                return global::store(line.add(chunk as usize), value);
            };
            let pair = line.add(2 * chunk as usize);
            global::store(pair, first);
            if bytes > CHUNK_BYTES / 2 {
                global::store(pair.add(1), second);
            }
        }
    }
}
