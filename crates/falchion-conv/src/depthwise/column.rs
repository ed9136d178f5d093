//! Square windows without a stride. A thread walks down a *column* that is a few pixels wide, and has all taps in registers. So it
//! loads each row of the image once, and works out its addresses once.

use falchion_arch::short::THREADS;
use falchion_arch::{global, shared, thread, warp};
use falchion_core::Array;
use falchion_core::typenum::U8;
use falchion_epilogue::format::Format;

use super::strip::Pair;
use super::{COLUMN, Depthwise, DepthwiseElement, MOST_TAPS};
use crate::Geometry;
use crate::geometry::{contains, offset};

/// A row of a column, pixel after pixel.
type Line = Array<f32, U8>;

/// The pixels that a row of a column's windows has at most.
const SPAN: usize = (COLUMN + MOST_TAPS - 1) as usize;

/// The rows by which L2 is filled ahead of the loads.
const AHEAD: u32 = 4;

/// Loads `WIDTH` pixels of a tensor, row after row and one row ahead.
struct Rows<T, const WIDTH: usize> {
    next: [[T; 2]; WIDTH],
    start: *const T,
    pitches: [usize; 2],
    /// Whether each pixel is used, and inside the tensor along W.
    has_pixel: [bool; WIDTH],
    /// The row of `start`, which may be negative, and where the rows that are read end.
    row: u32,
    end: u32,
}

impl<T: DepthwiseElement, const WIDTH: usize> Rows<T, WIDTH> {
    /// # Safety
    /// Each pixel that it has, in the rows from `row` to `end` that are not negative, must be an aligned pair in global memory.
    #[inline(always)]
    unsafe fn new(
        start: *const T,
        pitches: [usize; 2],
        [row, end]: [u32; 2],
        has: impl Fn(u32) -> bool,
    ) -> Self {
        let (next, mut has_pixel) = ([T::zeroed(); 2], [false; WIDTH]);
        (0..).zip(&mut has_pixel).for_each(|(place, it)| *it = has(place));
        let mut rows = Self { next: [next; WIDTH], start, pitches, has_pixel, row, end };
        (1..AHEAD).for_each(|further| rows.prefetch(further));
        rows.fetch();
        rows
    }

    /// Brings a row that is `further` down into L2. The lanes that share a sector each take another pixel.
    #[inline(always)]
    fn prefetch(&self, further: u32) {
        let place = (WIDTH > COLUMN as usize) as usize + (warp::lane_id() % COLUMN) as usize;
        let offset = self.pitches[0]
            .wrapping_mul(place)
            .wrapping_add(self.pitches[1].wrapping_mul(further as usize));
        if self.row.wrapping_add(further) < self.end {
            global::prefetch(self.start.wrapping_add(offset));
        }
    }

    #[inline(always)]
    fn fetch(&mut self) {
        self.prefetch(AHEAD);
        for place in 0..WIDTH {
            let address = self.start.wrapping_add(self.pitches[0].wrapping_mul(place));
            // SAFETY: whoever made it vouched for those.
            self.next[place] = unsafe {
                global::load_or_zero(address.cast(), self.has_pixel[place] & (self.row < self.end))
            };
        }
        (self.start, self.row) =
            (self.start.wrapping_add(self.pitches[1]), self.row.wrapping_add(1));
    }

    #[inline(always)]
    fn take<F: Format<T, f32>>(&mut self) -> [Pair; WIDTH] {
        let mut row = [Pair::ZERO; WIDTH];
        for (pair, elements) in row.iter_mut().zip(&self.next) {
            *pair = F::to_scalars(Array::from_fn(|index| elements[index]));
        }
        self.fetch();
        row
    }
}

impl<T: DepthwiseElement, F: Format<T, f32>> Depthwise<T, F> {
    /// The first position of a column, from its `strip` and the `number` of its rows among all. Also its height.
    #[inline(always)]
    fn column(&self, strip: u32, number: u32) -> ([u32; 4], u32) {
        let (shares, [_, rows, planes]) = (&self.shares, &self.geometry.windows.axes);
        let (rest, segment) = shares.rows.divmod(number);
        let ((image, plane), top) = (planes.positions.divmod(rest), segment * shares.height);
        ([strip * COLUMN, top, plane, image], shares.height.min(rows.positions.divisor() - top))
    }

    /// The image's rows for the windows of a column of this `height`, from this `channel` on. With a height of 0 none is read.
    #[inline(always)]
    fn windows_of<const TAPS: usize>(
        &self,
        position: [u32; 4],
        height: u32,
        channel: u32,
    ) -> Rows<T, SPAN> {
        let Geometry { windows, image, .. } = &self.geometry;
        let along = |axis: usize| {
            (position[axis] * windows.axes[axis].stride)
                .wrapping_add(windows.first_class.first_pixel[axis])
        };
        let first @ [w, h, d, number] = [along(0), along(1), along(2), position[3]];
        let start = image
            .start
            .cast::<T>()
            .wrapping_add(offset(first, &image.pitches))
            .wrapping_add(channel as usize);
        let end = (h.wrapping_add(height + TAPS as u32 - 1).cast_signed().max(0) as u32)
            .min(image.extent[1]);
        let has = |place: u32| {
            (place < COLUMN + TAPS as u32 - 1)
                & contains(&image.extent, [w.wrapping_add(place), 0, d, number])
                & (height > 0)
        };
        // SAFETY: the host has aligned the image's pairs, and only those inside it are read.
        unsafe { Rows::new(start, [image.pitches[0], image.pitches[1]], [h, end], has) }
    }

