//! Cutting a depthwise convolution into the strips or the columns that threads take.

use falchion_arch::constant::Constant;
use falchion_arch::short::THREADS;
use falchion_gemm::{Error, Split};
use falchion_runtime::Device;

use crate::depthwise::{COLUMN, SQUARE, STRIP, Shares, WINDOW};
use crate::geometry::{Axis, Windows};
use crate::host::shape::{Pass, Shape};
use crate::host::windows::divisor;

/// With strips, the weight gradient is cut into slices until each SM has so many threads, or each slice has only so many strips.
const THREADS_OF_SM: usize = 1024;
const LEAST_SLICE: usize = 4;
/// The most columns that lie above each other in a plane.
const MOST_SEGMENTS: usize = 32;
/// The instructions that the threads of an SM run in a nanosecond, which is 60% of its peak.
const INSTRUCTIONS_OF_SM: f64 = 130.0;

/// How the threads share a convolution.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub shares: Shares,
    /// The values of [`WINDOW`] and [`SQUARE`].
    pub window: [u32; 2],
    pub square: u32,
    /// The time for all instructions.
    pub nanoseconds: f64,
}

/// What a way of cutting decides, as in [`Shares`].
struct Pieces {
    across: usize,
    down: usize,
    kinds: usize,
    slices: usize,
    threads: usize,
    /// The instructions of all threads, and of the idle places in their last wave.
    instructions: f64,
}

/// What both ways start from.
#[derive(Clone, Copy)]
struct Work<'a> {
    shape: &'a Shape,
    /// The positions along W and H, and the planes of all images.
    extent: [usize; 3],
    /// The threads for one piece in all channels, and those for one chunk.
    lanes: [usize; 2],
    sms: usize,
}

impl Cut {
    pub fn new(shape: &Shape, windows: &Windows, device: &Device) -> Result<Self, Error> {
        let [w, h, d] = windows.axes;
        let is_dense =
            |axis: Axis, stride| (axis.stride, axis.step, axis.classes.divisor()) == (stride, 1, 1);
        let fits = |&[taps, stride]: &[u32; 2]| {
            stride == 0 || is_dense(w, stride) && w.taps[0].divisor().is_multiple_of(taps)
        };
        let window =
            WINDOW::VALUES.iter().copied().filter(fits).max().expect("one tap fits any window");
        let is_square =
            |&side: &u32| [w, h, d].map(|it| it.taps[0].divisor()) == [side, side, 1] && side > 0;
        let is_plain = is_dense(w, 1)
            && is_dense(h, 1)
            && shape.classes() == 1
            && !shape.roles().iter().any(|it| it.is_empty());
        let square = SQUARE::VALUES.iter().copied().find(is_square).filter(|_| is_plain);

        let pairs = shape.groups.div_ceil(2);
        let lanes =
            (16..=32).rev().find(|&lanes| pairs.is_multiple_of(lanes)).unwrap_or(pairs.min(32));
        let ([width, height, depth], chunks) =
            (windows.axes.map(|it| it.positions.divisor() as usize), pairs.div_ceil(lanes));
        let (extent, sms) =
            ([width, height, depth * shape.x.pixels[3].extent], device.multiprocessors() as usize);
        let work = Work { shape, extent, lanes: [chunks * lanes, lanes], sms };
        let Pieces { across, down, kinds, slices, threads, instructions } = match square {
            Some(side) => work.columns(side as usize),
            None => work.strips(window[0] as usize),
        };
        if threads.max(shape.taps() * chunks) > i32::MAX as usize {
            return Err(Error::Unsupported(format!(
                "for a depthwise convolution that takes {threads} threads"
            )));
        }
        let all_strips = across * down * extent[2];
        let shares = Shares {
            threads: threads as u32,
            pairs: pairs as u32,
            lanes: divisor(lanes),
            chunks: divisor(chunks),
            strips: divisor(across),
            rows: divisor(down),
            height: height.div_ceil(down.max(1)) as u32,
            kinds: divisor(kinds),
            all_strips: all_strips as u32,
            slice: all_strips.div_ceil(slices) as u32,
            slices: slices as u32,
        };
        let (window, nanoseconds) = (
            if square.is_some() { WINDOW::VALUES[0] } else { window },
            instructions / INSTRUCTIONS_OF_SM / sms as f64,
        );
        Ok(Self { shares, window, square: square.unwrap_or(0), nanoseconds })
    }
}

impl Work<'_> {
    /// The slices of the weight gradient that the shape asks for, or else this `default`.
    fn slices(&self, default: usize) -> usize {
        match self.shape.split {
            Some(Split::None) => 1,
            Some(Split::Serial(slices) | Split::Parallel(slices) | Split::Cluster(slices)) => {
                slices.max(1) as usize
            }
            _ => default.max(1),
        }
    }

    /// Strips, whose threads take a `run` of taps at once.
    fn strips(&self, run: usize) -> Pieces {
        let (Self { shape, extent: [width, down, planes], lanes: [lanes, _], sms }, taps) =
            (*self, self.shape.taps());
        let across = width.div_ceil(STRIP as usize);
        let (all, is_weight_gradient) =
            (across * down * planes, shape.pass == Pass::WeightGradient);
        let kinds = if is_weight_gradient { taps / run } else { shape.classes() };
        let for_slice = lanes.saturating_mul(kinds);
        let slice = all
            .div_ceil(self.slices((sms * THREADS_OF_SM / for_slice).min(all / LEAST_SLICE)))
            .max(1);
        let slices = if is_weight_gradient { all.div_ceil(slice).max(1) } else { 1 };
        let threads = for_slice.saturating_mul(if is_weight_gradient { slices } else { all });
        let for_strip = f64::from(2 * STRIP) * (2.5 * taps as f64 + 26.0 * shape.classes() as f64);
        Pieces {
            across,
            down,
            kinds,
            slices,
            threads,
            instructions: for_strip * lanes as f64 * all as f64,
        }
    }

    /// Columns for windows with this `side`, of the height that takes the least time.
    fn columns(&self, side: usize) -> Pieces {
        let Self { shape, extent: [width, height, planes], lanes: [lanes, of_chunk], sms } = *self;
        // The taps take most of the registers.
        let blocks = sms * if side == 3 { 2 } else { 1 };
        let (across, teams, chunks) =
            (width.div_ceil(COLUMN as usize), THREADS as usize / of_chunk, lanes / of_chunk);
        let with = |rows: usize| {
            let (down, for_loads) = (height.div_ceil(rows), 60 + 8 * side);
            let (all, for_column) = (
                across * down * planes,
                rows * 2 * COLUMN as usize * side * side + (rows + side + 4) * for_loads,
            );
            let (slices, threads, turns) = match shape.pass {
                Pass::WeightGradient => {
                    let slices = self.slices(blocks / chunks).min(all.div_ceil(teams));
                    (
                        slices,
                        (slices * chunks).saturating_mul(THREADS as usize),
                        all.div_ceil(slices * teams),
                    )
                }
                _ => (1, lanes.saturating_mul(all), 1),
            };
            let places = threads.div_ceil(sms * THREADS as usize).max(blocks / sms) as f64
                * (sms * THREADS as usize) as f64;
            Pieces {
                across,
                down,
                kinds: 1,
                slices,
                threads,
                instructions: places * turns as f64 * for_column as f64,
            }
        };
        let ways = (1..=height.min(MOST_SEGMENTS)).map(|segments| with(height.div_ceil(segments)));
        ways.min_by(|first, second| first.instructions.total_cmp(&second.instructions))
            .expect("a plane has a row")
    }
}
