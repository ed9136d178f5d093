//! The manual against the repository. Its `falchion` commands are run by that program's tests.

mod code;
mod links;
mod pictures;
