//! A matrix whose element type is known at run time.

use std::ffi::c_void;

use falchion_core::{ElementType, Stored};
use falchion_layout::Matrix;
use falchion_repack::Matrices;
use falchion_runtime::MatrixView;

use crate::matrices::Starts;

/// Tiled kernels read their inputs in vectors of this many bytes.
pub const VECTOR_BYTES: usize = 16;

/// A matrix in device memory, or a batch of them, that nothing vouches for.
/// [`Problem::from_raw`](super::Problem::from_raw) takes these.
///
/// Extents and strides count stored units: elements, or bytes of those that are smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawMatrix {
    pub(super) element: ElementType,
    pub(super) address: u64,
    pub(super) extent: [usize; 2],
    pub(super) strides: [usize; 2],
    pub(super) batching: Batching,
    pub(super) is_conjugated: bool,
    /// Whether the rows of its two halves must take turns, as those of a stacked gate do.
    pub(super) is_stacked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Batching {
    Stride(usize),
    /// The address is that of an array of pointers.
    Pointers {
        are_aligned: bool,
    },
}

impl Batching {
    /// Whether every batch is the same matrix.
    pub fn is_shared(self) -> bool {
        self == Self::Stride(0)
    }
}

impl RawMatrix {
    /// The matrix of this (rows, columns) `extent` at `start`. Every batch is the same one.
    pub fn new(
        element: ElementType,
        start: *const c_void,
        extent: [usize; 2],
        order: Matrix,
        ld: usize,
    ) -> Self {
        let strides = if order == Matrix::RowMajor { [ld, 1] } else { [1, ld] };
        Self {
            element,
            address: start as u64,
            extent,
            strides,
            batching: Batching::Stride(0),
            is_conjugated: false,
            is_stacked: false,
        }
    }

    /// Each batch starts `stride` after the one before.
    #[must_use]
    pub fn batch_stride(self, stride: usize) -> Self {
        Self { batching: Batching::Stride(stride), ..self }
    }

    /// Makes the start the address of a device array with a pointer to each batch.
    ///
    /// The host cannot see those pointers. Unless `are_aligned` promises that all are multiples of 16
    /// bytes, most kernels repack an input.
    #[must_use]
    pub fn pointer_array(self, are_aligned: bool) -> Self {
        Self { batching: Batching::Pointers { are_aligned }, ..self }
    }

    pub(super) fn of<T: Stored>(view: MatrixView<'_, T>) -> Self {
        let (start, extent) = (view.address() as *const c_void, [view.rows(), view.columns()]);
        let matrix = Self::new(T::ELEMENT, start, extent, Matrix::RowMajor, 0);
        Self { strides: [view.row_stride(), view.column_stride()], ..matrix }
    }

    pub(super) fn t(self) -> Self {
        let swap = |[first, second]: [usize; 2]| [second, first];
        Self { extent: swap(self.extent), strides: swap(self.strides), ..self }
    }

    /// The matrix, with nothing left of its address but the alignment.
    pub(super) fn anywhere(self) -> Self {
        Self { address: self.address % VECTOR_BYTES as u64, ..self }
    }

    /// A packed and aligned row-major matrix, at no real address, with this one's columns.
    pub(super) fn packed_with_rows(self, rows: usize) -> Self {
        let (start, columns) = (std::ptr::without_provenance(VECTOR_BYTES), self.extent[1]);
        let packed = Self::new(self.element, start, [rows, columns], Matrix::RowMajor, columns);
        Self { is_conjugated: self.is_conjugated, ..packed }
    }

    /// A row-major matrix with aligned rows, at no real address.
    pub(super) fn stand_in(element: ElementType, extent: [usize; 2]) -> Self {
        let ld = extent[1].next_multiple_of(VECTOR_BYTES / element.unit_bytes());
        Self::new(element, std::ptr::without_provenance(VECTOR_BYTES), extent, Matrix::RowMajor, ld)
    }

