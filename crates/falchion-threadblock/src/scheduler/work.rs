//! One block's walk over a schedule.

use core::hint::select_unpredictable;
use core::ops::Range;

use falchion_arch::{cluster, thread};
use falchion_core::MatrixCoord;

use super::{DOMAIN, Domain, ITEMS, Items, PatchRow, Schedule};

/// The [terms](Work::terms) of work that is in no group.
const ALL_TERMS: Range<u32> = 0..u32::MAX;

/// Some k-tiles of one tile.
#[doc(alias = "WorkTileInfo")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Work {
    /// The batch or group.
    pub batch: u32,
    /// Where the tile starts. In a cluster it can lie wholly outside the matrix.
    pub corner: MatrixCoord,
    /// Where the rows of the matrix, or of the group, end.
    pub row_end: u32,
    /// The part of K that the group has, from whose start the k-tiles count. Without groups it starts at 0.
    pub terms: Range<u32>,
    /// The k-tiles to sum over.
    pub k_tiles: Range<u32>,
    /// Which of the tile's pieces this is, unless it is the whole.
    pub piece: Option<Piece>,
}

impl Work {
    /// The number of k-tiles in this work.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
        self.k_tiles.end - self.k_tiles.start
    }
}

/// A part of a patch's sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// The patch's number among those that are cut.
    pub patch: u32,
    /// The piece's place among the [slots](Schedule::slots) of the patch.
    pub slot: u32,
}

/// Where a patch lies. The fields are those of [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Located {
    pub batch: u32,
    pub corner: MatrixCoord,
    pub row_end: u32,
}

/// The work of one block. See [`Schedule::worklist`].
#[derive(Debug)]
pub struct Worklist<'a> {
    schedule: &'a Schedule,
    pub(super) tile: MatrixCoord,
    pub(super) cluster: MatrixCoord,
    pub(super) place: MatrixCoord,
    item: u32,
    workers: u32,
    /// Whether the item's first piece is done. A share is shorter than a patch, so there is at most a second.
    is_straddling: bool,
}

