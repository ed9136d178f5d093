//! Hopper's products, which run in the background on operands in shared memory.

mod atom;
mod product;
mod promoted;
mod shared_operand;
mod swizzled_tile;

pub use atom::{Repeated, WarpgroupAtom, WarpgroupMma, Wgmma};
pub use product::Product;
pub use promoted::PromotedProduct;
pub use shared_operand::SharedOperand;
pub use swizzled_tile::SwizzledTile;
