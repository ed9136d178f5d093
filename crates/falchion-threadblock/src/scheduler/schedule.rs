//! All the work of one launch.

use falchion_core::{FastDivmod, MatrixCoord};

use super::triangular::Walk;
use super::{PatchRow, TileScheduler};

/// The most work items, and the most k-tiles in all the tiles that are cut.
const LIMIT: u32 = 1 << 31;

/// A list of *items*, which the clusters (or blocks) of a launch take in turn.
///
/// The first few patches may be *cut*. Their k-tiles are then laid end to end, and each of the
/// first items takes an equal share of that line. Every other item is a whole patch.
#[doc(alias = "PersistentScheduler")]
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Schedule {
    pub(super) order: TileScheduler,
    pub(super) batch_patches: FastDivmod,
    pub(super) rows: u32,
    pub(super) k_tiles: u32,
    pub(super) items: u32,
    pub(super) cut: Cut,
    pub(super) groups: Groups,
    pub(super) walk: Walk,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Cut {
    pub patches: u32,
    pub items: u32,
    /// The length of the line that each patch takes, which may be padded.
    pub span: FastDivmod,
    /// The length of the line that each item takes.
    pub share: FastDivmod,
    /// 1 if an item can reach from one patch into the next, and so have two pieces.
    pub straddles: u32,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Groups {
    /// An entry for each of the schedule's batches, or null if there are no groups.
    pub table: *const PatchRow,
    /// The patches of each entry. It equals `batch_patches`, which ptxas would keep in registers if both walks read it.
    pub entry_patches: FastDivmod,
    /// The items of each patch, and the k-tiles of each item. These are kept without groups too.
    pub slices: FastDivmod,
    pub share: u32,
}

/// How a schedule cuts its patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pieces {
    /// The patches that are cut.
    pub patches: u32,
    /// The most pieces that one cut patch has.
    pub most: u32,
    /// A bound on the pieces' [slots](Schedule::slots).
    pub slots: u32,
}

impl Schedule {
    /// The whole patches of `batches` matrices of this `extent`, each with a number of `k_tiles`, in bands
    /// of `band_rows` rows. Returns `None` if there are more than 2³¹ − 1 patches.
    pub fn new(
        extent: MatrixCoord,
        patch: MatrixCoord,
        band_rows: u32,
        k_tiles: u32,
        batches: u32,
    ) -> Option<Self> {
        let order = TileScheduler::new(extent.div_ceil(patch), band_rows / patch.row)?;
        let (one, batch_patches) = (FastDivmod::new(1), FastDivmod::new(order.patches()));
        Some(Self {
            order,
            batch_patches,
            rows: extent.row,
            k_tiles,
            items: order.patches().checked_mul(batches).filter(|&items| items < LIMIT)?,
            cut: Cut { patches: 0, items: 0, span: one, share: one, straddles: 0 },
            groups: Groups {
                table: core::ptr::null(),
                entry_patches: batch_patches,
                slices: one,
                share: k_tiles,
            },
            walk: Walk::DENSE,
        })
    }

    /// The patches of groups with up to so many `columns` and `k_tiles`, which a table of `len` entries lists.
    ///
    /// # Safety
    /// Before any launch uses the result, it must be [given its table](Self::with_table).
    pub unsafe fn grouped(
        columns: u32,
        patch: MatrixCoord,
        k_tiles: u32,
        len: u32,
    ) -> Option<Self> {
        let rows = Self::new(MatrixCoord::new(patch.row, columns), patch, patch.row, k_tiles, len)?;
        // SAFETY: the caller will replace the table.
        Some(unsafe { rows.with_table(core::ptr::dangling()) })
    }

    /// A [grouped](Self::grouped) schedule whose table lies here.
    ///
    /// # Safety
    /// All the entries must be global memory in each launch that uses the result, and have been written for its patches.
    #[must_use]
    pub unsafe fn with_table(self, table: *const PatchRow) -> Self {
        Self { groups: Groups { table, ..self.groups }, ..self }
    }

    /// Cuts every patch into `slices` of equal length, or as many as have a k-tile to do.
    pub fn sliced(self, slices: u32) -> Option<Self> {
        let share = self.k_tiles.div_ceil(slices.max(1)).max(1);
        let sliced = self.cut(self.items, self.k_tiles.next_multiple_of(share), share)?;
        let groups = match sliced.pieces() {
            Some(pieces) if self.cut.patches == 0 => {
                Groups { slices: FastDivmod::new(pieces.most), share, ..self.groups }
            }
            _ => self.groups,
        };
        Some(Self { groups, ..sliced })
    }

    /// Cuts the patches that would leave some of the `workers` idle, so that all get the same work.
    /// This is *stream-K*. No share is shorter than `least` k-tiles. Groups are not cut in this way.
    #[doc(alias("StreamKScheduler", "ThreadblockSwizzleStreamK"))]
    pub fn streamed(self, workers: u32, least: u32) -> Option<Self> {
        if self.has_groups() {
            return Some(self);
        }
        let (patches, workers) = (self.items % workers.max(1), workers.max(1));
        let share = patches.checked_mul(self.k_tiles)?.div_ceil(workers).max(least).max(1);
        self.cut(patches, self.k_tiles, share)
    }

    fn cut(self, patches: u32, span: u32, share: u32) -> Option<Self> {
        if patches == 0 || share >= span || self.cut.patches > 0 {
            return Some(self);
        }
        let items = patches.checked_mul(span).filter(|&line| line < LIMIT)?.div_ceil(share);
        let straddles = u32::from(!span.is_multiple_of(share));
        let cut = Cut {
            patches,
            items,
            span: FastDivmod::new(span),
            share: FastDivmod::new(share),
            straddles,
        };
        let items = (self.items - patches).checked_add(items).filter(|&items| items < LIMIT)?;
        Some(Self { items, cut, ..self })
    }

    /// The number of items, or with groups a bound on it. More workers than this have nothing to do.
    pub fn items(&self) -> u32 {
        self.items
    }

    /// The order of the patches in each batch.
    pub fn order(&self) -> TileScheduler {
        self.order
    }

    /// Whether the schedule has groups, whose table a [worklist](Self::worklist) reads from memory.
    #[inline(always)]
    pub fn has_groups(&self) -> bool {
        !self.groups.table.is_null()
    }

    /// How the schedule cuts its patches, if it cuts any.
    #[inline(always)]
    pub fn pieces(&self) -> Option<Pieces> {
        let Cut { patches, items, span, share, straddles } = self.cut;
        let most = share.div(span.divisor() - 1) + 1 + straddles;
        (patches > 0).then_some(Pieces { patches, most, slots: items + straddles * patches })
    }
}
