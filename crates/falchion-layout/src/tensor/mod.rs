//! Slices seen through a named layout.

mod reference;
mod view;

pub use reference::TensorRef;
pub use view::TensorView;
