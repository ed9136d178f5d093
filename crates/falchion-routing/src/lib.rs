//! The short kernels around a grouped product.
//!
//! | Launch | Does |
//! |---|---|
//! | [`Sort`] | Sorts the choices of a [`Routing`] by their experts |
//! | [`CopyRows`] | Gathers or scatters the rows of a matrix by an array of indices |
//! | [`GroupTable`] | Lists the rows of patches that a schedule of groups has |
//! | [`Sorted::combine`] | Adds up each token's rows with their weights |
//!
//! On Hopper each launch is dependent, so that it starts while the one before it ends.

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod choices;
mod combine;
mod copy_rows;
mod owners;
#[cfg(not(target_arch = "nvptx64"))]
mod routing;
mod scan;
mod sort;
#[cfg(not(target_arch = "nvptx64"))]
mod sorted;
mod table;
mod walk;

pub use falchion_core as numbers;
pub use table::{GroupTable, Grouping};
#[cfg(not(target_arch = "nvptx64"))]
pub use {
    copy_rows::{CopyRows, Direction, Rows},
    falchion_runtime as runtime,
    routing::{ExpertId, Routing},
    sorted::{MAX_CHOICES, MAX_EXPERTS, Sort, Sorted},
};
