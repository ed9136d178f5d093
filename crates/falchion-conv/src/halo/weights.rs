//! The weight gradient, with the transposed windows as A and dy as B: partial sums over slices of the patches, and then their
//! sum in a fixed order.

use falchion_arch::{global, matrix, shared, thread, warp};
use falchion_core::Array;
use falchion_core::typenum::U1;

use super::terms::Term;
use super::{
    CHUNK, CHUNK_BYTES, COLUMNS, Chunk, Halo, ROWS, WARPS, for_each_line, multiply_add, patch,
    row_with,
};
use crate::geometry::Image;

/// The partial sums that a thread has in flight.
const DEPTH: u32 = 8;

impl Halo {
    /// Sums one step of one bundle for each warp, over the block's slice of the patches.
    #[inline(always)]
    pub(super) fn partial_weights<const TAPS: usize, const STRIDE: usize, const WIDTH: usize>(
        &self,
    ) {
        let (terms, blocks, lane) = (&self.terms, &self.blocks, warp::lane_id());
        let (rest, part) = blocks.parts.divmod(thread::block_idx_x());
        let (rest, round) = blocks.rounds.divmod(rest);
        let (slice, pass) = terms.passes.divmod(rest);
        let (team, job) = blocks.jobs.divmod(warp::index());
        let (step, own) = blocks.bundles.divmod(round * blocks.jobs.divisor() + job);
        let has_job = (team < blocks.teams) & (step < terms.steps.divisor());
        let (chunk, gradients) = (self.chunk_offset(2 * step + lane / 8 % 2), &self.patches[1]);
        let positions = [0, 1].map(|axis| self.geometry.windows.axes[axis].positions.divisor());

        // Windows past the last read these zeros, since they may hold a NaN that no tap of the result meets.
        let zeros = shared::base::<Chunk>();
        if thread::thread_idx_x() == 0 {
            zeros.store([0; 4]);
        }
        let (mut number, mut sums) = (slice, [[[0.0; 4]; WIDTH]; TAPS]);
        while number < blocks.all_patches {
            let corner = self.corner(number);
            thread::sync_threads();
            gradients.copy(&self.gradient(), (corner, part * gradients.chunks.divisor()));
            self.load_image(corner, part, pass);
            patch::wait();
            let mut tile = if has_job { team } else { blocks.tiles };
            while tile < blocks.tiles {
                let [w, h] = self.tile(tile);
                let (column, rows) =
                    (w + lane % 8 + lane / 16 * 8, positions[1].saturating_sub(corner[1] + h));
                let (window, line_bytes) = match corner[0] + column < positions[0] {
                    true => {
                        (self.window([column, h], own).offset(chunk), self.line_bytes::<TAPS>())
                    }
                    false => (zeros.cast(), 0),
                };
                let pixel = gradients.start
                    + h * gradients.row_bytes
                    + (w + lane % COLUMNS) * gradients.pixel_bytes;
                let first = shared::base::<u8>().offset(
                    pixel + (own * WIDTH as u32 + lane / COLUMNS % WIDTH as u32) * CHUNK_BYTES,
                );
                let mut factors = [[[0; 2]; WIDTH]; ROWS as usize];
                for_each_line!(line < (ROWS as usize - 1) * STRIDE + TAPS => {
                    if let Some(row) = row_with::<STRIDE>(0, line) {
                        factors[row] = load_gradients(first.offset(row as u32 * gradients.row_bytes).cast());
                    }
                    let pixels = matrix::load_transposed(window.offset(line as u32 * line_bytes).cast());
                    for (tap, sums) in sums.iter_mut().enumerate() {
                        if let Some(row) = row_with::<STRIDE>(tap, line).filter(|&row| (row as u32) < rows) {
                            for (&factors, sums) in factors[row].iter().zip(sums) {
                                multiply_add(pixels, factors, sums);
                            }
                        }
                    }
                });
                tile += blocks.teams;
            }
            number += blocks.slices.divisor();
        }

        let (bundle, partials) =
            (part * blocks.bundles.divisor() + own, self.partials(slice * blocks.teams + team));
        let (width, height) = (self.taps(0), self.taps(1));
        for place in 0..4 * WIDTH as u32 {
            let (chunk, output) =
                (2 * step + place / 2 % 2, place / 4 * CHUNK + lane % 4 * 2 + place % 2);
            let weight = self.weight::<WIDTH>(Term {
                bundle,
                pass,
                chunk,
                row: 0,
                element: lane / 4,
                output,
            });
            let ([w, h, d], first) = (weight.tap, weight.output * self.class.all_taps);
            for (row, sums) in (0..).zip(&sums) {
                let index = (first + (d * height + h + row) * width + w)
                    .wrapping_mul(terms.channels)
                    .wrapping_add(weight.channel);
                // SAFETY: each partial sum of a real weight is one thread's.
                unsafe {
                    global::store_if(
                        partials.wrapping_add(index as usize),
                        sums.as_flattened()[place as usize],
                        has_job & weight.is_real,
                    )
                };
            }
        }
    }

