//! CuTe's layout algebra, as `const fn`s of one fixed-capacity value.

mod builder;
mod complement;
mod composition;
mod error;
mod inverse;
mod layout;
mod macros;
mod notation;
mod swizzle;
mod tiling;

pub use error::{LayoutError, expect};
pub use layout::{Layout, Leaf};
pub use macros::macro_leaf;
pub use swizzle::{Swizzle, SwizzledLayout};
