//! The forward pass and the data gradient, with the windows as A and the filter as B.

use falchion_arch::{global, matrix, shared, thread, warp};
use falchion_core::typenum::{U1, U8};
use falchion_core::{Array, f16};
use falchion_epilogue::format::{Format, Siblings};

use super::terms::{Term, Weight};
use super::{
    CHUNK, COLUMNS, Halo, IS_GATHERED, ROWS, SLIDE, for_each_line, multiply_add, patch, row_with,
    with_slide,
};
use crate::geometry::{contains, offset};

/// A lane's sums: for each row of its tile, those of each instruction across the bundle.
type Sums<const WIDTH: usize> = [[[f32; 4]; WIDTH]; ROWS as usize];

/// The bytes of a pixel's sums in shared memory, on their way out, for so many `chunks` of outputs.
/// The padding spreads four pixels over all banks.
pub const fn staged_bytes(chunks: u32) -> u32 {
    (chunks | 1) * CHUNK * size_of::<f32>() as u32
}

/// Whether the kernel takes only one pass, with so many `fragments` in a step. Another patch's loads would spill.
pub const fn has_one_pass(is_gathered: bool, fragments: usize) -> bool {
    is_gathered || fragments > 8
}

impl Halo {
    /// Writes one lane's share of one fragment. They lie by bundle, pass, step, sliding row and instruction.
    #[inline(always)]
    pub(super) fn fragments<const WIDTH: usize>(&self) {
        let (terms, index) = (&self.terms, thread::index_1d());
        let (rest, slot) =
            (index >> (3 + terms.lane_bits), index & ((CHUNK << terms.lane_bits) - 1));
        let (rest, instruction) = (rest / WIDTH as u32, rest % WIDTH as u32);
        let (rest, row) = terms.sliding_rows.divmod(rest);
        let (rest, step) = terms.steps.divmod(rest);
        let (bundle, pass) = terms.passes.divmod(rest);
        if bundle >= terms.bundles {
            return;
        }
        let (column, among) = (slot >> terms.lane_bits, (1 << terms.lane_bits) - 1);
        let (pair, output, mut weights) =
            ((column / 2) & !among | slot & among, instruction * CHUNK + column, [0; 4]);
        for (place, weight) in (0..).zip(&mut weights) {
            let (chunk, element) = (2 * step + place / 2, 2 * pair + place % 2);
            *weight = self.load_weight(self.weight::<WIDTH>(Term {
                bundle,
                pass,
                chunk,
                row,
                element,
                output,
            }));
        }
        // SAFETY: the workspace has each share, which is one thread's.
        unsafe {
            global::store(
                self.workspace.cast::<[u32; 2]>().add(index as usize),
                bytemuck::cast(weights),
            )
        };
    }

    /// The bits of a weight, which are 0 unless it is real.
    #[inline(always)]
    fn load_weight(&self, Weight { output, tap, channel, is_real }: Weight) -> u16 {
        let (filter, (group, output)) = (&self.geometry.other, self.terms.outputs.divmod(output));
        let tap = self.geometry.windows.filter_tap(self.class.first_tap, tap);
        let before = offset(
            [channel, tap, output, group],
            &[filter.term_pitch, filter.tap_pitch, filter.output_pitch, filter.group_pitch],
        );
        // SAFETY: a real weight is one of the filter's elements.
        unsafe { global::load_or_zero(filter.start.cast::<u16>().wrapping_add(before), is_real) }
    }

    /// Computes the block's patch of positions, with a tile and a bundle for each warp.
    #[inline(always)]
    pub(super) fn pixels<const WIDTH: usize>(&self) {
        let sums = with_slide!(self.sums::<WIDTH>);
        let (blocks, windows, lane) = (&self.blocks, &self.geometry.windows, warp::lane_id());
        let ((number, part), chunks) =
            (blocks.parts.divmod(thread::block_idx_x()), blocks.bundles.divisor() * WIDTH as u32);
        let (pixel_bytes, row_bytes) = (staged_bytes(chunks), COLUMNS * staged_bytes(chunks));
        let staged = |tile: u32, column: u32, chunk: u32| {
            shared::base::<[f32; CHUNK as usize]>()
                .offset(chunk)
                .byte_offset(tile * ROWS * row_bytes + column * pixel_bytes)
        };
        let (tile, bundle) = blocks.bundles.divmod(warp::index());
        let to = staged(tile, lane / 4, bundle * WIDTH as u32).cast::<[f32; 2]>().offset(lane % 4);

        thread::sync_threads();
        for (row, sums) in (0..).zip(&sums) {
            for (instruction, &[a, b, c, d]) in (0..).zip(sums) {
                let to = to.byte_offset(row * row_bytes).offset(4 * instruction);
                to.store([a, b]);
                to.byte_offset(8 * pixel_bytes).store([c, d]);
            }
        }
        thread::sync_threads();

        // On the way out, a thread has one chunk of one column, in all rows of a tile or in half of them.
        let index = thread::opaque(thread::thread_idx_x());
        let (rest, chunk) = (index >> chunks.trailing_zeros(), index & (chunks - 1));
        let (rows, column) = (ROWS / 2 * WIDTH as u32, rest % COLUMNS);
        let (tile, first_row) = (rest / COLUMNS * rows / ROWS, rest / COLUMNS * rows % ROWS);
        let (from, first) =
            (staged(tile, column, chunk).cast::<[f32; 4]>(), (part * chunks + chunk) * CHUNK);
        let ([w, h, d, image], [right, down]) = (self.corner(number), self.tile(tile));
        let position = |row: u32| [w + right + column, h + down + row, d, image];
        let pixels = self.geometry.result.pixels(
            windows.pixel(&self.class, position(0)),
            (1, windows.axes[1].classes.divisor()),
            first,
        );
        // The loop stays rolled, since an output operation may be long.
        for row in first_row..first_row + thread::opaque(rows) {
            if pixels.has(row) {
                let from = from.byte_offset(row * row_bytes);
                let sums = bytemuck::cast([from.load(), from.offset(1).load()]);
                pixels.finish::<CHUNK, _>(self.op, self.mended(sums, position(row), first), row);
            }
        }
    }

