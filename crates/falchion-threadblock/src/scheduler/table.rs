//! The table through which a schedule finds the patches of groups.

use falchion_arch::global;
use falchion_core::MatrixCoord;

/// One row of a group's patches, in a table that an earlier launch has made from the groups' sizes.
///
/// A group's rows of patches come in *bands*. A band is walked column by column, since the patches of a column share
/// their part of B.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct PatchRow {
    /// The group's number.
    pub group: u32,
    /// The first row of D in the band.
    pub band_start: u32,
    /// Where the group's rows end. It is 0 in the entries after the last group's.
    pub row_end: u32,
    /// The rows of patches in the band.
    pub band_height: u32,
    /// This row's number among those.
    pub place: u32,
    /// Where the group's terms start and end along K.
    pub terms: [u32; 2],
    /// The k-tiles that cover those terms.
    pub k_tiles: u32,
}

impl PatchRow {
    /// The entry at `pointer`, or one that ends the table unless it `is_inside`.
    ///
    /// # Safety
    /// If it `is_inside`, the entry must be global memory.
    #[inline(always)]
    pub(super) unsafe fn load(pointer: *const Self, is_inside: bool) -> Self {
        let first = pointer.cast::<[u32; 4]>();
        // SAFETY: an entry is two aligned vectors.
        let ([group, band_start, row_end, band_height], [place, start, end, k_tiles]) = unsafe {
            (
                global::load_or_zero(first, is_inside),
                global::load_or_zero(first.wrapping_add(1), is_inside),
            )
        };
        Self { group, band_start, row_end, band_height, place, terms: [start, end], k_tiles }
    }

    /// Writes the entry.
    ///
    /// # Safety
    /// `pointer` must be global memory that no other thread uses meanwhile.
    #[inline(always)]
    pub unsafe fn store(self, pointer: *mut Self) {
        let Self { group, band_start, row_end, band_height, place, terms, k_tiles } = self;
        let first = pointer.cast::<[u32; 4]>();
        // SAFETY: an entry is two aligned vectors.
        unsafe {
            global::store(first, [group, band_start, row_end, band_height]);
            global::store(first.add(1), [place, terms[0], terms[1], k_tiles]);
        }
    }

    /// Where the entry's patch with this `number`, of so many `columns`, lies in the band.
    #[inline(always)]
    pub(super) fn patch(&self, number: u32, columns: u32) -> MatrixCoord {
        // A band has rows. Saying so spares the check before a division.
        let (index, height) = (self.place * columns + number, self.band_height.max(1));
        MatrixCoord::new(index % height, index / height)
    }
}
