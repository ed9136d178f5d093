//! The ways to cut a convolution for the halo kernel, and what each costs.

use falchion_arch::constant::Constant;
use falchion_arch::short::THREADS;
use falchion_runtime::Device;

use crate::geometry::{Class, Windows};
use crate::halo::{
    Blocks, CHUNK, CHUNK_BYTES, COLUMNS, Patch, RESIDENT_BLOCKS, ROWS, SLIDE, Terms, WARPS,
    has_one_pass, staged_bytes,
};
use crate::host::windows::divisor;

/// The most chunks of a pixel that a pass takes.
const MOST_SLAB: usize = 8;
/// The shared memory that a block may have. The driver loads the kernel anew for each, and two of the last fit an SM of Hopper.
const SHARED_BYTES: [usize; 3] = [42 << 10, 64 << 10, MOST_SHARED_BYTES];
const MOST_SHARED_BYTES: usize = 99 << 10;

// An SM of Hopper, in cycles.
const CYCLES_OF_NS: f64 = 1.7;
const LDMATRIX: f64 = 4.0;
const MMA: f64 = 0.9;
/// The bytes that L2 gives it in one.
const L2_RATE: f64 = 32.0;
/// The wait for a patch, and the instructions around the loops for each instruction across a bundle.
const LATENCY: f64 = 2500.0;
const OVERHEAD: f64 = 700.0;

/// What is to be cut.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub windows: Windows,
    pub class: Class,
    pub images: usize,
    /// The channels and the outputs of a group, and the groups.
    pub channels: [usize; 3],
    pub is_gathered: bool,
    pub is_weight_gradient: bool,
}

/// One way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub slide: [u32; 2],
    pub is_wide: bool,
    pub terms: Terms,
    pub blocks: Blocks,
    pub patches: [Patch; 2],
    pub shared_bytes: u32,
    /// The blocks for one patch, or for one slice.
    pub grid: usize,
    pub nanoseconds: f64,
}

impl Job {
    /// The tiling that is expected to be fastest, if any fits.
    pub fn best(&self, device: &Device) -> Option<Tiling> {
        let mut best: Option<Tiling> = None;
        let (powers, chunks) = ([1, 2, 4, 8], self.channels[0].div_ceil(CHUNK as usize));
        for (width, bundles) in [1, 2].into_iter().flat_map(|width| powers.map(|it| (width, it))) {
            let counts = powers
                .into_iter()
                .filter(|&it| self.is_weight_gradient || it * bundles == WARPS as usize);
            for tiles in counts.flat_map(|count| {
                powers.into_iter().filter(move |&it| it <= count).map(move |it| [it, count / it])
            }) {
                for slab in (1..=MOST_SLAB).filter(|&it| chunks.is_multiple_of(it)) {
                    let tiling = self.tiling([width, bundles, slab], tiles, device);
                    best = tiling
                        .filter(|it| best.is_none_or(|best| it.nanoseconds < best.nanoseconds))
                        .or(best);
                }
            }
        }
        best
    }

