//! Which block computes what.
//!
//! A [`TileScheduler`] orders the tiles of one matrix. A [`Schedule`] extends that over batches or
//! groups, cuts tiles along K, and gives each block its [`Work`].

mod order;
mod schedule;
mod work;

pub use order::TileScheduler;
pub use schedule::{Pieces, Schedule};
pub use work::{Located, Piece, Work, Worklist, place_in_cluster};
