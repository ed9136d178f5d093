//! Kernels that the catalogue lacks, declared as a user's crate would.

#![cfg_attr(target_arch = "nvptx64", no_std)]

pub mod branches;
pub mod configurations;
pub mod conv;
pub mod fusions;
pub mod interleaved;
pub mod parts;
