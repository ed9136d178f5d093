//! A tensor as the matrices that kernels take.

use std::ops::Range;

use bytemuck::Pod;
use candle_core::{Layout, Tensor};
use falchion::MatrixView;
use falchion::runtime::Slice;

/// Matrices that are all row-major or all column-major, and evenly spaced.
#[derive(Clone, Copy)]
pub struct Stack {
    pub rows: usize,
    pub columns: usize,
    is_row_major: bool,
    ld: usize,
    pub batch_stride: usize,
}

impl Stack {
    /// The last two axes of `layout` as matrices and the others as batches, if they lie so.
    pub fn of(layout: &Layout) -> Option<Self> {
        let (batches, &[rows, columns]) = layout.dims().split_last_chunk()?;
        let (batch_strides, &[down, across]) = layout.stride().split_last_chunk()?;
        if layout.shape().elem_count() == 0 {
            return Some(Self { rows, columns, is_row_major: true, ld: columns, batch_stride: 0 });
        }
        let is_row_major = columns == 1 || across == 1;
        let ((lines, ld), (length, step)) = match is_row_major {
            true => ((rows, down), (columns, across)),
            false => ((columns, across), (rows, down)),
        };
        let ld = if lines == 1 { length } else { ld };

        let batches =
            Vec::from_iter(batches.iter().zip(batch_strides).filter(|(len, _)| **len > 1));
        let is_even = batches.array_windows().all(|[outer, inner]| *outer.1 == inner.0 * inner.1);
        let batch_stride = batches.last().map_or(0, |(_, stride)| **stride);
        let stack = Self { rows, columns, is_row_major, ld, batch_stride };
        (is_even && (length == 1 || step == 1) && ld >= length).then_some(stack)
    }

    /// The first matrix, in a `slice` that has the others further on.
    pub fn view<T: Pod>(
        self,
        slice: Slice<'_, T>,
    ) -> Result<MatrixView<'_, T>, falchion::runtime::Error> {
        let view = if self.is_row_major { MatrixView::row_major } else { MatrixView::column_major };
        view(slice, self.rows, self.columns, self.ld)
    }
}

/// The `tensor`, or a contiguous copy if it is no [`Stack`].
pub fn as_stack(tensor: Tensor) -> candle_core::Result<Tensor> {
    if Stack::of(tensor.layout()).is_some() { Ok(tensor) } else { tensor.contiguous() }
}

/// The places in the storage from the first element of `layout` to its last.
pub fn span(layout: &Layout) -> Range<usize> {
    if layout.shape().elem_count() == 0 {
        return 0..0;
    }
    let reach = layout.dims().iter().zip(layout.stride()).map(|(len, stride)| (len - 1) * stride);
    layout.start_offset()..layout.start_offset() + reach.sum::<usize>() + 1
}
