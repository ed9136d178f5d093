//! A tensor of images or filters with three spatial axes, whatever number it was given with.

use falchion_core::ElementType;
use falchion_gemm::RawMatrix;
use falchion_gemm::internal::VECTOR_BYTES;
use falchion_layout::Matrix::RowMajor;

/// An axis of a tensor. Its stride counts elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim {
    pub extent: usize,
    pub stride: usize,
}

impl Dim {
    /// An axis of one element, whose stride suits any alignment.
    pub const UNIT: Self = Self { extent: 1, stride: VECTOR_BYTES };

    pub fn new(extent: usize, stride: usize) -> Self {
        Self { extent, stride: if extent > 1 { stride } else { Self::UNIT.stride } }
    }

    /// The axis of one of so many `groups`, and the axis of those.
    pub fn split(self, groups: usize) -> [Self; 2] {
        let extent = self.extent / groups;
        [Self { extent, ..self }, Self::new(groups, extent * self.stride)]
    }

    /// The one axis that walks over all these, of which the first is the innermost, if there is one.
    pub fn merge(dims: &[Self]) -> Option<Self> {
        dims.iter().try_fold(Self::UNIT, |inner, outer| match (inner.extent, outer.extent) {
            (0, _) | (_, 1) => Some(inner),
            (1, _) | (_, 0) => Some(*outer),
            _ if Some(outer.stride) == inner.extent.checked_mul(inner.stride) => {
                Some(Self { extent: inner.extent.checked_mul(outer.extent)?, ..inner })
            }
            _ => None,
        })
    }
}

/// Memory that nothing vouches for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub element: ElementType,
    pub address: u64,
    pub channels: Dim,
    /// W, H, D, and then the images or the filters.
    pub pixels: [Dim; 4],
}

impl Tensor {
    /// The elements in one vector of 16 bytes.
    pub fn vector(&self) -> usize {
        VECTOR_BYTES / self.element.unit_bytes()
    }

    /// The pixels of all images.
    pub fn count(&self) -> usize {
        self.pixels.iter().fold(1, |count, dim| dim.extent.saturating_mul(count))
    }

    pub fn is_empty(&self) -> bool {
        self.count() == 0 || self.channels.extent == 0
    }

    pub fn bytes(&self) -> f64 {
        self.count() as f64 * self.channels.extent as f64 * self.element.unit_bytes() as f64
    }

    /// Whether the tensor starts at a multiple of so many `elements`, and each of these `dims` steps by one.
    pub fn is_aligned(&self, dims: &[Dim], elements: usize) -> bool {
        self.address.is_multiple_of((elements * self.element.unit_bytes()) as u64)
            && dims.iter().all(|dim| dim.stride > 0 && dim.stride.is_multiple_of(elements))
    }

    /// The matrix with a row for each pixel, and a batch for each of so many `groups` of channels, if the tensor is one.
    pub fn matrix(&self, groups: usize) -> Option<RawMatrix> {
        let (rows, columns) = (Dim::merge(&self.pixels)?, self.channels.extent / groups);
        let ld = if rows.extent > 1 { rows.stride } else { self.channels.extent };
        let matrix =
            RawMatrix::new(self.element, self.address as _, [rows.extent, columns], RowMajor, ld);
        (self.channels.stride == 1 && ld >= self.channels.extent)
            .then(|| matrix.batch_stride(columns))
    }

    /// The matrix with a row for each filter, and a batch for each of so many `groups` of those, if each filter is contiguous.
    pub fn filters(&self, groups: usize) -> Option<RawMatrix> {
        let [w, h, d, filters] = self.pixels;
        let (columns, rows) = (Dim::merge(&[self.channels, w, h, d])?, filters.extent / groups);
        let ld = if filters.extent > 1 { filters.stride } else { columns.extent };
        let matrix =
            RawMatrix::new(self.element, self.address as _, [rows, columns.extent], RowMajor, ld);
        (columns.stride == 1 && ld >= columns.extent).then(|| matrix.batch_stride(rows * ld))
    }

    /// The tensor, with nothing left of its address but the alignment.
    pub fn anywhere(self) -> Self {
        Self { address: VECTOR_BYTES as u64 + self.address % VECTOR_BYTES as u64, ..self }
    }
}
