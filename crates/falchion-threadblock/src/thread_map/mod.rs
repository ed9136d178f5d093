//! Thread maps: which elements of a tile each thread moves, and in what order.
//!
//! A [`Partition`] is the value that says so, and a [`ThreadMap`] is a type that names one.
//!
//! ```
//! use falchion_layout::PitchLinearShape;
//! use falchion_threadblock::thread_map::{PitchLinearStripminedThreadMap, ThreadMap, TileCoord};
//!
//! // 16 rows of 64 elements, for 32 threads that move 8 elements at once.
//! type Map = PitchLinearStripminedThreadMap<PitchLinearShape<64, 16>, 32, 8>;
//!
//! assert_eq!(Map::PARTITION.layout().to_string(), "((8,4),(1,4,1)):((8,64),(64,256,0))");
//! assert_eq!(Map::PARTITION.start(9), TileCoord::new(0, 1, 8));
//! assert_eq!(Map::PARTITION.offset(3), TileCoord::new(0, 12, 0));
//! ```
//!
//! A tile that the threads cannot share equally stops compilation with the rule:
//!
//! ```compile_fail,E0080
//! # use falchion_layout::PitchLinearShape;
//! # use falchion_threadblock::thread_map::{PitchLinearStripminedThreadMap, ThreadMap};
//! let uneven = PitchLinearStripminedThreadMap::<PitchLinearShape<64, 15>, 32, 8>::PARTITION;
//! ```

mod arrangements;
mod coord;
mod named;
mod partition;

pub use coord::TileCoord;
pub use named::*;
pub use partition::Partition;

/// A type that names a [`Partition`].
///
/// Implement it where the numbers are computed, or where no named map fits:
///
/// ```
/// use falchion_core::{GemmCoord, Shape};
/// use falchion_layout::PitchLinearCoord;
/// use falchion_threadblock::thread_map::{Partition, ThreadMap};
///
/// struct RowMajorA<Tile>(Tile);
///
/// impl<Tile: Shape<Coord = GemmCoord>> ThreadMap for RowMajorA<Tile> {
///     const PARTITION: Partition =
///         Partition::stripmined(PitchLinearCoord::new(Tile::EXTENT.k, Tile::EXTENT.m), 128, 8);
/// }
/// ```
pub trait ThreadMap {
    /// How the threads share the tile.
    const PARTITION: Partition;
}
