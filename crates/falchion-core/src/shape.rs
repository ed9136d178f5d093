//! Extents as types.

use crate::{GemmCoord, MatrixCoord};

/// An extent that is known at compile time, for use as a type parameter.
///
/// ```
/// use falchion_core::{GemmCoord, GemmShape, Shape};
///
/// fn k_tiles<Tile: Shape<Coord = GemmCoord>>(k: u32) -> u32 {
///     k.div_ceil(Tile::EXTENT.k)
/// }
/// assert_eq!(k_tiles::<GemmShape<128, 256, 64>>(1000), 16);
/// ```
pub trait Shape {
    /// The type of the extent.
    type Coord;
    /// The extent along each axis.
    const EXTENT: Self::Coord;
    /// The product of the extents.
    const COUNT: usize;
}

/// The [`Shape`] of a matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MatrixShape<const ROWS: u32, const COLUMNS: u32>;

impl<const ROWS: u32, const COLUMNS: u32> Shape for MatrixShape<ROWS, COLUMNS> {
    type Coord = MatrixCoord;
    const EXTENT: MatrixCoord = MatrixCoord::new(ROWS, COLUMNS);
    const COUNT: usize = ROWS as usize * COLUMNS as usize;
}

/// The [`Shape`] of the product of an M×K and a K×N matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GemmShape<const M: u32, const N: u32, const K: u32>;

impl<const M: u32, const N: u32, const K: u32> Shape for GemmShape<M, N, K> {
    type Coord = GemmCoord;
    const EXTENT: GemmCoord = GemmCoord::new(M, N, K);
    const COUNT: usize = M as usize * N as usize * K as usize;
}
