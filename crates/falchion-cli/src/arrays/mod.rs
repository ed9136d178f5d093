//! Arrays in files.

pub mod number;
pub mod save;
pub mod source;
pub mod stored;
