//! Matrices in global memory, as the copy engine sees them.

use core::marker::PhantomData;

use falchion_arch::tma::TensorMap;

/// A stack of row-major matrices that a [`TileRing`](super::TileRing) loads tiles `T` from. Past the
/// edge of each they hold zeros.
///
/// It must lie in the kernel's parameters, and be used there by reference.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct TileSource<T>(pub(super) TensorMap, PhantomData<T>);

/// A stack of row-major matrices of `T` that a [`TileWriter`](super::TileWriter) stores tiles to.
/// Nothing is written past the edge of any.
///
/// It must lie in the kernel's parameters, and be used there by reference.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct TileTarget<T>(pub(super) TensorMap, PhantomData<T>);

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use bytemuck::Pod;
    use falchion_arch::runtime::{
        Error, MatrixView, MatrixViewMut, Result, Stream, TensorMapBuilder,
    };
    use falchion_arch::wgmma::Input;
    use falchion_warp::{OperandTile, SwizzledTile};

    use super::super::writer::WARP_ROWS;
    use super::{PhantomData, TensorMap, TileSource, TileTarget};

    const ALIGNMENT: usize = TensorMapBuilder::ALIGNMENT;

    /// The copy engine's coordinates are `i32`, and a tile may reach past the edge.
    const MAX_EXTENT: usize = 1 << 30;

    impl<T: OperandTile<Element: Input>> TileSource<T> {
        /// The `count` matrices that lie one below the other in `stack`, for a launch on `stream`.
        /// Errors call it `name`.
        ///
        /// Every row must start at a multiple of 16 bytes. An empty stack must not be loaded from.
        pub fn new(
            stream: &Stream,
            name: &str,
            stack: MatrixView<'_, T::Element>,
            count: usize,
        ) -> Result<Self> {
            const { assert!(T::EXTENT.strided <= 256, "a tile has at most 256 rows") };
            let start = stack.device_ptr(stream)?;
            let map = encode(stream, name, (start, stack), count, T::EXTENT.strided)?;
            Ok(Self(map, PhantomData))
        }
    }

    impl<T: Pod> TileTarget<T> {
        /// As [`TileSource::new`]. The rows must also be a multiple of 16 bytes long, since the copy
        /// engine writes no less.
        pub fn new(
            stream: &Stream,
            name: &str,
            mut stack: MatrixViewMut<'_, T>,
            count: usize,
        ) -> Result<Self> {
            let (columns, unit) = (stack.view().columns(), ALIGNMENT / size_of::<T>());
            if !columns.is_multiple_of(unit) {
                let flaw = format!("{name} has {columns} columns, but needs a multiple of {unit}");
                return Err(Error::InvalidView(flaw));
            }
            let start = stack.device_ptr_mut(stream)?.cast_const();
            Ok(Self(encode(stream, name, (start, stack.view()), count, WARP_ROWS)?, PhantomData))
        }
    }

    /// The map whose box is one panel of a swizzled tile of `tile_rows`.
    fn encode<T: Pod>(
        stream: &Stream,
        name: &str,
        (start, stack): (*const T, MatrixView<'_, T>),
        count: usize,
        tile_rows: u32,
    ) -> Result<TensorMap> {
        let (columns, ld) = (stack.columns(), stack.row_stride());
        if stack.rows() == 0 || columns == 0 {
            return Ok(TensorMap::default());
        }
        let flaw = if !stack.rows().is_multiple_of(count) {
            format!("has {} rows, which do not make {count} matrices", stack.rows())
        } else if columns.max(count).max(stack.rows() / count) > MAX_EXTENT {
            format!("has more than {MAX_EXTENT} rows, columns or matrices")
        } else if stack.column_stride() != 1 {
            "must be row-major".to_owned()
        } else if !start.addr().is_multiple_of(ALIGNMENT)
            || !ld.is_multiple_of(ALIGNMENT / size_of::<T>())
        {
            format!("must have rows that start at multiples of {ALIGNMENT} bytes")
        } else {
            let (rows, line) = (stack.rows() / count, SwizzledTile::LINE_BYTES);
            let panel = [line / size_of::<T>() as u32, tile_rows];
            let tensor = TensorMapBuilder::new(start, [columns, rows], ld, panel)
                .slices(count, if count == 1 { 0 } else { rows * ld })
                .swizzle_bytes(line);
            return TensorMap::new(stream.device(), &tensor);
        };
        Err(Error::InvalidView(format!("{name} {flaw}")))
    }
}
