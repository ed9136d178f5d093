//! Schedules for a triangle of D, and for an A or a B that is triangular.

use core::hint::select_unpredictable;
use core::ops::Range;

use falchion_core::{FastDivmod, GemmCoord, MatrixCoord, Triangle};

use super::Schedule;

falchion_arch::constants! {
    /// Which matrix of the kernel's schedule is [triangular](Schedule::triangular). A kernel has no code for the others.
    pub const DOMAIN: Domain = [Domain::Dense, Domain::Result, Domain::Factor];
}

/// The kind of a product's [`Triangular`] matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    /// It has none.
    Dense,
    /// D.
    Result,
    /// A or B.
    Factor,
}

/// A square matrix of a product, of which only one triangle counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangular {
    /// A has zeros outside the triangle, so a row of patches needs only a part of K.
    A(Triangle),
    /// B has, and so does a column of patches.
    B(Triangle),
    /// Only the patches of D that touch the triangle are computed.
    D(Triangle),
}

impl Triangular {
    /// The same matrix in the transposed product.
    #[must_use]
    pub const fn transposed(self) -> Self {
        match self {
            Self::A(triangle) => Self::B(triangle.transposed()),
            Self::B(triangle) => Self::A(triangle.transposed()),
            Self::D(triangle) => Self::D(triangle.transposed()),
        }
    }

    /// The value of [`DOMAIN`] for its schedule.
    pub const fn domain(self) -> Domain {
        if matches!(self, Self::D(_)) { Domain::Result } else { Domain::Factor }
    }
}

/// How a walk over a rectangle of patches becomes one over a triangular product. It speaks of the product or of its transpose,
/// whichever has a triangular A or a lower triangle of D.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Walk {
    /// The patches of D.
    grid: MatrixCoord,
    /// The rows of a patch.
    rows: u32,
    /// The columns of a patch if D is triangular, and otherwise the terms of a k-tile.
    unit: FastDivmod,
    k_tiles: FastDivmod,
    is_transposed: bool,
    is_lower: bool,
}

impl Walk {
    pub const DENSE: Self = Self {
        grid: MatrixCoord::new(0, 0),
        rows: 0,
        unit: FastDivmod::new(1),
        k_tiles: FastDivmod::new(1),
        is_transposed: false,
        is_lower: false,
    };

    /// Where the patch at this `place` of the rectangle lies in D, and what its `k_tiles` become.
    #[inline(always)]
    pub fn apply(
        &self,
        domain: Domain,
        place: MatrixCoord,
        k_tiles: Range<u32>,
    ) -> (MatrixCoord, Range<u32>) {
        let (place, k_tiles) = match domain {
            Domain::Dense => return (place, k_tiles),
            Domain::Result => self.unfold(place, k_tiles),
            Domain::Factor => self.narrow(place, k_tiles),
        };
        (select_unpredictable(self.is_transposed, place.transposed(), place), k_tiles)
    }

    /// The units that the first `rows` of patches reach up to the diagonal.
    #[inline(always)]
    fn reach(&self, rows: u32) -> u32 {
        self.unit.div(rows * self.rows + self.unit.divisor() - 1)
    }

    /// The patches that a row of the rectangle has of a long row of the triangle, and then of a short one.
    #[inline(always)]
    fn widths(&self, row: u32) -> [u32; 2] {
        let rows = self.grid.row;
        [self.reach(rows - row).min(self.grid.column), self.reach(row + 1 - rows % 2)]
    }

    /// A patch past both rows lies outside D, and has no terms. Square patches leave none such.
    #[inline(always)]
    fn unfold(
        &self,
        MatrixCoord { row, column }: MatrixCoord,
        k_tiles: Range<u32>,
    ) -> (MatrixCoord, Range<u32>) {
        let ([long, short], rows) = (self.widths(row), self.grid.row);
        let place = select_unpredictable(
            column < long,
            MatrixCoord::new(rows - 1 - row, column),
            MatrixCoord::new(row.wrapping_sub(rows % 2), column.wrapping_sub(long)),
        );
        let is_inside = column < long + short;
        let end = select_unpredictable(is_inside, k_tiles.end, k_tiles.start);
        (select_unpredictable(is_inside, place, self.grid), k_tiles.start..end)
    }

    /// The longest rows come first. The pieces of a patch keep their shares of what is left of K.
    #[inline(always)]
    fn narrow(
        &self,
        MatrixCoord { row, column }: MatrixCoord,
        k_tiles: Range<u32>,
    ) -> (MatrixCoord, Range<u32>) {
        let (all, from_below) = (self.k_tiles.divisor(), self.grid.row - 1 - row);
        let (row, first, end) = select_unpredictable(
            self.is_lower,
            (from_below, 0, self.reach(from_below + 1).min(all)),
            (row, self.unit.div(row * self.rows), all),
        );
        let shrunk = |k_tile: u32| first + self.k_tiles.div(k_tile * (end - first));
        (MatrixCoord::new(row, column), shrunk(k_tiles.start)..shrunk(k_tiles.end))
    }
}

