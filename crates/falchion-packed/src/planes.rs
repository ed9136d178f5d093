//! The parts of a packed weight's blocks.
//!
//! A weight is cut along K into *blocks*, each of which meets 256 bytes of a row of activations. A block is made of
//! *panels* of eight rows, so the rows of a tile are one run of memory. A panel is three *planes*, each with some bytes
//! for every row. The four lanes that share a row each read a quarter of its codes, which lie in that lane's order.

/// The bytes that a row has in each plane of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Planes {
    /// The codes that do not fit the first plane: 0, 32 or 64.
    pub second: u32,
    /// The scales and zero points, or the metadata of sparsity. It is even.
    pub side: u32,
}

impl Planes {
    /// The bytes of a row in the first plane.
    pub const FIRST: u32 = 64;
    /// The bytes of a row of activations that one block meets.
    pub const ACTIVATION_BYTES: u32 = 256;
    /// The rows of a panel, whose length is then a multiple of 16 bytes.
    pub const PANEL_ROWS: u32 = 8;

    /// The planes of a 2:4 sparse weight whose elements have so many `bits`.
    pub const fn sparse(bits: u32) -> Self {
        Self { second: Self::FIRST, side: Self::ACTIVATION_BYTES / bits }
    }

    /// The bytes of a row in each of the three.
    #[inline(always)]
    pub const fn each(self) -> [u32; 3] {
        [Self::FIRST, self.second, self.side]
    }

    /// The bytes of a row in all of them.
    #[inline(always)]
    pub const fn row_bytes(self) -> u32 {
        Self::FIRST + self.second + self.side
    }

    /// For each plane, the bytes that a row has in those before it.
    #[inline(always)]
    pub const fn before(self) -> [u32; 3] {
        [0, Self::FIRST, Self::FIRST + self.second]
    }

    /// Where a `row`'s part of a `plane` starts, from the start of a panel that many rows before it.
    #[inline(always)]
    pub const fn offset(self, plane: usize, row: u32) -> u32 {
        let within = row % Self::PANEL_ROWS;
        (row - within) * self.row_bytes()
            + Self::PANEL_ROWS * self.before()[plane]
            + within * self.each()[plane]
    }
}
