//! A matrix whose element type is known at run time.

use falchion_core::{ElementType, Stored};
use falchion_runtime::MatrixView;

/// Kernels read their operands in vectors of this many bytes.
const VECTOR_BYTES: usize = 16;

/// Extents and strides count stored units: elements, or bytes of those that are smaller.
#[derive(Clone, Copy, Debug)]
pub struct RawMatrix {
    pub element: ElementType,
    pub address: u64,
    pub extent: [usize; 2],
    pub strides: [usize; 2],
    pub is_conjugated: bool,
}

impl RawMatrix {
    pub fn of<T: Stored>(view: MatrixView<'_, T>) -> Self {
        Self {
            element: T::ELEMENT,
            address: view.address(),
            extent: [view.rows(), view.columns()],
            strides: [view.row_stride(), view.column_stride()],
            is_conjugated: false,
        }
    }

    pub fn t(self) -> Self {
        let swap = |[first, second]: [usize; 2]| [second, first];
        Self { extent: swap(self.extent), strides: swap(self.strides), ..self }
    }

    /// The bytes in a stored unit.
    pub fn unit_bytes(&self) -> usize {
        self.element.bits().div_ceil(8) as usize
    }

    /// The elements in a stored unit.
    pub fn unit_elements(&self) -> usize {
        8u32.div_ceil(self.element.bits()) as usize
    }

    /// The distance between its rows, if it is row-major. The stride of an axis of length 1 means
    /// nothing, so a vector can pass for either order, and a single row is as aligned as any.
    pub fn ld(&self) -> Option<usize> {
        let ([rows, columns], [down, across]) = (self.extent, self.strides);
        let ld = if rows > 1 { down } else { columns.next_multiple_of(VECTOR_BYTES) };
        (columns <= 1 || across == 1).then_some(ld)
    }

    /// Whether it is row-major, and each row starts at a multiple of 16 bytes.
    pub fn has_aligned_rows(&self) -> bool {
        self.address.is_multiple_of(VECTOR_BYTES as u64)
            && self.ld().is_some_and(|ld| self.is_whole(ld))
    }

    /// Whether each row also ends at one.
    pub fn has_whole_vectors(&self) -> bool {
        self.has_aligned_rows() && self.is_whole(self.extent[1])
    }

    fn is_whole(&self, units: usize) -> bool {
        units.wrapping_mul(self.unit_bytes()).is_multiple_of(VECTOR_BYTES)
    }

    pub fn start<T>(&self) -> *mut T {
        self.address as *mut T
    }
}
