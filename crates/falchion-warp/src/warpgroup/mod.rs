//! Hopper's products, which run in the background on operands in shared memory.

mod atom;
mod chained;
mod grouped;
mod packed;
mod product;
mod promoted;
mod register_tile;
mod rows;
mod shared_operand;
mod split;
mod swizzled_tile;
mod tile;

pub use atom::{Repeated, WarpgroupAtom, WarpgroupMma, Wgmma};
pub use chained::Overlapped;
pub use grouped::GroupedProduct;
pub use product::Product;
pub use promoted::PromotedProduct;
pub use register_tile::RegisterTile;
pub use shared_operand::SharedOperand;
pub use swizzled_tile::SwizzledTile;
pub use tile::Tile;