impl Schedule {
    /// The calling block's work, where a patch is `cluster` tiles of extent `tile`.
    ///
    /// The blocks of a cluster get the same work, each on its own tile.
    #[inline(always)]
    pub fn worklist(&self, tile: MatrixCoord, cluster: MatrixCoord) -> Worklist<'_> {
        // A shift, where reading the cluster's own index takes a floating-point division.
        let blocks = cluster.row * cluster.column;
        let rank = if blocks > 1 { cluster::block_rank() } else { 0 };
        let (worker, workers) = (thread::block_idx_x() / blocks, thread::grid_dim_x() / blocks);
        self.worklist_of(worker, workers, tile, cluster, place_in_cluster(rank, cluster))
    }

    /// The calling block's one piece of work, in a launch with a cluster for each item. There is none past the last
    /// group. Without groups it is found without a branch.
    ///
    /// The schedule may be [sliced](Self::sliced), but not streamed.
    #[inline(always)]
    pub fn only_work(&self, tile: MatrixCoord, cluster: MatrixCoord) -> Option<Work> {
        let (blocks, share) = (cluster.row * cluster.column, self.groups.share);
        let rank = if blocks > 1 { cluster::block_rank() } else { 0 };
        let (item, in_patch) = (thread::block_idx_x() / blocks, place_in_cluster(rank, cluster));
        if self.walks_groups() {
            let entry = self.entry(item);
            let work = self.in_group(item, &entry, tile * cluster, in_patch * tile);
            return (entry.row_end > 0).then_some(work);
        }
        let (patch, slice) = self.groups.slices.divmod(item);
        let is_whole = ITEMS.get() == Items::Whole;
        let (patch, slice) = select_unpredictable(is_whole, (item, 0), (patch, slice));
        let (batch, place, k_tiles) =
            self.place(patch, slice * share..((slice + 1) * share).min(self.k_tiles));
        let corner = (place * cluster + in_patch) * tile;
        Some(Work { batch, corner, row_end: self.rows, terms: ALL_TERMS, k_tiles, piece: None })
    }

    #[inline(always)]
    fn worklist_of(
        &self,
        worker: u32,
        workers: u32,
        tile: MatrixCoord,
        cluster: MatrixCoord,
        place: MatrixCoord,
    ) -> Worklist<'_> {
        Worklist {
            schedule: self,
            tile,
            cluster,
            place,
            item: worker,
            workers,
            is_straddling: false,
        }
    }

    /// Where the patch with this `number` and `extent` lies. Returns `None` past the last group.
    #[inline(always)]
    pub fn locate(&self, number: u32, extent: MatrixCoord) -> Option<Located> {
        if !self.walks_groups() {
            let (batch, place, _) = self.place(number, 0..0);
            return Some(Located { batch, corner: place * extent, row_end: self.rows });
        }
        let item = number * self.groups.slices.divisor();
        let (entry, offset) = (self.entry(item), MatrixCoord::new(0, 0));
        let Work { batch, corner, row_end, .. } = self.in_group(item, &entry, extent, offset);
        (row_end > 0).then_some(Located { batch, corner, row_end })
    }

    /// Whether a block reads a table of groups, which the running kernel may have been loaded without.
    #[inline(always)]
    pub fn walks_groups(&self) -> bool {
        (ITEMS.get() == Items::Any) & self.has_groups()
    }

    /// Whether the launch of [`only_work`](Self::only_work) has several slices for each patch.
    #[inline(always)]
    pub fn is_sliced(&self) -> bool {
        let items = ITEMS.get();
        (items == Items::Cut) | ((items == Items::Any) & (self.groups.slices.divisor() > 1))
    }

    /// The batch of the patch with this number, its place there, counted in patches, and what stands for its `k_tiles`.
    #[inline(always)]
    fn place(&self, patch: u32, k_tiles: Range<u32>) -> (u32, MatrixCoord, Range<u32>) {
        let (batch, index) = self.batch_patches.divmod(patch);
        let (place, k_tiles) = self.walk.apply(DOMAIN.get(), self.order.patch(index), k_tiles);
        (batch, place, k_tiles)
    }

    /// The table's entry for this `item`, or one that ends the table if there is no such item.
    #[inline(always)]
    fn entry(&self, item: u32) -> PatchRow {
        let number = self.groups.entry_patches.div(self.groups.slices.div(item));
        // SAFETY: whoever made the schedule vouched for an entry for each of its items.
        unsafe {
            PatchRow::load(self.groups.table.wrapping_add(number as usize), item < self.items)
        }
    }

    /// The work of an `item` with this `entry`, for the tile at this `offset` in patches of this `extent`.
    #[inline(always)]
    fn in_group(
        &self,
        item: u32,
        entry: &PatchRow,
        extent: MatrixCoord,
        offset: MatrixCoord,
    ) -> Work {
        let ((patch, slice), share) = (self.groups.slices.divmod(item), self.groups.share);
        let place = entry.patch(self.groups.entry_patches.divmod(patch).1, self.order.columns());
        let end = ((slice + 1) * share).min(entry.k_tiles);
        Work {
            batch: entry.group,
            corner: MatrixCoord::new(entry.band_start, 0) + place * extent + offset,
            row_end: entry.row_end,
            terms: entry.terms[0]..entry.terms[1],
            k_tiles: (slice * share).min(end)..end,
            piece: (self.cut.patches > 0).then_some(Piece { patch, slot: item }),
        }
    }

    /// The slots of a cut patch's pieces, in the order of K. No two pieces of a schedule share one.
    #[inline(always)]
    pub fn slots(&self, patch: u32) -> Range<u32> {
        let (cut, span) = (&self.cut, self.cut.span.divisor());
        let slot = |k_tile| cut.share.div(patch * span + k_tile) + cut.straddles * patch;
        slot(0)..slot(span - 1) + 1
    }
}

