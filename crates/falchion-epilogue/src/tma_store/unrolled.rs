//! Finishing a tile in straight code, which a [light](OutputOp::light) operation can afford.

use bytemuck::Pod;
use falchion_core::typenum::U32;
use falchion_core::{Array, Element, MatrixCoord};
use falchion_warp::{Accumulator, RegisterUse, WarpgroupMma};

use super::TmaStore;
use crate::mask::Mask;
use crate::runs::{Block, Runs};
use crate::staging::{self, Subtile};
use crate::{Batch, OutputOp, Share};

impl<M, Op, T, Mainloop> TmaStore<'_, M, Op, Mainloop>
where
    Mainloop: RegisterUse,
    M: WarpgroupMma,
    Op: OutputOp<Sum = M::Sum, Output = T>,
    T: Element + Pod,
{
    /// As [`store`](Self::store), but sooner and with more code, if the operation has a
    /// [light](OutputOp::light) form.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub fn store_unrolled(
        &mut self,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) {
        let Some(light) = Self::light_form(self.output, corner, batch) else {
            return self.store(accumulator, corner, batch);
        };
        self.flush();
        light.specialize(
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |light| {
                self.each_subtile::<false>(light, accumulator, corner, batch, Self::send_subtile)
            },
        );
    }

    /// The light form of `output`, if it has one and the tile at `corner` can read its inputs in pairs.
    #[inline(always)]
    pub(super) fn light_form(
        output: &Op,
        corner: MatrixCoord,
        batch: &Batch<T>,
    ) -> Option<impl OutputOp<Sum = M::Sum, Output = T>> {
        let light = output.light().filter(|_| Self::HAS_SUBTILES)?;
        let (last, mut is_whole) = (corner + M::EXTENT - MatrixCoord::new(1, 1), true);
        light.inputs(batch, |input| is_whole &= input.has_whole_pairs(last));
        is_whole.then_some(light)
    }

    /// Finishes the tile with `output`, and has each subtile and its number taken as it is ready. If C
    /// `IS_FETCHED`, it is in the held subtiles.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(super) fn each_subtile<const IS_FETCHED: bool>(
        &mut self,
        output: &impl OutputOp<Sum = M::Sum, Output = T>,
        accumulator: &Accumulator<M>,
        corner: MatrixCoord,
        batch: &Batch<T>,
        take: impl Fn(&mut Self, u32, Subtile<T>),
    ) {
        self.begin(corner, batch);
        let mut subtile = Subtile::ZERO;
        for block in 0..Accumulator::<M>::LEN / 32 {
            let accumulators =
                Array::from_fn(|index| accumulator.sums()[32 * block as usize + index]);
            let first = corner + M::value_offset(32 * block);
            let mut share = Runs::<Block<M, U32>, Op>::new(batch, first);
            share.is_whole = true;
            if IS_FETCHED {
                share.fetched = Some(self.held[block as usize].to_array());
            }
            // Without a branch, ptxas starts the loads of all blocks at once, and spills.
            let has_loads = const { Op::HAS_OPERANDS && !IS_FETCHED };
            let is_outside = has_loads && first.column >= share.extent().column;
            let mut results =
                if is_outside { Array::ZERO } else { output.apply(accumulators, &share) };
            let mut words = Array::<T, U32>::WORDS as u32;
            if Op::IS_PAIRED {
                (results, words) = (Array::from_fn(|index| results.get(2 * index % 32)), words / 2);
            }
            for index in 0..words {
                let word = block * words + index;
                subtile.set_word(word % staging::WORDS, results.word(index as usize));
                if (word + 1).is_multiple_of(staging::WORDS) {
                    take(self, word / staging::WORDS, subtile);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn send_subtile(&mut self, index: u32, subtile: Subtile<T>) {
        self.staging.acquire();
        let lane = self.staging.lane::<M>(Op::IS_PAIRED);
        self.staging.write_subtile::<M>(lane, &subtile, Op::IS_PAIRED);
        self.staging.send(&self.position(index), Mask::loaded::<Op>());
    }
}
