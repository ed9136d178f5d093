//! The loops over K in which every warp both copies and multiplies.
//!
//! | Mainloop | Needs | Tiles reach shared memory |
//! |---|---|---|
//! | [`DoubleBuffered`] | sm_75 | Through registers, one k-tile ahead |
//! | [`Multistage`] | sm_80 | By `cp.async`, several k-tiles ahead |
//! | [`Rolled`] | sm_80 | In the same way, for large tiles of FMA |
//! | [`PackedMultistage`] | sm_80 | In the same way, where B is a quantised or sparse weight |
//!
//! They walk dense operands with [`GemmGlobalIterator`](crate::tile_iterator::GemmGlobalIterator)s, fill the
//! stages with [`RegularTileIterator`](crate::tile_iterator::RegularTileIterator)s, and return the
//! accumulator, whatever is to become of it. The first two also take [`ImplicitOperands`].

mod double_buffered;
mod feed;
mod implicit;
mod multistage;
mod operands;
mod packed;
mod ring;
mod rolled;
mod rules;
mod warps;

pub use double_buffered::DoubleBuffered;
use falchion_arch::Arch;
use falchion_arch::shared::SharedPtr;
use falchion_core::MatrixCoord;
use falchion_packed::Room;
use falchion_warp::{Accumulator, WarpMma};
pub use implicit::{ImplicitMainloop, ImplicitOperands};
pub use multistage::Multistage;
pub use operands::Operands;
pub use packed::PackedMultistage;
pub use ring::{shared_bytes, shared_bytes_for};
pub use rolled::Rolled;
#[doc(hidden)]
pub use rules::validate;
pub use warps::WarpGrid;

use crate::GemmConfig;

/// A configuration whose product is a warp's. A block has the threads of its [`WarpGrid`].
pub trait WarpConfig: GemmConfig<Mma: WarpMma> {}

impl<C: GemmConfig<Mma: WarpMma>> WarpConfig for C {}

/// [`DoubleBuffered`], [`Multistage`], [`Rolled`] or [`PackedMultistage`]. The trait is sealed.
pub trait Mainloop: Copy + 'static + sealed::Sealed {
    /// The oldest architecture that has the mainloop's instructions.
    const ARCH: Arch;
    /// The packed weights that it takes as B, if that is no matrix.
    const PACKED: Option<Room> = None;
    /// Whether it is [`Rolled`].
    const IS_ROLLED: bool = false;

    /// This warp's part of the tile at `corner`, summed over its partition of K. The whole block
    /// calls this.
    ///
    /// The mainloop uses [`shared_bytes_for`] it at `shared`, which is aligned to 128 bytes, and they are free for
    /// another use when it returns.
    fn multiply<C: WarpConfig>(
        operands: &Operands,
        corner: MatrixCoord,
        shared: SharedPtr<u8>,
    ) -> Accumulator<C::Mma>;
}

mod sealed {
    pub trait Sealed {}
}
