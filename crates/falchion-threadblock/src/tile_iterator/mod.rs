//! Tile iterators: each moves one thread's share of a tile between memory and a *fragment*, an
//! [`Array`](falchion_core::Array) in registers.
//!
//! A [thread map](crate::thread_map) says which share. Access number `i` moves vector `i` of the
//! fragment, which must be long enough for them all.
//!
//! | Iterator | Memory | Edges |
//! |---|---|---|
//! | [`TileLoadIterator`], [`TileStoreIterator`] | Any [`MemorySpace`], with strides in [`Params`] | Masked |
//! | [`GemmGlobalIterator`] | A or B in global memory, along K | Read as zero |
//! | [`RegularTileIterator`] | A ring of skewed or swizzled tiles in shared memory | None |
//!
//! ```
//! use falchion_core::{Array, typenum::U4};
//! use falchion_layout::PitchLinearShape;
//! use falchion_threadblock::thread_map::{PitchLinearStripminedThreadMap, TileCoord};
//! use falchion_threadblock::tile_iterator::{Generic, Params, TileLoadIterator};
//!
//! type Map = PitchLinearStripminedThreadMap<PitchLinearShape<8, 4>, 8>;
//!
//! // Thread 2's share of a matrix with 6 rows of 10.
//! let matrix: Vec<u32> = (0..60).collect();
//! let (params, extent) = (Params::pitch_linear(10), TileCoord::new(1, 6, 10));
//! // SAFETY: the vector holds the whole extent, and outlives the iterator.
//! let mut tiles = unsafe {
//!     TileLoadIterator::<Map, Generic<u32>>::new(matrix.as_ptr(), params, extent, TileCoord::default(), 2)
//! };
//!
//! let mut fragment = Array::<u32, U4>::ZERO;
//! tiles.load_and_advance(&mut fragment);
//! assert_eq!(fragment.as_slice(), [2, 12, 22, 32]);
//!
//! // Two rows are left, so two accesses are masked.
//! tiles.load(&mut fragment);
//! assert_eq!((tiles.predicates(), fragment.as_slice()), (0b0011, &[42, 52, 22, 32][..]));
//! ```

mod any_order;
mod gemm;
mod load;
mod params;
mod regular;
mod shared_layout;
mod space;
mod store;
mod vector;
mod walk;

pub use any_order::{A_IS_COLUMN_MAJOR, AnyOrder, B_IS_ROW_MAJOR};
pub use gemm::{GemmGlobalIterator, GemmOperand, OperandA, OperandB};
pub use load::TileLoadIterator;
pub use params::{Advance, AlongD, AlongH, AlongW, Params};
pub use regular::RegularTileIterator;
pub use shared_layout::{SharedLayout, Skewed};
pub use space::{Generic, Global, MemorySpace, Shared};
pub use store::TileStoreIterator;

mod sealed {
    pub trait Sealed {}
}