impl Schedule {
    /// As [`new`](Self::new), for a product of this `size` with a triangular `matrix`, in patches with k-tiles of this extent.
    /// Only a kernel that was loaded with its [`DOMAIN`] follows it.
    ///
    /// A triangle of D is *folded* into a rectangle, each long row of patches with a short one. So it has bands, batches and pieces
    /// like any other, and all workers get the same share. The epilogue must mask the patches on the diagonal.
    ///
    /// It is also `None` if the matrix is not square, or if A or B is empty or has 2¹⁵ k-tiles or more.
    pub fn triangular(
        matrix: Triangular,
        size: GemmCoord,
        patch: GemmCoord,
        band_rows: u32,
        batches: u32,
    ) -> Option<Self> {
        let is_transposed = matches!(matrix, Triangular::B(_) | Triangular::D(Triangle::Upper));
        let turn = |at: MatrixCoord| if is_transposed { at.transposed() } else { at };
        let (extent, side, k_tiles) = (turn(size.mn()), turn(patch.mn()), size.k.div_ceil(patch.k));
        let (grid, is_result) = (extent.div_ceil(side), matrix.domain() == Domain::Result);
        let walk = Walk {
            grid,
            rows: side.row,
            unit: FastDivmod::new(if is_result { side.column } else { patch.k }),
            k_tiles: FastDivmod::new(k_tiles),
            is_transposed,
            is_lower: matches!(
                matrix,
                Triangular::A(Triangle::Lower) | Triangular::B(Triangle::Upper)
            ),
        };
        let rectangle = if is_result {
            (extent.row == extent.column).then_some(())?;
            // After the first row, the widths repeat.
            let (rows, period) =
                (grid.row.div_ceil(2), side.column >> (side.row | side.column).trailing_zeros());
            let widths = (0..rows.min(period + 1)).map(|row| walk.widths(row).iter().sum());
            MatrixCoord::new(rows, widths.max().unwrap_or(0))
        } else {
            (extent.row == size.k && matches!(k_tiles, 1..0x8000)).then_some(grid)?
        };
        // Where the rows differ in length, a tall band would put short patches before long ones.
        let band =
            if is_result { band_rows / side.row } else { (band_rows / side.row).min(grid.row / 8) };
        let dense = Self::new(rectangle, MatrixCoord::new(1, 1), band, k_tiles, batches)?;
        Some(Self { rows: size.m, walk, ..dense })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCHES: [(u32, u32); 7] = [(4, 4), (8, 4), (4, 8), (6, 4), (4, 7), (1, 8), (16, 2)];

    /// The patches of a triangular product of `n`³, each in two pieces.
    fn patches(
        matrix: Triangular,
        n: u32,
        (rows, columns): (u32, u32),
    ) -> Vec<(MatrixCoord, [Range<u32>; 2])> {
        let (size, patch) = (GemmCoord::new(n, n, n), GemmCoord::new(rows, columns, 3));
        let Schedule { order, walk, k_tiles, .. } =
            Schedule::triangular(matrix, size, patch, 16, 1).unwrap();
        let piece = |index, k_tiles| walk.apply(matrix.domain(), order.patch(index), k_tiles);
        let both = |index| [piece(index, 0..k_tiles / 2), piece(index, k_tiles / 2..k_tiles)];
        Vec::from_iter(
            (0..order.patches())
                .map(both)
                .map(|[(at, first), (_, second)]| (at * patch.mn(), [first, second])),
        )
    }

    #[test]
    fn a_fold_has_each_patch_of_the_triangle_once() {
        for (n, patch @ (rows, columns)) in (1..70).flat_map(|n| PATCHES.map(|patch| (n, patch))) {
            for triangle in [Triangle::Lower, Triangle::Upper] {
                let mut all = patches(Triangular::D(triangle), n, patch);
                let count = all.len();
                all.retain(|(corner, _)| corner.row < n);
                let mut corners = Vec::from_iter(all.iter().map(|(it, _)| (it.row, it.column)));
                corners.sort_unstable();
                let touches = |&(row, column): &(u32, u32)| match triangle {
                    Triangle::Lower => column < row + rows,
                    Triangle::Upper => row < column + columns,
                };
                let grid = (0..n)
                    .step_by(rows as usize)
                    .flat_map(|row| (0..n).step_by(columns as usize).map(move |it| (row, it)));
                assert_eq!(
                    corners,
                    Vec::from_iter(grid.filter(touches)),
                    "{n} {patch:?} {triangle:?}"
                );
                assert!(all.iter().all(
                    |(_, [first, second])| first.len() + second.len() == n.div_ceil(3) as usize
                ));
                assert!(rows != columns || count == corners.len());
            }
        }
    }

    #[test]
    fn a_triangular_factor_loses_just_the_k_tiles_of_zeros() {
        use {Triangle::*, Triangular::*};
        for (n, patch @ (rows, columns)) in (1..70).flat_map(|n| PATCHES.map(|patch| (n, patch))) {
            for matrix in [A(Lower), A(Upper), B(Lower), B(Upper)] {
                let all = patches(matrix, n, patch);
                assert_eq!(all.len() as u32, n.div_ceil(rows) * n.div_ceil(columns));
                for (corner, [first, second]) in all {
                    let terms = match matrix {
                        A(Lower) => 0..n.min(corner.row + rows),
                        B(Upper) => 0..n.min(corner.column + columns),
                        A(_) => corner.row..n,
                        _ => corner.column..n,
                    };
                    assert!(
                        first.chain(second).eq(terms.start / 3..terms.end.div_ceil(3)),
                        "{n} {patch:?} {matrix:?}"
                    );
                }
            }
        }
    }
}
