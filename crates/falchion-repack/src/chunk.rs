//! The 16 bytes that a thread moves at a time, and how lines and blocks are cut into them.

pub(crate) type Chunk = [u32; 4];

pub(crate) const CHUNK_BYTES: u32 = size_of::<Chunk>() as u32;

pub(crate) const THREADS: u32 = 256;
/// A thread has this many loads in flight, which hides the latency of memory.
pub(crate) const CHUNKS_PER_THREAD: usize = 4;
pub(crate) const CHUNKS_PER_BLOCK: u32 = THREADS * CHUNKS_PER_THREAD as u32;

/// Equal lines in memory, each cut into chunks from its start.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Lines {
    pub count: u32,
    /// The chunks in one line.
    pub chunks: u32,
    /// The size of a line's last chunk, from 1 to 16.
    last_chunk_bytes: u32,
}

impl Lines {
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new(count: usize, line_bytes: usize) -> Self {
        Self {
            count: count as u32,
            chunks: line_bytes.div_ceil(CHUNK_BYTES as usize) as u32,
            last_chunk_bytes: (line_bytes - 1) as u32 % CHUNK_BYTES + 1,
        }
    }

    #[inline(always)]
    pub fn contains(self, line: u32, chunk: u32) -> bool {
        line < self.count && chunk < self.chunks
    }

    /// How many bytes of a line's chunk number `chunk` hold elements.
    #[inline(always)]
    pub fn bytes_in(self, chunk: u32) -> u32 {
        if chunk == self.chunks - 1 { self.last_chunk_bytes } else { CHUNK_BYTES }
    }
}
