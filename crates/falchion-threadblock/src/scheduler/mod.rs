//! Which block computes what.
//!
//! A [`TileScheduler`] orders the tiles of one matrix. A [`Schedule`] extends that over batches or
//! groups, cuts tiles along K, and gives each block its [`Work`]. It finds groups in a table of [`PatchRow`]s. A
//! [`TileDomain`] leaves some of the work out, and a [`Triangular`] matrix never lists it.

mod domain;
mod order;
mod schedule;
mod table;
mod triangular;
mod work;

pub use domain::{AllTiles, Patch, TileDomain, Within};
pub use order::TileScheduler;
pub use schedule::{Pieces, Schedule};
pub use table::PatchRow;
pub use triangular::{DOMAIN, Domain, Triangular};
pub use work::{Located, Piece, Work, Worklist, place_in_cluster};

falchion_arch::constants! {
    /// What the items of the kernel's schedule are known to be. A kernel has no code for other items.
    #[doc(hidden)]
    pub const ITEMS: Items = [Items::Any, Items::Whole, Items::Cut];
}

/// What a kernel knows about its [`Schedule`] when it is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Items {
    /// Nothing.
    Any,
    /// The schedule has no groups, and cuts no patch.
    Whole,
    /// The schedule has no groups, and cuts some patches.
    Cut,
}
