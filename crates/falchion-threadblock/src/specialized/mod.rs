//! The skeleton of every Hopper kernel, and parts for those that are no single GEMM, such as attention.
//!
//! | Part | Does |
//! |---|---|
//! | [`Roles`] | Splits a block into a producer that loads and warpgroups that compute |
//! | [`Arena`] | Shares out the block's shared memory among the parts below |
//! | [`TileRing`] | Carries tiles of a [`TileSource`] from the loading thread to the warpgroups |
//! | [`TileWriter`] | Carries tiles from their registers to a [`TileTarget`] |
//!
//! The crate `falchion-examples` builds attention and two fused products from them. This kernel only
//! copies a tile:
//!
//! ```
//! use falchion_arch::runtime::{Device, DeviceMatrix};
//! use falchion_arch::{kernel, wgmma::KMajor};
//! use falchion_core::{MatrixCoord, f16};
//! use falchion_threadblock::specialized::*;
//!
//! type Square = falchion_warp::Tile<f16, KMajor, 64, 64>;
//! type Ring = TileRing<Square, 1>;
//! type Writer = TileWriter<f16, 64>;
//!
//! #[derive(Clone, Copy)]
//! #[repr(C)]
//! struct Transfer(TileSource<Square>, TileTarget<f16>);
//!
//! impl Roles for Transfer {
//!     type Shared = (Ring, Writer);
//!
//!     const CONSUMERS: u32 = 1;
//!     const SHARED_BYTES: u32 = Ring::shared_bytes() + Writer::shared_bytes(1);
//!
//!     fn share(arena: &mut Arena) -> Self::Shared {
//!         (Ring::new(arena), Writer::new(arena))
//!     }
//!
//!     fn produce(&self, (mut ring, _): Self::Shared) {
//!         ring.load(&self.0, 0, MatrixCoord::new(0, 0));
//!     }
//!
//!     fn consume(&self, (mut ring, mut writer): Self::Shared, _: u32) {
//!         writer.store(&ring.take_rows(), &self.1, 0, MatrixCoord::new(0, 0));
//!         writer.finish();
//!     }
//! }
//!
//! kernel! {
//!     static TRANSFER: Kernel<Transfer> { body: Transfer::run, resources: Transfer::RESOURCES }
//! }
//!
//! # fn main() -> falchion_arch::runtime::Result<()> {
//! let stream = Device::emulator().new_stream()?;
//! let data: Vec<_> = (0..50 * 40).map(f16::from_bits).collect();
//! let from = DeviceMatrix::from_slice(&stream, 50, 40, &data)?;
//! let mut to = DeviceMatrix::zeros(&stream, 50, 40)?;
//! let source = TileSource::new(&stream, "the source", from.view(), 1)?;
//! let target = TileTarget::new(&stream, "the target", to.view_mut(), 1)?;
//! unsafe { TRANSFER.launch(&stream, [1, 1, 1], &Transfer(source, target)) }?;
//! assert_eq!(to.to_vec(&stream)?, data);
//! # Ok(()) }
//! ```

mod arena;
mod maps;
mod ring;
mod roles;
mod writer;

pub use arena::Arena;
pub use maps::{TileSource, TileTarget};
pub use ring::{FullTile, TileRing};
pub use roles::{REGISTERS_FOR_COPIES, Roles};
pub use writer::TileWriter;
