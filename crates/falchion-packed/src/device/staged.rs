//! A lane's share of a weight's row in a stage.

use falchion_arch::shared::SharedPtr;
use falchion_arch::warp;

use super::{GlobalWeight, IS_STACKED};
use crate::Planes;

/// Where the calling lane finds one row of a tile in any stage that a tile's [runs](GlobalWeight::run) have filled.
#[derive(Clone, Copy, Debug)]
pub struct StagedRow {
    planes: Planes,
    /// The row's number in the stage.
    slot: u32,
    /// The bytes from the stage's start to the lane's share in each plane. All four lanes read the whole side.
    offsets: [u32; 3],
}

impl StagedRow {
    /// The row that makes this `column` of a tile of `tile_rows`.
    #[inline(always)]
    pub fn new(weight: &GlobalWeight, planes: Planes, tile_rows: u32, column: u32) -> Self {
        let (half, row) = if IS_STACKED.get() { (column % 2, column / 2) } else { (0, column) };
        Self::in_slot(planes, half * (tile_rows / 2) + weight.early_rows(half) + row)
    }

    /// The row that is a multiple of 8 `columns` further on.
    #[inline(always)]
    #[must_use]
    pub fn after(self, columns: u32) -> Self {
        let (rows, [a, b, c]) = (columns >> u32::from(IS_STACKED.get()), self.offsets);
        let (slot, bytes) = (self.slot + rows, rows * self.planes.row_bytes());
        match rows % Planes::PANEL_ROWS {
            0 => Self { slot, offsets: [a + bytes, b + bytes, c + bytes], ..self },
            _ => Self::in_slot(self.planes, slot),
        }
    }

    #[inline(always)]
    fn in_slot(planes: Planes, slot: u32) -> Self {
        let share = |plane: usize| {
            planes.offset(plane, slot) + warp::lane_id() % 4 * (planes.each()[plane] / 4)
        };
        Self { planes, slot, offsets: [share(0), share(1), planes.offset(2, slot)] }
    }

    /// The lane's words of the first plane or of the second, padded with zeros.
    #[inline(always)]
    #[track_caller]
    pub(super) fn plane(&self, stage: SharedPtr<u8>, plane: u32) -> [u32; 4] {
        let words = stage.offset(self.offsets[plane as usize]);
        match self.planes.each()[plane as usize] {
            0 => [0; 4],
            Planes::FIRST => words.cast().load(),
            _ => {
                let [low, high] = words.cast::<[u32; 2]>().load();
                [low, high, 0, 0]
            }
        }
    }

    /// The row's bytes of the side plane.
    #[inline(always)]
    pub(super) fn side(&self, stage: SharedPtr<u8>) -> SharedPtr<u8> {
        stage.offset(self.offsets[2])
    }
}
