//! A kernel's configuration, as a value.

use std::fmt;

use falchion_core::{ElementType, GemmCoord, MatrixCoord};
use falchion_layout::Matrix;

/// What a kernel was built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// The name that it was declared with.
    pub name: &'static str,
    /// The elements of A and B.
    pub input: ElementType,
    /// The elements of C and D.
    pub output: ElementType,
    /// The order of A, when D is row-major.
    pub layout_a: Matrix,
    /// The order of B, when D is row-major.
    pub layout_b: Matrix,
    /// A block's tile, and its step along K.
    pub tile: GemmCoord,
    /// The steps that shared memory holds.
    pub stages: u32,
    /// The tiles of a cluster.
    pub cluster: MatrixCoord,
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, tile, stages, cluster: MatrixCoord { row, column }, .. } = self;
        write!(f, "{name} (tile {tile}, {stages} stages, cluster {row}x{column})")
    }
}
