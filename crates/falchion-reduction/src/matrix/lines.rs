//! Reading lines in chunks of 16 bytes, which are counted from each line's start.

use core::array;
use core::hint::select_unpredictable;

use bytemuck::Pod;
use falchion_arch::{global, thread};

use super::BATCH;
use crate::words;

pub(super) const CHUNK_BYTES: usize = 16;

pub(super) type Chunk = [u32; 4];

pub(super) type Batch<T> = [T; BATCH as usize];

/// The elements in a chunk.
#[inline(always)]
pub(super) const fn chunk_len<T>() -> u32 {
    (CHUNK_BYTES / size_of::<T>()) as u32
}

#[inline(always)]
pub(super) fn element<T: Pod>(chunk: &Chunk, index: u32) -> T {
    let byte = index as usize * size_of::<T>();
    words::join(|word| chunk[byte / 4 + word] >> (byte % 4 * 8))
}

/// The matrix that a pass reads.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Lines<T> {
    start: *const T,
    /// Just past the last element.
    end: *const T,
    pitch: usize,
    pub count: u32,
    pub length: u32,
    /// Whether every chunk starts at a multiple of its size.
    pub is_aligned: bool,
}

/// A chunk's line, and its number in the line.
pub(super) type Place = (u32, u32);

impl<T> Lines<T> {
    pub fn new(start: *const T, count: u32, length: u32, pitch: usize) -> Self {
        let pitch = if count > 1 && length > 0 { pitch } else { 0 };
        let last_line = start.wrapping_add(pitch.wrapping_mul(count.saturating_sub(1) as usize));
        let is_aligned = start.addr().is_multiple_of(CHUNK_BYTES)
            && pitch.is_multiple_of(chunk_len::<T>() as usize);
        let end = last_line.wrapping_add(length as usize);
        Self { start, end, pitch, count, length, is_aligned }
    }

    /// The chunks of one line, the last perhaps in part.
    #[inline(always)]
    pub fn chunks(&self) -> u32 {
        self.length.div_ceil(chunk_len::<T>())
    }

    /// How many of the matrix's elements a chunk holds.
    #[inline(always)]
    pub fn len_at(&self, (line, chunk): Place) -> u32 {
        let length = if line < self.count { self.length } else { 0 };
        length.saturating_sub(chunk * chunk_len::<T>()).min(chunk_len::<T>())
    }

    /// Reads the wanted chunks, which takes far fewer instructions than [`Self::load`].
    ///
    /// # Safety
    /// The matrix must be valid and aligned, and the wanted chunks must be full.
    #[inline(always)]
    pub unsafe fn load_full(
        &self,
        places: &Batch<Place>,
        is_wanted: impl Fn(Place) -> bool,
    ) -> Batch<Chunk> {
        array::from_fn(
            #[inline(always)]
            |step| match is_wanted(places[step]) {
                // SAFETY: the caller vouches for the chunk.
                true => unsafe { global::load(self.address(places[step])) },
                false => Chunk::default(),
            },
        )
    }

    /// Reads any chunks. What lies outside the lines comes out as arbitrary bytes.
    ///
    /// # Safety
    /// The matrix must be valid from its first element to its last.
    #[inline(always)]
    pub unsafe fn load(&self, places: &Batch<Place>) -> Batch<Chunk> {
        // All loads are issued before anything waits for one.
        let requests: Batch<Request> = array::from_fn(
            #[inline(always)]
            // SAFETY: the caller vouches for the matrix.
            |step| unsafe { self.request(places[step]) },
        );
        array::from_fn(
            #[inline(always)]
            // SAFETY: as above.
            |step| unsafe { requests[step].complete() },
        )
    }

    /// # Safety
    /// The matrix must be as [`Self::load`] asks.
    #[inline(always)]
    unsafe fn request(&self, place: Place) -> Request {
        let address = self.address(place);
        let bytes = self.len_at(place) * size_of::<T>() as u32;
        let first = address.map_addr(|address| address & !(CHUNK_BYTES - 1));
        let is_interior =
            (first.addr() >= self.start.addr()) & (first.wrapping_add(2).addr() <= self.end.addr());
        let is_straddling = misalignment(address) + bytes > CHUNK_BYTES as u32;

        let mut cover = [Chunk::default(); 2];
        if is_interior & (bytes > 0) {
            // SAFETY: the aligned chunk lies in the matrix.
            cover[0] = unsafe { global::load(first) };
        }
        if is_interior & is_straddling {
            // SAFETY: so does the next.
            cover[1] = unsafe { global::load(first.add(1)) };
        }
        Request { address, cover, single_bytes: if is_interior { 0 } else { bytes } }
    }

    #[inline(always)]
    fn address(&self, (line, chunk): Place) -> *const Chunk {
        let line = self.start.wrapping_add(self.pitch.wrapping_mul(line as usize));
        line.cast::<Chunk>().wrapping_add(chunk as usize)
    }
}

/// A chunk on its way from memory.
struct Request {
    address: *const Chunk,
    /// The aligned chunks that it lies in.
    cover: [Chunk; 2],
    /// At the ends of the matrix, which the cover could pass, this many bytes are read singly.
    single_bytes: u32,
}

impl Request {
    /// # Safety
    /// The matrix must still be valid.
    #[inline(always)]
    unsafe fn complete(&self) -> Chunk {
        if self.single_bytes > 0 {
            let mut bits = 0u128;
            for index in (0..thread::opaque(self.single_bytes) as usize).rev() {
                // SAFETY: the byte is part of an element.
                let byte = unsafe { global::load(self.address.cast::<u8>().add(index)) };
                bits = bits << 8 | u128::from(byte);
            }
            return bytemuck::cast(bits);
        }
        // Registers have no run-time index, so each bit of the distance is a choice of its own.
        let (skip, words) = (misalignment(self.address), bytemuck::cast::<_, [u32; 8]>(self.cover));
        let words: [u32; 6] =
            array::from_fn(|at| select_unpredictable(skip & 8 != 0, words[at + 2], words[at]));
        let words: [u32; 5] =
            array::from_fn(|at| select_unpredictable(skip & 4 != 0, words[at + 1], words[at]));
        array::from_fn(|at| {
            ((u64::from(words[at + 1]) << 32 | u64::from(words[at])) >> (skip % 4 * 8)) as u32
        })
    }
}

#[inline(always)]
fn misalignment(address: *const Chunk) -> u32 {
    (address.addr() % CHUNK_BYTES) as u32
}
