//! Reducing rows or columns: within a thread, then across the warp, then atomically.

use bytemuck::Pod;
use falchion_arch::{atomic, warp};
use falchion_core::MatrixCoord;
use falchion_core::typenum::Unsigned;
use falchion_reduction::Operation;
use falchion_reduction::warp::reduce_among;

use super::parameter::Outputs;
use super::values::{Block, Len};
use super::{Values, VectorMut};
use crate::operand::{Access, Use};
use crate::{Projection, Share};

/// The most elements in a share.
const MAX_LEN: usize = 32;

/// See [`Values::reduce_rows`].
#[derive(Clone, Copy, Debug)]
pub struct Reduce<'a, V: Values, O> {
    pub(super) values: V,
    pub(super) operation: O,
    pub(super) vector: VectorMut<'a, V::Item>,
    pub(super) at: Projection,
}

impl<V: Values<Item: Pod>, O: Operation<V::Item>> Values for Reduce<'_, V, O> {
    type Item = V::Item;

    const IS_PAIRED: Option<bool> = V::IS_PAIRED;
    const READS_C: bool = V::READS_C;
    const OUTPUTS: Outputs = V::OUTPUTS.and(Outputs::VECTOR);

    #[inline(always)]
    fn evaluate<B: Block>(self, block: &B, is_paired: bool) -> impl Fn(u32) -> V::Item {
        let value = self.values.evaluate(block, is_paired);
        self.reduce::<B>(block.share(), self.at.paired(is_paired), &value);
        value
    }

    #[inline(always)]
    fn operands(&self, is_paired: bool, visit: &mut impl FnMut(Use<'_>)) {
        self.values.operands(is_paired, visit);
        let (at, bytes) = (self.at.paired(is_paired), size_of::<V::Item>());
        visit(Use { operand: self.vector.0, at, bytes, access: Access::Update });
    }
}

impl<V: Values<Item: Pod>, O: Operation<V::Item>> Reduce<'_, V, O> {
    /// Which elements share a line is known when compiling, so only the combining is left of the loops.
    #[inline(always)]
    fn reduce<B: Block>(&self, share: &B::Share, at: Projection, value: &impl Fn(u32) -> V::Item) {
        const { assert!(Len::<B>::USIZE <= MAX_LEN) };
        let (operation, len) = (self.operation, Len::<B>::USIZE);
        let (mut values, mut lines) = ([operation.identity(); MAX_LEN], [0; MAX_LEN]);
        for index in 0..len {
            let (position, value) = (share.position(index as u32), value(index as u32));
            lines[index] = if at.has_rows { position.row } else { position.column };
            if share.extent().contains(position) {
                values[index] = value;
            }
        }

        // The lanes of a line all get its total. They take turns to keep one, and then commit together.
        let lanes = if at.has_rows { B::Share::ROW_LANES } else { B::Share::COLUMN_LANES };
        let (mut turn, mut kept) = (0, (u32::MAX, operation.identity()));
        for first in 0..len {
            let (mut total, mut is_first) = (values[first], at.keeps(first as u32));
            for other in 0..len {
                if at.keeps(other as u32) && lines[other] == lines[first] {
                    is_first &= other >= first;
                    if other > first {
                        total = operation.combine(total, values[other]);
                    }
                }
            }
            if !is_first {
                continue;
            }
            let total = reduce_among(operation, total, lanes);
            if lanes.rank(warp::lane_id()) == turn {
                kept = (lines[first], total);
            }
            turn = (turn + 1) % lanes.count();
            if turn == 0 {
                self.commit::<B>(share, at, kept);
                kept.0 = u32::MAX;
            }
        }
        if turn > 0 {
            self.commit::<B>(share, at, kept);
        }
    }

    /// Combines a total with the entry of its row or column of A·B, unless that is past the edge.
    #[inline(always)]
    fn commit<B: Block>(&self, share: &B::Share, at: Projection, (line, total): (u32, V::Item)) {
        let (start, extent, strides) = self.vector.0.place(share.batch(), size_of::<V::Item>(), at);
        let entry = at.of(MatrixCoord::new(line, line));
        if extent.contains(entry) {
            let offset = entry.row as usize * strides[0] + entry.column as usize * strides[1];
            let entry = start.cast::<V::Item>().wrapping_add(offset);
            // SAFETY: the entry is inside memory that the launch claimed, and changes only atomically.
            unsafe {
                match O::ADDS_F32 {
                    true => atomic::add(entry.cast(), bytemuck::cast(total)),
                    false => atomic::update(entry, |old| self.operation.combine(old, total)),
                }
            }
        }
        // Seeing the lanes meet again, ptxas keeps the caller's loops in uniform registers.
        if B::Share::ROW_LANES.count() * B::Share::COLUMN_LANES.count() > 1 {
            warp::sync();
        }
    }
}
