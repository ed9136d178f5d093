//! Which block computes what.
//!
//! A [`TileScheduler`] orders the tiles of one matrix. A [`Schedule`] extends that over batches or
//! groups, cuts tiles along K, and gives each block its [`Work`]. A [`TileDomain`] leaves some of that out.

mod domain;
mod order;
mod schedule;
mod work;

pub use domain::{AllTiles, Patch, TileDomain, Within};
pub use order::TileScheduler;
pub use schedule::{Pieces, Schedule};
pub use work::{Located, Piece, Work, Worklist, place_in_cluster};