    /// The tiling with `width` instructions across each of a block's `bundles`, this `slab`, and so many `tiles` along W and H.
    fn tiling(
        &self,
        [width, bundles, slab]: [usize; 3],
        tiles: [usize; 2],
        device: &Device,
    ) -> Option<Tiling> {
        let (Self { windows, class, channels: [channels, outputs, groups], .. }, chunk) =
            (self, CHUNK as usize);
        let (all_bundles, is_narrow) =
            ((outputs * groups).div_ceil(width * chunk), *groups > 1 && *channels < chunk);
        let (chunks_of_group, bundles_of_group) = match groups {
            1 => (channels.div_ceil(chunk), all_bundles.next_multiple_of(bundles)),
            _ if is_narrow => (channels == outputs && channels.is_power_of_two() && width == 1)
                .then_some((1, 1))?,
            _ => (channels.is_multiple_of(chunk) && outputs.is_multiple_of(width * chunk))
                .then_some((channels / chunk, outputs / (width * chunk)))?,
        };
        // A block has a part of one group, or all channels of several.
        let is_whole = bundles_of_group.is_multiple_of(bundles)
            || bundles.is_multiple_of(bundles_of_group) && slab == chunks_of_group;
        (is_whole && bundles < 2 * all_bundles).then_some(())?;

        let ([w, h, _], taps) = (
            windows.axes,
            [0, 1, 2].map(|axis| windows.taps(class.short_axes, axis).divisor() as usize),
        );
        let slide = Some([taps[1] as u32, h.stride])
            .filter(|it| h.step == 1 && SLIDE::VALUES.contains(it))
            .unwrap_or([1, 0]);
        let pairing = usize::from(self.is_gathered && w.stride.is_multiple_of(2) && w.step == 1);
        let (columns, slabs) = (taps[0].div_ceil(1 << pairing), chunks_of_group / slab);
        let chunks = columns * (taps[1] / slide[0] as usize) * slab;
        let (steps, passes) =
            (chunks.div_ceil(2), if class.all_taps > 0 { slabs * taps[2] } else { 0 });

        let is_limited =
            !self.is_weight_gradient && has_one_pass(self.is_gathered, slide[0] as usize * width);
        (passes <= 1 || !is_limited).then_some(())?;

        let size = [tiles[0] * COLUMNS as usize, tiles[1] * ROWS as usize];
        let span = |axis: usize, taps: usize| {
            (size[axis] - 1) * windows.axes[axis].stride as usize
                + taps.saturating_sub(1) * windows.axes[axis].step as usize
                + 1
        };
        let (image, end) = patch(
            CHUNK_BYTES as usize,
            [span(0, columns << pairing), span(1, taps[1])],
            bundles.div_ceil(bundles_of_group) * slab,
            pairing,
        )?;
        let (gradient, shared_bytes) = match self.is_weight_gradient {
            true => patch(end, size, bundles * width, 0)?,
            false => (
                image,
                end.max(
                    tiles[0]
                        * tiles[1]
                        * (ROWS * COLUMNS * staged_bytes((bundles * width) as u32)) as usize,
                ),
            ),
        };
        let shared_bytes = SHARED_BYTES
            .into_iter()
            .find(|&it| it >= shared_bytes)
            .filter(|&it| it <= device.shared_bytes_per_block() as usize)?;

        let patches = [0, 1]
            .map(|axis| (windows.axes[axis].positions.divisor() as usize).div_ceil(size[axis]));
        let all_patches =
            patches[0] * patches[1] * windows.axes[2].positions.divisor() as usize * self.images;
        let (parts, jobs) =
            (all_bundles.div_ceil(bundles), (steps * bundles).clamp(1, WARPS as usize));
        let (rounds, teams) =
            ((steps * bundles).div_ceil(jobs), (WARPS as usize / jobs).min(tiles[0] * tiles[1]));
        let grid = if self.is_weight_gradient { parts * rounds * passes } else { parts };

        // The time of one patch: that in which it keeps its SM busy, and that for which it waits.
        let (lines, sliding) =
            (f64::from((ROWS - 1) * slide[1].max(1) + slide[0]), f64::from(slide[0]));
        let conflicts =
            f64::from(1 << (w.stride * image.pixel_bytes / CHUNK_BYTES).trailing_zeros().min(3));
        let operands =
            width as f64 * if self.is_weight_gradient { f64::from(ROWS) } else { sliding };
        let step = (LDMATRIX * (lines * conflicts + operands / 2.0))
            .max(MMA * f64::from(ROWS) * sliding * width as f64);
        // L2 answers for a part of a line as slowly as for half of it.
        let fetch = |it: &Patch, is_whole: bool| {
            let bytes = f64::from(it.rows * it.items * CHUNK_BYTES);
            bytes * if is_whole { 1.0 } else { (4.0 / f64::from(it.chunks.divisor())).max(1.0) }
                / L2_RATE
        };
        let of_image = fetch(&image, image.chunks.divisor() as usize * chunk >= channels * groups);
        let (busy, waits) = match self.is_weight_gradient {
            true => {
                let turns = (tiles[0] * tiles[1]).div_ceil(teams) * WARPS as usize;
                (
                    turns as f64 * step + of_image + fetch(&gradient, parts == 1) + OVERHEAD / 2.0,
                    LATENCY,
                )
            }
            false => (
                passes as f64 * ((steps * WARPS as usize) as f64 * step + of_image)
                    + OVERHEAD * width as f64,
                passes as f64 * LATENCY,
            ),
        };
        let (sms, resident) = (
            device.multiprocessors() as usize,
            (2 * MOST_SHARED_BYTES / shared_bytes).min(RESIDENT_BLOCKS[width - 1] as usize),
        );
        let count = all_patches.saturating_mul(grid);
        let cycles = (count.div_ceil(sms) as f64 * busy)
            .max(count.div_ceil(sms * resident) as f64 * (busy + waits));
        let slices = (sms * resident / grid.max(1)).clamp(1, all_patches.max(1));

        let fragments = [passes, steps, slide[0] as usize * width * 32]
            .into_iter()
            .fold(all_bundles, usize::saturating_mul);
        (count.max(fragments) <= i32::MAX as usize).then(|| Tiling {
            slide,
            is_wide: width == 2,
            terms: Terms {
                bundles: all_bundles as u32,
                bundles_of_group: divisor(bundles_of_group),
                chunks_of_group: chunks_of_group as u32,
                slab: divisor(slab),
                slabs: divisor(slabs),
                passes: divisor(passes),
                pairing: pairing as u32,
                columns: divisor(columns),
                chunks: chunks as u32,
                steps: divisor(steps),
                sliding_rows: divisor(slide[0] as usize),
                channels: *channels as u32,
                outputs: divisor(*outputs),
                all_outputs: (outputs * groups) as u32,
                lane_bits: if is_narrow { channels.div_ceil(2).ilog2() } else { 2 },
            },
            blocks: Blocks {
                bundles: divisor(bundles),
                parts: divisor(parts),
                tiles_across: divisor(tiles[0]),
                tiles: (tiles[0] * tiles[1]) as u32,
                patches: patches.map(divisor),
                all_patches: all_patches as u32,
                jobs: divisor(jobs),
                rounds: divisor(rounds),
                teams: teams as u32,
                slices: divisor(slices),
            },
            patches: [image, gradient],
            shared_bytes: shared_bytes as u32,
            grid,
            nanoseconds: cycles / CYCLES_OF_NS,
        })
    }
}

/// The patch of so many columns and rows that follows `start` bytes, and where it ends, if it fits.
fn patch(
    start: usize,
    [columns, rows]: [usize; 2],
    chunks: usize,
    pairing: usize,
) -> Option<(Patch, usize)> {
    // With an odd number of chunks from one pixel to the next, eight of them cover all banks.
    let pixel_bytes = ((chunks | 1) * CHUNK_BYTES as usize) >> pairing;
    let end = columns
        .checked_mul(pixel_bytes)?
        .checked_mul(rows)?
        .checked_add(start)
        .filter(|&it| it <= MOST_SHARED_BYTES)?;
    let threads = (columns * chunks).min(THREADS as usize);
    let patch = Patch {
        start: start as u32,
        rows: rows as u32,
        row_bytes: (columns * pixel_bytes) as u32,
        pixel_bytes: pixel_bytes as u32,
        chunks: divisor(chunks),
        items: (columns * chunks) as u32,
        threads: divisor(threads),
        rows_at_once: THREADS / threads as u32,
    };
    Some((patch, end))
}