    /// The distance between the rows, if the matrix is row-major. The stride of an axis of length 1 means
    /// nothing, so a vector can pass for either order, and a single row is as aligned as any.
    pub(super) fn ld(&self) -> Option<usize> {
        let ([rows, columns], [down, across]) = (self.extent, self.strides);
        let ld = if rows > 1 { down } else { columns.next_multiple_of(VECTOR_BYTES) };
        (columns <= 1 || across == 1).then_some(ld)
    }

    /// Whether the matrix is row-major, and each row of each batch starts at a multiple of 16 bytes.
    pub(super) fn has_aligned_rows(&self) -> bool {
        let has_aligned_starts = match self.batching {
            Batching::Stride(stride) => {
                self.address.is_multiple_of(VECTOR_BYTES as u64) && self.is_whole(stride)
            }
            Batching::Pointers { are_aligned } => are_aligned,
        };
        has_aligned_starts && self.ld().is_some_and(|ld| self.is_whole(ld))
    }

    /// What the address must be a multiple of, for single elements to be read.
    pub(super) fn least_alignment(&self) -> usize {
        if self.is_indirect() { size_of::<u64>() } else { self.element.unit_bytes() }
    }

    pub(super) fn has_aligned_elements(&self) -> bool {
        self.address.is_multiple_of(self.least_alignment() as u64)
    }

    pub(super) fn is_indirect(&self) -> bool {
        matches!(self.batching, Batching::Pointers { .. })
    }

    /// The stored units from the first element of the first of `batches` to the last of the last.
    pub(super) fn span(&self, batches: usize) -> u128 {
        let axes = self.axes(batches);
        let reach = axes.iter().map(|&(stride, length)| stride * length.saturating_sub(1));
        if axes.iter().any(|&(_, length)| length == 0) {
            0
        } else {
            reach.fold(1, u128::saturating_add)
        }
    }

    /// Whether each of its axes steps over all that the shorter strides reach, so that no two
    /// elements of its `batches` can coincide.
    pub(super) fn is_nested(&self, batches: usize) -> bool {
        let (mut axes, mut reach) = (self.axes(batches), 0u128);
        axes.sort_unstable();
        self.span(batches) == 0
            || axes.into_iter().filter(|&(_, length)| length > 1).all(|(stride, length)| {
                let inner = reach;
                reach = reach.saturating_add(stride * (length - 1));
                stride > inner
            })
    }

    /// The stride and length of its rows, its columns and its strided batches.
    fn axes(&self, batches: usize) -> [(u128, u128); 3] {
        let batch = match self.batching {
            Batching::Stride(stride) => (stride, batches),
            Batching::Pointers { .. } => (0, batches.min(1)),
        };
        [(self.strides[0], self.extent[0]), (self.strides[1], self.extent[1]), batch]
            .map(|(stride, length)| (stride as u128, length as u128))
    }

    /// Where its batches lie, for the kernels that copy.
    pub(super) fn matrices(&self) -> Matrices {
        let batch_stride = if let Batching::Stride(stride) = self.batching { stride } else { 0 };
        Matrices {
            address: self.address as usize,
            strides: self.strides,
            batch_stride,
            is_pointer_array: self.is_indirect(),
        }
    }

    pub(super) fn starts(&self) -> Starts {
        let stride_bytes = match self.batching {
            Batching::Stride(stride) => stride.wrapping_mul(self.element.unit_bytes()),
            Batching::Pointers { .. } => size_of::<u64>(),
        };
        Starts { base: self.start(), stride_bytes, is_indirect: self.is_indirect() }
    }

    /// Whether each row both starts and ends at a multiple of 16 bytes.
    pub(super) fn has_whole_vectors(&self) -> bool {
        self.has_aligned_rows() && self.is_whole(self.extent[1])
    }

    fn is_whole(&self, units: usize) -> bool {
        units.wrapping_mul(self.element.unit_bytes()).is_multiple_of(VECTOR_BYTES)
    }

    pub(super) fn start<T>(&self) -> *mut T {
        self.address as *mut T
    }
}