impl Iterator for Worklist<'_> {
    type Item = Work;

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn next(&mut self) -> Option<Work> {
        // With a second way out, or with this one after the work is found, ptxas no longer sees that the lanes stay together.
        let (schedule, has_groups) = (self.schedule, self.schedule.walks_groups());
        let entry = match has_groups {
            true => schedule.entry(self.item),
            false => {
                PatchRow { row_end: u32::from(self.item < schedule.items), ..PatchRow::default() }
            }
        };
        if entry.row_end == 0 {
            return None;
        }
        Some(if has_groups { self.next_in_group(&entry) } else { self.next_of_batches() })
    }
}

impl Worklist<'_> {
    #[inline(always)]
    fn next_in_group(&mut self, entry: &PatchRow) -> Work {
        let item = self.item;
        self.item += self.workers;
        self.schedule.in_group(item, entry, self.tile * self.cluster, self.place * self.tile)
    }

    #[inline(always)]
    fn next_of_batches(&mut self) -> Work {
        let (Schedule { cut, rows, k_tiles, .. }, may_cut) =
            (self.schedule, ITEMS.get() != Items::Whole);
        let is_cut = may_cut & (self.item < cut.items);
        let (patch, k_tiles, slot) = if is_cut {
            self.next_piece()
        } else {
            let patch = self.item - cut.items + cut.patches;
            self.item += self.workers;
            (patch, 0..*k_tiles, 0)
        };
        let ((batch, place, k_tiles), piece) =
            (self.schedule.place(patch, k_tiles), is_cut.then_some(Piece { patch, slot }));
        Work { batch, corner: self.corner(place), row_end: *rows, terms: ALL_TERMS, k_tiles, piece }
    }

    /// Gives each work to `multiply`, and then with the result to `finish`. The work is found again in between, and the
    /// compiler does not see that it is the same. So it takes no registers meanwhile.
    #[inline(always)]
    pub fn for_each_twice<T>(
        mut self,
        mut multiply: impl FnMut(Work) -> T,
        mut finish: impl FnMut(Work, T),
    ) {
        while let (work, true) = self.opaque_copy().next_or_past_end() {
            let result = multiply(work);
            finish(self.next_or_past_end().0, result);
        }
    }

    /// The next work, and whether there is any. Past the end it is worked out all the same: left undefined, its registers
    /// would stay taken all round the caller's loop.
    #[inline(always)]
    fn next_or_past_end(&mut self) -> (Work, bool) {
        let (schedule, item) = (self.schedule, self.item);
        if !schedule.walks_groups() {
            return (self.next_of_batches(), item < schedule.items);
        }
        let entry = schedule.entry(item);
        (self.next_in_group(&entry), entry.row_end > 0)
    }

    #[inline(always)]
    pub(super) fn opaque_copy(&self) -> Self {
        Self { item: thread::opaque(self.item), ..*self }
    }

    /// Moves past the next work, and returns only how many k-tiles it has. That is quicker to find.
    #[inline(always)]
    pub fn pass_over(&mut self) -> Option<u32> {
        let schedule = self.schedule;
        let is_whole = ITEMS.get() == Items::Whole;
        if is_whole & (self.item >= schedule.items) {
            return None;
        }
        let is_uncut =
            !schedule.walks_groups() & (schedule.cut.items..schedule.items).contains(&self.item);
        if (is_whole | is_uncut) & (DOMAIN.get() == Domain::Dense) {
            self.item += self.workers;
            return Some(schedule.k_tiles);
        }
        self.next().map(|work| work.depth())
    }

    /// The patch, the k-tiles and the slot of the next piece.
    #[inline(always)]
    fn next_piece(&mut self) -> (u32, Range<u32>, u32) {
        let (schedule, cut, item) = (self.schedule, &self.schedule.cut, self.item);
        let (share, span) = (cut.share.divisor(), cut.span.divisor());
        let (patch, first) = cut.span.divmod(item * share);
        let (patch, first, end) = match self.is_straddling {
            false => (patch, first, first + share),
            true => (patch + 1, 0, first + share - span),
        };
        self.is_straddling = (end > span) & (patch + 1 < cut.patches);
        if !self.is_straddling {
            self.item += self.workers;
        }
        (patch, first..end.min(schedule.k_tiles), item + cut.straddles * patch)
    }

    #[inline(always)]
    fn corner(&self, patch: MatrixCoord) -> MatrixCoord {
        (patch * self.cluster + self.place) * self.tile
    }
}