    /// Computes the calling thread's column of the result.
    #[inline(always)]
    pub(super) fn pixels_of_column<const TAPS: usize>(&self) {
        let (shares, Geometry { windows, other: filter, result, .. }) =
            (&self.shares, &self.geometry);
        let (rest, lane) = shares.lanes.divmod(thread::index_1d());
        let (rest, strip) = shares.strips.divmod(rest);
        let (rest, chunk) = shares.chunks.divmod(rest);
        let (pair, (position, height)) =
            (chunk * shares.lanes.divisor() + lane, self.column(strip, rest));
        if pair >= shares.pairs {
            return;
        }
        let mut rows =
            self.windows_of::<TAPS>(position, if filter.taps > 0 { height } else { 0 }, 2 * pair);
        let mut weights = [[Pair::ZERO; MOST_TAPS as usize]; TAPS];
        for (h, weights) in (0..).zip(&mut weights) {
            *weights = self.load_weights(
                &windows.first_class,
                [0, h, 0],
                TAPS as u32,
                2 * pair,
                filter.taps > 0,
            );
        }

        // Entry h has the sums, up to that row of taps, of the result's row that lies h above the image's.
        let (mut sums, mut pixels) =
            ([Line::ZERO; TAPS], result.pixels(position, (0, 1), 2 * pair));
        for number in 0..height + TAPS as u32 - 1 {
            let (row, is_needed) =
                (rows.take::<F>(), |h: usize| number.wrapping_sub(h as u32) < height);
            for h in (0..TAPS).rev() {
                if is_needed(h) {
                    sums[h] = if h > 0 { sums[h - 1] } else { Line::ZERO };
                    for pixel in 0..COLUMN as usize {
                        let sum = (0..TAPS).fold(sums[h].part(2 * pixel), |sum, w| {
                            row[pixel + w].fma(weights[h][w], sum)
                        });
                        sums[h].set_part(2 * pixel, sum);
                    }
                }
            }
            if is_needed(TAPS - 1) {
                pixels.finish::<2, _>(self.op, sums[TAPS - 1], 0);
                // SAFETY: the result has each row of the column.
                pixels = unsafe { pixels.moved_along(1, result) };
            }
        }
    }

    /// Sums the weight gradient over the block's slice of the columns. Each *team* has a thread for each pair of one chunk.
    #[inline(always)]
    pub(super) fn partial_weights_of_columns<const TAPS: usize>(&self) {
        let (shares, Geometry { windows, other: dy, .. }) = (&self.shares, &self.geometry);
        let ((slice, chunk), (team, lane)) = (
            shares.chunks.divmod(thread::block_idx_x()),
            shares.lanes.divmod(thread::thread_idx_x()),
        );
        let (pair, teams) = (chunk * shares.lanes.divisor() + lane, shares.lanes.divmod(THREADS).0);
        let ([width, plane_height, planes], mut sums) =
            (windows.axes.map(|it| it.positions.divisor()), [[Pair::ZERO; TAPS]; TAPS]);

        let mut column =
            if (pair < shares.pairs) & (team < teams) { slice * teams + team } else { u32::MAX };
        while column < shares.all_strips {
            let (rest, strip) = shares.strips.divmod(column);
            let (position @ [left, top, plane, image], height) = self.column(strip, rest);
            let first = (((image * planes + plane) * plane_height + top) * width + left) as usize;
            let start =
                dy.start.cast::<T>().wrapping_add(dy.term_pitch * first + 2 * pair as usize);
            let (pitches, has) = ([dy.term_pitch, dy.term_pitch * width as usize], |pixel: u32| {
                left + pixel < width
            });
            // SAFETY: the host has given each pixel of dy a line of aligned pairs.
            let mut gradients =
                unsafe { Rows::<T, { COLUMN as usize }>::new(start, pitches, [0, height], has) };
            let (mut rows, mut above) = (
                self.windows_of::<TAPS>(position, height, 2 * pair),
                [[Pair::ZERO; COLUMN as usize]; TAPS],
            );
            for number in 0..height + TAPS as u32 - 1 {
                let (row, gradient) = (rows.take::<F>(), gradients.take::<F>());
                for h in (0..TAPS).rev() {
                    above[h] = if h > 0 { above[h - 1] } else { gradient };
                    // A window past the last may hold a NaN that no tap of the result meets.
                    for pixel in 0..COLUMN as usize {
                        if (number.wrapping_sub(h as u32) < height)
                            & has(thread::opaque(pixel as u32))
                        {
                            for w in 0..TAPS {
                                sums[h][w] = row[pixel + w].fma(above[h][pixel], sums[h][w]);
                            }
                        }
                    }
                }
            }
            column += shares.slices * teams;
        }

        // Team w adds up tap w of each row of taps.
        let staged = |w: u32, thread: u32| shared::base::<[f32; 2]>().offset(w * THREADS + thread);
        for (h, sums) in (0..).zip(&sums) {
            for (w, sum) in (0..).zip(sums) {
                staged(w, thread::thread_idx_x()).store([sum.get(0), sum.get(1)]);
            }
            thread::sync_threads();
            if (team < TAPS as u32) & (pair < shares.pairs) {
                let parts = (0..teams)
                    .map(|other| staged(team, other * shares.lanes.divisor() + lane).load());
                let sum = parts.fold([0.0; 2], |sum, part| [sum[0] + part[0], sum[1] + part[1]]);
                // SAFETY: each partial sum is one thread's.
                unsafe { global::store(self.partial(slice, h * TAPS as u32 + team, pair), sum) };
            }
            thread::sync_threads();
        }
    }
}
