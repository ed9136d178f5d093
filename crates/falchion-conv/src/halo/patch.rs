//! Bringing a patch of pixels into shared memory.

use falchion_arch::shared::SharedPtr;
use falchion_arch::short::THREADS;
use falchion_arch::{async_copy, global, thread};
use falchion_core::FastDivmod;

use super::{CHUNK, CHUNK_BYTES, Chunk, Halo, IS_GATHERED};
use crate::geometry::{Image, contains, offset};

/// The rows that a thread has in flight while it gathers.
const DEPTH: usize = 4;

/// Rows of pixels in shared memory, of which each has some chunks.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Patch {
    /// The bytes before it.
    pub start: u32,
    pub rows: u32,
    pub row_bytes: u32,
    pub pixel_bytes: u32,
    /// The chunks of a pixel, and those of a row.
    pub chunks: FastDivmod,
    pub items: u32,
    /// The threads that share a row, and the rows that the block takes at once.
    pub threads: FastDivmod,
    pub rows_at_once: u32,
}

/// One chunk of one column of a patch, from a thread's first row on.
struct Column {
    source: *const u16,
    target: SharedPtr<u8>,
    row: u32,
    /// Whether the image has the column and the chunk.
    is_inside: bool,
}

impl Patch {
    /// Calls `load` with each of the calling thread's columns, for a patch that starts at this `pixel` and `chunk`.
    #[inline(always)]
    fn for_each(
        &self,
        image: &Image,
        ([w, h, d, number], chunk): ([u32; 4], u32),
        mut load: impl FnMut(Column),
    ) {
        let (row, mut item) = self.threads.divmod(thread::thread_idx_x());
        while (item < self.items) & (row < self.rows_at_once) {
            let (column, own) = self.chunks.divmod(item);
            let (w, channel) = (w.wrapping_add(column), (chunk + own) * CHUNK);
            let before = offset([w, h.wrapping_add(row), d, number], &image.pitches)
                .wrapping_add(channel as usize);
            let bytes =
                self.start + row * self.row_bytes + column * self.pixel_bytes + own * CHUNK_BYTES;
            load(Column {
                source: image.start.cast::<u16>().wrapping_add(before),
                target: falchion_arch::shared::base().offset(bytes),
                row,
                is_inside: contains(
                    &[image.extent[0], 1, image.extent[2], image.extent[3]],
                    [w, 0, d, number],
                ) & (channel < image.channels),
            });
            item += THREADS;
        }
    }

    /// Starts copying the patch that starts `at` this pixel and chunk, with zeros outside the `image`.
    #[inline(always)]
    pub fn copy(&self, image: &Image, at: ([u32; 4], u32)) {
        let step = image.pitches[1].wrapping_mul(self.rows_at_once as usize);
        self.for_each(
            image,
            at,
            #[inline(always)]
            |Column { mut source, mut target, mut row, is_inside }| {
                while row < self.rows {
                    let is_read = is_inside & (at.0[1].wrapping_add(row) < image.extent[1]);
                    // SAFETY: the host has aligned the image's chunks, and only those inside it are read.
                    unsafe {
                        async_copy::copy_or_zero(target.cast::<Chunk>(), source.cast(), is_read)
                    };
                    (source, target) = (
                        source.wrapping_add(step),
                        target.offset(self.rows_at_once * self.row_bytes),
                    );
                    row += self.rows_at_once;
                }
            },
        );
    }

    /// The same at once, for up to four channels that are `apart`. A pixel takes 8 bytes, or 16 with more zeros.
    #[inline(always)]
    fn gather(&self, image: &Image, apart: usize, at: ([u32; 4], u32)) {
        let step = image.pitches[1].wrapping_mul(self.rows_at_once as usize);
        self.for_each(
            image,
            at,
            #[inline(always)]
            |Column { mut source, mut target, mut row, is_inside }| {
                while row < self.rows {
                    let mut pixels = [[0u16; 4]; DEPTH];
                    for (number, pixel) in (0..).zip(&mut pixels) {
                        let row = row + number * self.rows_at_once;
                        let is_read = is_inside
                            & (row < self.rows)
                            & (at.0[1].wrapping_add(row) < image.extent[1]);
                        for (channel, value) in (0..).zip(pixel) {
                            let address = source.wrapping_add(apart.wrapping_mul(channel as usize));
                            // SAFETY: only the image's own elements are read.
                            *value = unsafe {
                                global::load_or_zero(address, is_read & (channel < image.channels))
                            };
                        }
                        source = source.wrapping_add(step);
                    }
                    for &pixel in &pixels {
                        if row < self.rows {
                            target.cast().store(bytemuck::cast::<_, [u32; 2]>(pixel));
                            if self.pixel_bytes == CHUNK_BYTES {
                                target.cast().offset(1).store([0u32; 2]);
                            }
                        }
                        (target, row) = (
                            target.offset(self.rows_at_once * self.row_bytes),
                            row + self.rows_at_once,
                        );
                    }
                }
            },
        );
    }
}

impl Halo {
    /// Starts loading what the windows from this `corner` on need in a `pass`, for the block's `part` of the bundles.
    #[inline(always)]
    pub(super) fn load_image(&self, corner: [u32; 4], part: u32, pass: u32) {
        let (terms, windows, image) = (&self.terms, &self.geometry.windows, &self.geometry.image);
        let (plane, slab) = terms.slabs.divmod(pass);
        let along = |axis: usize, tap| {
            (corner[axis] * windows.axes[axis].stride).wrapping_add(windows.reach(
                &self.class,
                axis,
                tap,
            ))
        };
        let at = (
            [along(0, 0), along(1, 0), along(2, plane), corner[3]],
            terms.first_chunk(part * self.blocks.bundles.divisor(), slab),
        );
        match IS_GATHERED.get() {
            true => self.patches[0].gather(image, self.channel_pitch, at),
            false => self.patches[0].copy(image, at),
        }
    }

    /// The first chunk of the window `at` this place in the patch, for the block's `bundle` with this number.
    #[inline(always)]
    pub(super) fn window(&self, at: [u32; 2], bundle: u32) -> SharedPtr<u8> {
        let (patch, axes) = (&self.patches[0], &self.geometry.windows.axes);
        let group = self.terms.bundles_of_group.divmod(bundle).0 * self.terms.slab.divisor();
        let pixel =
            at[0] * axes[0].stride * patch.pixel_bytes + at[1] * axes[1].stride * patch.row_bytes;
        falchion_arch::shared::base().offset(patch.start + pixel + group * CHUNK_BYTES)
    }

    /// The bytes from one line that a tile's windows read to the next, if `TAPS` rows of taps slide.
    #[inline(always)]
    pub(super) fn line_bytes<const TAPS: usize>(&self) -> u32 {
        self.patches[0].row_bytes * if TAPS == 1 { self.geometry.windows.axes[1].stride } else { 1 }
    }
}

/// Waits for the block's patches.
#[inline(always)]
pub(super) fn wait() {
    async_copy::commit();
    async_copy::wait::<0>();
    thread::sync_threads();
}