/// The tile that the block of this `rank` has in its cluster's patch. Ranks run down the columns.
#[inline(always)]
pub fn place_in_cluster(rank: u32, cluster: MatrixCoord) -> MatrixCoord {
    MatrixCoord::new(rank % cluster.row, rank / cluster.row % cluster.column)
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    const ONE: MatrixCoord = MatrixCoord::new(1, 1);

    fn all_work(schedule: &Schedule, workers: u32) -> Vec<Vec<Work>> {
        let list = |worker| schedule.worklist_of(worker, workers, ONE, ONE, MatrixCoord::new(0, 0));
        for (mut passing, works) in (0..workers).map(|worker| (list(worker), list(worker))) {
            let k_tiles = works.map(|work| work.k_tiles.len() as u32);
            assert!(core::iter::from_fn(|| passing.pass_over()).eq(k_tiles), "{schedule:?}");
        }
        (0..workers).map(|worker| list(worker).collect()).collect()
    }

    /// Every k-tile of every patch is done once, by pieces that are numbered along K in their own slots.
    fn check(schedule: &Schedule, workers: u32, patches: u32, k_tiles: u32) {
        let mut tiles: BTreeMap<_, Vec<Work>> = BTreeMap::new();
        for work in all_work(schedule, workers).concat() {
            tiles.entry((work.batch, work.corner.row, work.corner.column)).or_default().push(work);
        }
        assert_eq!(tiles.len() as u32, patches, "{schedule:?}");
        let mut slots = BTreeSet::new();
        for mut works in tiles.into_values() {
            works.sort_by_key(|work| work.k_tiles.start);
            assert!(
                works.iter().flat_map(|work| work.k_tiles.clone()).eq(0..k_tiles),
                "{schedule:?}"
            );
            for (index, work) in (0..).zip(&works) {
                let Some(piece) = work.piece else {
                    assert_eq!(works.len(), 1);
                    continue;
                };
                let (pieces, own) = (schedule.pieces().unwrap(), schedule.slots(piece.patch));
                assert_eq!(
                    (piece.slot - own.start, own.len()),
                    (index, works.len()),
                    "{schedule:?}"
                );
                assert!(piece.patch < pieces.patches && own.len() <= pieces.most as usize);
                assert!(piece.slot < pieces.slots && slots.insert(piece.slot));
            }
        }
    }

    #[test]
    fn every_k_tile_is_done_once() {
        for case in 0..3 * 4 * 14 * 7 {
            let (batches, rows, k_tiles, workers) =
                (1 + case % 3, 1 + case / 3 % 4, case / 12 % 14, 1 + case / 168);
            let whole = Schedule::new(MatrixCoord::new(rows, 2), ONE, 3, k_tiles, batches).unwrap();
            let cuts = [
                whole.sliced(workers + 1),
                whole.sliced(100),
                whole.streamed(workers, 1),
                whole.streamed(9, 2),
            ];
            for schedule in cuts.into_iter().chain([Some(whole)]) {
                check(&schedule.unwrap(), workers, batches * rows * 2, k_tiles);
            }
        }
    }

    #[test]
    fn stream_k_gives_all_workers_the_same() {
        let schedule = Schedule::new(MatrixCoord::new(3, 3), ONE, 3, 100, 1).unwrap();
        for works in all_work(&schedule.streamed(4, 1).unwrap(), 4) {
            assert_eq!(works.iter().map(|work| work.k_tiles.len()).sum::<usize>(), 225);
        }
    }

    #[test]
    fn too_many_items_are_refused() {
        let schedule =
            |batches| Schedule::new(MatrixCoord::new(1 << 10, 1 << 10), ONE, 8, 64, batches);
        assert!(schedule(1 << 11).is_none());
        assert!(schedule(1 << 5).unwrap().sliced(2).is_none());
    }
}
