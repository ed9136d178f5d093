//! The workspace and the launches of a split.

use falchion_arch::short::THREADS;
use falchion_core::FastDivmod;
use falchion_runtime::{Device, Result, Stream};

use super::check::{CHECK_SPLIT_F32, Check, ROWS};
use super::{Findings, HAS_VECTORS, K_TILE, LINES, PASS, Params, Pass, SPAN, SPLIT_F32};
use crate::Matrices;

/// Each part of the workspace starts at a multiple of this from its start.
const ALIGNMENT: usize = 256;

/// Prepares the `f32` matrices A and Bᵀ for a product on Hopper's tensor cores.
///
/// Each 32 terms of a line become 128 bytes: 32 high and 32 low `f16`, scaled by the line's own power of two. If some element of D
/// could then be less accurate than in `f32`, or is not sure to be finite, those bytes hold the terms themselves, in all lines.
#[derive(Clone, Copy, Debug)]
pub struct SplitOperands {
    /// The rows of A and of Bᵀ, which are at least 1.
    pub lines: [u32; 2],
    /// The columns of both, which are at least 1.
    pub terms: u32,
    /// The matrices of each: 1 if all batches share it, and otherwise the number of batches.
    pub batches: [u32; 2],
}

/// Where a [`SplitOperands`] leaves its results. Each pair is for A and Bᵀ.
#[derive(Clone, Copy, Debug)]
pub struct PlacedSplit {
    /// A word that is 0 if the operands are split.
    pub are_whole: *mut u32,
    /// For each line of each batch, the exponent of the power of two that it was divided by.
    pub exponents: [*mut i32; 2],
    /// The lines of all batches, packed.
    pub operands: [*mut u8; 2],
    notes: [*mut u8; 2],
    masks: [*mut u8; 2],
}

impl SplitOperands {
    /// The `f16` in each line of the results.
    pub fn ld(&self) -> usize {
        2 * self.terms.next_multiple_of(K_TILE) as usize
    }

    /// The length of the workspace.
    pub fn bytes(&self) -> usize {
        self.parts().into_iter().fold(0, usize::saturating_add)
    }

    fn spans(&self) -> u32 {
        self.terms.div_ceil(SPAN as u32 * K_TILE)
    }

    /// The bytes of each part of the workspace, in their order.
    fn parts(&self) -> [usize; 9] {
        let of = |per_line: usize| {
            [0, 1].map(|it| {
                (self.lines[it] as usize * self.batches[it] as usize).saturating_mul(per_line)
            })
        };
        let [notes, exponents, masks, lines] =
            [8, 4, self.spans() as usize * size_of::<[u32; SPAN]>(), 2 * self.ld()].map(of);
        [4, notes[0], notes[1], exponents[0], exponents[1], masks[0], masks[1], lines[0], lines[1]]
            .map(|bytes| bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX))
    }

    /// The results' places in this `workspace`.
    pub fn placed(&self, mut workspace: *mut u8) -> PlacedSplit {
        let starts = self.parts().map(|bytes| {
            let after = workspace.wrapping_add(bytes);
            std::mem::replace(&mut workspace, after)
        });
        let pair = |first: usize| [starts[first], starts[first + 1]];
        PlacedSplit {
            are_whole: starts[0].cast(),
            notes: pair(1),
            exponents: pair(3).map(<*mut u8>::cast),
            masks: pair(5),
            operands: pair(7),
        }
    }

    /// Has the driver compile the kernels for `device` now, instead of on their first use.
    pub fn load(device: &Device) -> Result<()> {
        let mut kernels = vec![CHECK_SPLIT_F32.raw()];
        for pass in [Pass::Measure, Pass::Split, Pass::Restore] {
            let kernel = SPLIT_F32.with(PASS, pass)?;
            kernels.extend([kernel.raw(), kernel.with(HAS_VECTORS, false)?.raw()]);
        }
        device.load(kernels)
    }

    /// Queues the split.
    ///
    /// # Safety
    /// Each element of the `sources` must be aligned, and readable on `stream`. `workspace` must be [`bytes`](Self::bytes) of its
    /// memory, aligned to 16, that nothing else uses meanwhile.
    pub unsafe fn run(
        &self,
        sources: [Matrices; 2],
        workspace: *mut u8,
        stream: &Stream,
    ) -> Result<()> {
        let placed = self.placed(workspace);
        let findings = [0, 1].map(|it| Findings {
            notes: placed.notes[it].cast(),
            masks: placed.masks[it].cast(),
            lines: self.lines[it],
            spans: FastDivmod::new(self.spans()),
            batch_mask: if self.batches[it] > 1 { u32::MAX } else { 0 },
        });
        let launch = |pass: Pass, it: usize| {
            let (source, bands) = (sources[it], self.lines[it].div_ceil(LINES));
            let Matrices { address, strides: [down, across], batch_stride, is_pointer_array } =
                source;
            let has_vectors = across == 1
                && !is_pointer_array
                && address.is_multiple_of(16)
                && (down | batch_stride | self.terms as usize).is_multiple_of(4);
            let params = Params {
                source,
                findings: findings[it],
                exponents: placed.exponents[it],
                result: placed.operands[it].cast(),
                are_whole: placed.are_whole,
                terms: self.terms,
                bands: FastDivmod::new(bands),
            };
            let grid = [bands.saturating_mul(self.spans()).saturating_mul(self.batches[it]), 1, 1];
            // SAFETY: the caller vouches for the memory, and the kernel waits for the previous one.
            unsafe {
                SPLIT_F32
                    .with(PASS, pass)?
                    .with(HAS_VECTORS, has_vectors)?
                    .launch_dependent(stream, grid, &params)
            }
        };
        let blocks = [self.lines[0].div_ceil(ROWS), self.lines[1].div_ceil(THREADS)];
        let check = Check {
            a: findings[0],
            b: findings[1],
            are_whole: placed.are_whole,
            blocks: blocks.map(FastDivmod::new),
            // A product is under 4 times two to its factors' exponents, and a sum under 2¹²⁷ is safe.
            most_exponents: 2 * 127 + 125 - self.terms.next_power_of_two().ilog2(),
        };
        let grid = [
            blocks[0]
                .saturating_mul(blocks[1])
                .saturating_mul(self.batches[0].max(self.batches[1])),
            1,
            1,
        ];

        // SAFETY: the word and the notes are the first parts of the workspace.
        unsafe { stream.write_zeros(workspace, self.parts()[..3].iter().sum()) }?;
        (0..2)
            .try_for_each(|it| launch(Pass::Measure, it).and_then(|()| launch(Pass::Split, it)))?;
        // SAFETY: both operands have been split, and the kernel waits for that.
        unsafe { CHECK_SPLIT_F32.launch_dependent(stream, grid, &check) }?;
        (0..2).try_for_each(|it| launch(Pass::Restore, it))
    }
}
