//! Random extents, most of them near the edge of a tile.

use falchion::gemm::{Description, Kind};

use super::dice::Dice;
use crate::families::is_tiled;

/// How large random problems are.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    /// A few tiles, which the emulator runs in a moment.
    Small,
    /// Several tiles, and now and then several rounds of a whole GPU.
    Large,
}

/// The most that a problem may have, over all its batches.
pub struct Budget {
    /// Along m or n.
    tiles_across: usize,
    tiles: usize,
    k_tiles: usize,
    /// The products of two stored units, with those of a tile's padding.
    terms: usize,
}

impl Budget {
    pub fn draw(dice: &mut Dice, scale: Scale) -> Self {
        match scale {
            Scale::Small => Self { tiles_across: 4, tiles: 12, k_tiles: 12, terms: 1 << 25 },
            Scale::Large if dice.chance(95) => {
                Self { tiles_across: 6, tiles: 64, k_tiles: 40, terms: 1 << 29 }
            }
            Scale::Large => Self { tiles_across: 32, tiles: 600, k_tiles: 16, terms: 1 << 32 },
        }
    }

    /// m, n and k for `kernel`, and a number of batches. K counts stored units of the kernel's type.
    pub fn spend(&self, dice: &mut Dice, kernel: &Description) -> ([usize; 3], usize) {
        let tile = [kernel.tile.m, kernel.tile.n].map(|side| side as usize);
        let k_tile = (kernel.tile.k * kernel.inputs[0].bits().min(8) / 8) as usize;
        loop {
            let batches = match dice.within(1..=100) {
                1 => 0,
                2..=65 => 1,
                66..=90 => dice.within(2..=4),
                _ => dice.within(5..=self.tiles),
            };
            let [m, n] = match kernel.kind {
                Kind::MatrixVector => {
                    let length = extent(dice, 256, self.tiles_across);
                    dice.pick(&[[length, 1], [1, length]])
                }
                Kind::Tiny => {
                    let side = extent(dice, 4, 4);
                    let other = extent(dice, 4, 8).min(256 / side.max(1));
                    dice.pick(&[[side, other], [other, side]])
                }
                _ => tile.map(|side| extent(dice, side, self.tiles_across)),
            };
            let k_tiles = dice.pick(&[2, self.k_tiles / 2, self.k_tiles]);
            let k = extent(dice, if is_tiled(kernel) { k_tile } else { 32 }, k_tiles);
            let (tiles, area) = match is_tiled(kernel) {
                true => (batches * m.div_ceil(tile[0]) * n.div_ceil(tile[1]), tile[0] * tile[1]),
                false => (batches, m * n),
            };
            if tiles <= self.tiles && tiles * area * k <= self.terms {
                return ([m, n, k], batches);
            }
        }
    }
}

/// An extent of up to about `most` tiles of this `side`.
fn extent(dice: &mut Dice, side: usize, most: usize) -> usize {
    let edge = side * dice.within(1..=most);
    match dice.within(1..=100) {
        1 => 0,
        2..=6 => 1,
        7..=16 => dice.within(2..=17),
        17..=31 => edge,
        32..=46 => edge.saturating_add_signed(dice.pick(&[-1, 1])),
        47..=66 => edge.saturating_add_signed(dice.pick(&[-16, -8, 8, 16])).max(1),
        67..=86 => dice.within(1..=edge).next_multiple_of(16),
        _ => dice.within(1..=edge),
    }
}

/// The sizes of `count` groups, some of them empty, that cover about `m` rows.
pub fn groups(dice: &mut Dice, m: usize, count: usize) -> Vec<u32> {
    let mut ends = Vec::from_iter((0..count).map(|_| dice.within(0..=m)));
    ends.sort_unstable();
    if let Some(last) = ends.last_mut() {
        *last = dice.pick(&[*last, m, m, m, m + 7]);
    }
    let mut start = 0;
    let mut size = |(group, end)| match group + 1 < count && dice.chance(20) {
        true => 0,
        false => (end - std::mem::replace(&mut start, end)) as u32,
    };
    ends.into_iter().enumerate().map(&mut size).collect()
}