    /// Adds the partial sums of one weight for each lane. The block's warps share them out.
    #[inline(always)]
    pub(super) fn add_slices(&self) {
        let (index, count) = (
            thread::block_idx_x() * warp::THREADS + warp::lane_id(),
            self.blocks.slices.divisor() * self.blocks.teams,
        );
        let (is_inside, mut first, mut sum) = (index < self.weights(), warp::index(), 0.0);
        while first < count {
            for number in (0..DEPTH).map(|step| first + step * WARPS) {
                // SAFETY: the previous launch wrote each partial sum.
                sum += unsafe {
                    global::load_or_zero(
                        self.partials(number).wrapping_add(index as usize),
                        is_inside & (number < count),
                    )
                };
            }
            first += DEPTH * WARPS;
        }
        let own = shared::base::<f32>().offset(thread::thread_idx_x());
        own.store(sum);
        thread::sync_threads();
        if is_inside & (warp::index() == 0) {
            let sum =
                (1..WARPS).fold(sum, |sum, other| sum + own.offset(other * warp::THREADS).load());
            let windows = &self.geometry.windows;
            let ([w, h, planes], channel) = windows.tap(0, index);
            let (output, d) = windows.taps(0, 2).divmod(planes);
            let weight = self.geometry.result.pixels([w, h, d, output], (0, 1), channel);
            weight.finish::<1, U1>(self.op, Array::from_fn(|_| sum), 0);
        }
    }

    #[inline(always)]
    fn weights(&self) -> u32 {
        self.terms.all_outputs * self.geometry.windows.terms(&self.class)
    }

    /// The partial sums with this `number`, which lie as a packed filter does.
    #[inline(always)]
    fn partials(&self, number: u32) -> *mut f32 {
        self.workspace.cast::<f32>().wrapping_add(number as usize * self.weights() as usize)
    }

    /// dy, as an image.
    #[inline(always)]
    fn gradient(&self) -> Image {
        let (dy, axes) = (&self.geometry.other, &self.geometry.windows.axes);
        let [w, h, d] = [0, 1, 2].map(|axis| axes[axis].positions.divisor());
        let pitches =
            [1, w, w * h, w * h * d].map(|pixels| dy.term_pitch.wrapping_mul(pixels as usize));
        Image {
            start: dy.start,
            extent: [w, h, d, self.geometry.image.extent[3]],
            pitches,
            channels: dy.outputs,
            group_pitch: 0,
        }
    }
}

/// B of each instruction across a bundle, from this lane's `row`.
#[inline(always)]
fn load_gradients<const WIDTH: usize>(row: shared::SharedPtr<Chunk>) -> [[u32; 2]; WIDTH] {
    if WIDTH == 1 {
        return [matrix::load_transposed(row); WIDTH];
    }
    let [a, b, c, d] = matrix::load_transposed(row);
    core::array::from_fn(|index| [[a, b], [c, d]][index])
}
