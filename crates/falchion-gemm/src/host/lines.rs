//! A matrix as the copy engine sees it: aligned lines of neighbouring elements.

use falchion_arch::tma::TensorMap;
use falchion_core::{Float, MatrixCoord};
use falchion_epilogue::Destination;
use falchion_layout::Matrix;
use falchion_runtime::{Device, MatrixView, MatrixViewMut, Stream, TensorMapBuilder};
use falchion_warp::SwizzledTile;

use super::{Error, Operand};

const ALIGNMENT: usize = TensorMapBuilder::ALIGNMENT;

#[derive(Clone, Copy)]
pub(super) struct Lines {
    operand: Operand,
    /// (contiguous, strided).
    extent: [usize; 2],
    ld: usize,
}

impl Lines {
    /// `view` in this `order`. The stride of an axis of length 1 means nothing, so a vector can pass
    /// for either order.
    pub fn of<T: Float>(
        operand: Operand,
        view: MatrixView<'_, T>,
        order: Matrix,
    ) -> Result<Self, Error> {
        let view = if order == Matrix::RowMajor { view } else { view.t() };
        if view.columns() > 1 && view.column_stride() != 1 {
            return Err(Error::WrongOrder(operand));
        }
        let ld = if view.rows() > 1 {
            view.row_stride()
        } else {
            view.columns().next_multiple_of(ALIGNMENT)
        };
        require_aligned(operand, "leading dimension", ld.wrapping_mul(size_of::<T>()))?;
        Ok(Self { operand, extent: [view.columns(), view.rows()], ld })
    }

    pub fn map<T>(
        self,
        device: &Device,
        start: *const T,
        box_extent: [u32; 2],
    ) -> Result<TensorMap, Error> {
        require_aligned(self.operand, "address", start.addr())?;
        let tensor = TensorMapBuilder::new(start, self.extent, self.ld, box_extent);
        Ok(TensorMap::new(device, &tensor.swizzle_bytes(SwizzledTile::LINE_BYTES))?)
    }

    /// `view`, whose rows these lines are, for one launch on `stream`.
    pub fn destination<T: Float>(
        self,
        view: &mut MatrixViewMut<'_, T>,
        stream: &Stream,
    ) -> Result<Destination<T>, Error> {
        let ([columns, rows], start) = (self.extent, view.device_ptr_mut(stream)?);
        let bulk = match Destination::<T>::bulk_columns(columns as u32) as usize {
            0 => require_aligned(self.operand, "address", start.addr())
                .map(|()| TensorMap::default()),
            bulk => Self { extent: [bulk, rows], ..self }.map(
                stream.device(),
                start,
                Destination::<T>::BOX,
            ),
        }?;
        // SAFETY: the view has this extent, and was just taken for the launch's stream.
        Ok(unsafe {
            Destination::new(bulk, start, self.ld, MatrixCoord::new(rows as u32, columns as u32))
        })
    }
}

fn require_aligned(operand: Operand, what: &'static str, bytes: usize) -> Result<(), Error> {
    match bytes % ALIGNMENT {
        0 => Ok(()),
        bytes => Err(Error::Misaligned { operand, what, bytes }),
    }
}