    #[inline(always)]
    fn sums<const TAPS: usize, const STRIDE: usize, const WIDTH: usize>(&self) -> Sums<WIDTH> {
        let (terms, blocks, lane) = (&self.terms, &self.blocks, warp::lane_id());
        let ((number, part), (tile, own)) =
            (blocks.parts.divmod(thread::block_idx_x()), blocks.bundles.divmod(warp::index()));
        let ([w, h], line_bytes) = (self.tile(tile), self.line_bytes::<TAPS>());
        let (window, passes) = (self.window([w + lane % COLUMNS, h], own), terms.passes.divisor());

        // A bundle past the last repeats that, and its sums are dropped.
        let (bundle, slots) = (
            (part * blocks.bundles.divisor() + own).min(terms.bundles - 1),
            CHUNK << terms.lane_bits,
        );
        let slot = ((lane / 4) << terms.lane_bits) + (lane & ((1 << terms.lane_bits) - 1));
        let has_weights = ((lane % 4) ^ (lane / 8)) >> terms.lane_bits == 0;
        let first = bundle * passes * terms.steps.divisor() * (TAPS * WIDTH) as u32 * slots + slot;
        let (mut fragment, mut sums) = (
            self.workspace.cast::<[u32; 2]>().wrapping_add(first as usize),
            [[[0.0; 4]; WIDTH]; ROWS as usize],
        );

        let mut pass = 0;
        if passes > 0 {
            self.load_image(self.corner(number), part, 0);
        }
        while pass < passes {
            patch::wait();
            for step in 0..terms.steps.divisor() {
                let mut weights = [[[0; 2]; WIDTH]; TAPS];
                for weight in weights.as_flattened_mut() {
                    // SAFETY: the previous launch wrote each share that has weights.
                    *weight = unsafe { global::load_or_zero(fragment, has_weights) };
                    fragment = fragment.wrapping_add(slots as usize);
                }
                let chunk = window.offset(self.chunk_offset(2 * step + lane / COLUMNS));
                for_each_line!(line < (ROWS as usize - 1) * STRIDE + TAPS => {
                    let pixels = matrix::load(chunk.offset(line as u32 * line_bytes).cast());
                    for (tap, weights) in weights.iter().enumerate() {
                        if let Some(row) = row_with::<STRIDE>(tap, line) {
                            for (&weights, sums) in weights.iter().zip(&mut sums[row]) {
                                multiply_add(pixels, weights, sums);
                            }
                        }
                    }
                });
            }
            pass += 1;
            if has_one_pass(IS_GATHERED.get(), TAPS * WIDTH) || pass == passes {
                break;
            }
            thread::sync_threads();
            self.load_image(self.corner(number), part, pass);
        }
        sums
    }

    /// The `sums` of the outputs from the `first` on at this `position`, without any NaN that the true sums lack. A zero among
    /// the fragments makes one of an infinity, or of another group's NaN.
    #[inline(always)]
    fn mended(&self, mut sums: Array<f32, U8>, position: [u32; 4], first: u32) -> Array<f32, U8> {
        if sums.as_slice().iter().sum::<f32>().is_nan() {
            // Otherwise the compiler prepares this rare loop in registers that the others need.
            let position = position.map(thread::opaque);
            for output in first..first + thread::opaque(CHUNK) {
                let is_spoilt = sums.get(0).is_nan() & (output < self.terms.all_outputs);
                let last = if is_spoilt { self.exact_sum(position, output) } else { sums.get(0) };
                sums = Array::from_fn(|index| if index < 7 { sums.get(index + 1) } else { last });
            }
        }
        sums
    }

    /// The sum of an `output`, term by term. It stops at a NaN.
    #[inline(always)]
    fn exact_sum(&self, position: [u32; 4], output: u32) -> f32 {
        let (image, windows, channels) =
            (&self.geometry.image, &self.geometry.windows, self.terms.channels);
        let value = |bits: u16| {
            <Siblings as Format<f16, f32>>::to_scalars::<U1>(bytemuck::cast(bits)).get(0)
        };
        let (first, mut term, mut sum) = (self.terms.outputs.divmod(output).0 * channels, 0, 0f32);
        while (term < windows.terms(&self.class)) & !sum.is_nan() {
            let (tap, channel) = windows.tap(self.class.short_axes, term);
            let along = |axis: usize| {
                (position[axis] * windows.axes[axis].stride).wrapping_add(windows.reach(
                    &self.class,
                    axis,
                    tap[axis],
                ))
            };
            let pixel = [along(0), along(1), along(2), position[3]];
            let before = offset(pixel, &image.pitches)
                .wrapping_add(self.channel_pitch.wrapping_mul((first + channel) as usize));
            // SAFETY: only the image's own elements are read.
            let factor = unsafe {
                global::load_or_zero(
                    image.start.cast::<u16>().wrapping_add(before),
                    contains(&image.extent, pixel),
                )
            };
            sum += value(factor)
                * value(self.load_weight(Weight { output, tap, channel, is_real: true }));
            term += 1;
        }
        sum
    }
}
