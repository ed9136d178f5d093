//! Divisions and products.

use super::builder::Builder;
use super::{Layout, LayoutError};
use crate::attempt::attempt;

impl Layout {
    /// Two parts: the first walks the tile that `tile` selects, the second from tile to tile.
    ///
    /// It is `self` composed with `(tile, tile.complement(self.size()))`, and has the
    /// preconditions of both operations.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// let tiled = layout!(24 : 1).logical_divide(&layout!(4 : 2));
    /// assert_eq!(tiled, Ok(layout!((4, (2, 3)) : (2, (1, 8)))));
    /// ```
    pub const fn logical_divide(&self, tile: &Self) -> Result<Self, LayoutError> {
        let rest = attempt!(tile.complement(self.size()));
        self.composition(&attempt!(Self::tuple(&[*tile, rest])))
    }

    /// Divides each of the first top-level parts by its own tile, and gathers the results as
    /// `((tile₀, tile₁, …), (rest₀, rest₁, …))`. The parts that have no tile follow the rests.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// let tiled = layout!((8, 6) : (1, 8)).zipped_divide(&[layout!(4 : 1), layout!(2 : 1)]);
    /// assert_eq!(tiled, Ok(layout!(((4, 2), (2, 3)) : ((1, 8), (4, 16)))));
    /// ```
    pub const fn zipped_divide(&self, tiles: &[Self]) -> Result<Self, LayoutError> {
        if tiles.is_empty() || tiles.len() > self.rank() {
            return Err(LayoutError::TileCount { rank: self.rank(), tiles: tiles.len() });
        }
        let (mut inside, mut between) = (Builder::new(), Builder::new());
        attempt!(inside.open(1));
        attempt!(between.open(1));
        let mut i = 0;
        while i < tiles.len() {
            let divided = attempt!(self.mode(i).logical_divide(&tiles[i]));
            attempt!(inside.append(&divided.mode(0)));
            attempt!(between.append(&divided.mode(1)));
            i += 1;
        }
        while i < self.rank() {
            attempt!(between.append(&self.mode(i)));
            i += 1;
        }
        inside.close(1);
        between.close(1);
        Self::tuple(&[attempt!(inside.finish()), attempt!(between.finish())])
    }

    /// Two parts: `self`, and the starts of disjoint copies of it arranged as `arrangement` says.
    ///
    /// `self` may have padding that no complement fills, as `(8,8):(1,9)` has.
    ///
    /// ```
    /// # use falchion_layout::layout;
    /// let repeated = layout!((2, 2) : (1, 4)).logical_product(&layout!(4 : 1));
    /// assert_eq!(repeated, Ok(layout!(((2, 2), (2, 2)) : ((1, 4), (2, 8)))));
    /// ```
    pub const fn logical_product(&self, arrangement: &Self) -> Result<Self, LayoutError> {
        let starts = attempt!(self.starts_of_copies(arrangement.cosize()));
        Self::tuple(&[*self, attempt!(starts.composition(arrangement))])
    }
}
