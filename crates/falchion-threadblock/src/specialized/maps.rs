//! Matrices in global memory that a kernel loads or stores tile by tile, with TMA.

use core::marker::PhantomData;

use falchion_arch::tma::TensorMap;

use crate::load::Tma;

/// A stack of row-major matrices that a [`TileRing`](super::TileRing) loads tiles `T` from. Past the
/// edge of each they hold zeros.
///
/// It must lie in the kernel's parameters, and be used there by reference.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct TileSource<T>(pub(super) Tma<T>);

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
    use falchion_arch::wgmma::{Input, Major};
    use falchion_core::Element;
    use falchion_warp::OperandTile;

    use super::super::writer::WARP_ROWS;
    use super::{PhantomData, TileSource, TileTarget, Tma};
    use crate::load::GlobalMatrix;

    const ALIGNMENT: usize = TensorMapBuilder::ALIGNMENT;

    /// TMA's coordinates are `i32`, and a tile may reach past the edge.
    const MAX_EXTENT: usize = 1 << 30;

    impl<T: OperandTile<Element: Input>> TileSource<T> {
        /// The `count` matrices that lie one below the other in `stack`, for a launch on `stream`.
        /// Errors call the stack `name`.
        ///
        /// Every row must start at a multiple of 16 bytes. An empty stack must not be loaded from.
        pub fn new(
            stream: &Stream,
            name: &str,
            stack: MatrixView<'_, T::Element>,
            count: usize,
        ) -> Result<Self> {
            const { assert!(!T::Major::CAN_TURN, "the tiles of a ring have a fixed order") };
            let matrices = checked(name, stack.device_ptr(stream)?, stack, count)?;
            Tma::new(stream.device(), &matrices, T::Major::IS_K).map(Self)
        }
    }

    impl<T: Element + Pod> TileTarget<T> {
        /// As [`TileSource::new`]. The rows must also be a multiple of 16 bytes long, since TMA writes no less.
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
            let matrices = checked(name, stack.device_ptr_mut(stream)?, stack.view(), count)?;
            Ok(Self(matrices.tensor_map(stream.device(), WARP_ROWS)?, PhantomData))
        }
    }

    /// The `count` matrices of `stack`, which lies at `start`, if TMA can address them.
    fn checked<T: Pod>(
        name: &str,
        start: *const T,
        stack: MatrixView<'_, T>,
        count: usize,
    ) -> Result<GlobalMatrix<T>> {
        let (columns, ld) = (stack.columns(), stack.row_stride());
        if stack.rows() == 0 || columns == 0 {
            return Ok(GlobalMatrix::EMPTY);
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
            let rows = stack.rows() / count;
            let extent = [rows as u32, columns as u32];
            // SAFETY: the alignment was just checked, and the unsafe launch vouches for the memory.
            return Ok(unsafe { GlobalMatrix::new(start, extent, ld, count as u32, rows * ld) });
        };
        Err(Error::InvalidView(format!("{name} {flaw}")))
    }
}
