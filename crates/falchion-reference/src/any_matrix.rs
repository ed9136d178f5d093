//! A view whose element type is a run-time value.

use std::fmt;

use falchion_core::{ElementType, Stored};
use falchion_runtime::{MatrixView, Slice, Stream};

use crate::error::Error;
use crate::format::{Encoding, Format};
use crate::matrix::Matrix;

/// A matrix in device memory whose element type is a run-time value.
///
/// Every [`MatrixView`] converts to one, and so does a [`Slice`], as a single row. Extents and strides
/// count stored units: elements, or bytes of those that are smaller.
///
/// ```
/// use falchion_reference::numbers::ElementType;
/// use falchion_reference::{AnyMatrix, Gemm};
/// use falchion_runtime::{Buffer, Device};
///
/// let stream = Device::emulator().new_stream()?;
/// let bytes = Buffer::from_slice(&stream, &[0x38u8, 0x40])?; // 1 and 2
/// let a = AnyMatrix::row_major(ElementType::E4m3, bytes.as_slice(), 1, 2, 2)?;
/// assert_eq!(Gemm::untyped(a, a.t())?.product(&stream)?, [5.0]);
/// # Ok::<(), falchion_reference::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct AnyMatrix<'a> {
    pub(crate) element_type: ElementType,
    pub(crate) extent: [usize; 2],
    pub(crate) is_conjugated: bool,
    strides: [usize; 2],
    /// Starts at element (0, 0) and reaches at least the last one.
    bytes: Slice<'a, u8>,
}

impl<'a> AnyMatrix<'a> {
    /// Views `bytes`, which must be aligned for `element`, as rows that start `ld` stored units apart.
    pub fn row_major(
        element: ElementType,
        bytes: Slice<'a, u8>,
        rows: usize,
        columns: usize,
        ld: usize,
    ) -> Result<Self, Error> {
        let (extent, strides) = ([rows, columns], [ld, 1]);
        let matrix = Self { element_type: element, extent, is_conjugated: false, strides, bytes };
        let (alignment, needed, available) =
            (element.part().unit_bytes(), matrix.span(), matrix.available());
        let flaw = if !bytes.address().is_multiple_of(alignment as u64) {
            format!("an address that is a multiple of {alignment}")
        } else if ld < columns {
            format!("a leading dimension of at least {columns}, not {ld}")
        } else if needed > available {
            format!(
                "{needed} elements at a leading dimension of {ld}, but its slice has {available}"
            )
        } else {
            return Ok(matrix);
        };
        let message = format!("a {rows}×{columns} matrix of {element} needs {flaw}");
        Err(falchion_runtime::Error::InvalidView(message).into())
    }

    /// Views `bytes`, which must be aligned for `element`, as one row of all their whole elements.
    pub fn row(element: ElementType, bytes: Slice<'a, u8>) -> Result<Self, Error> {
        let length = bytes.len() / element.unit_bytes();
        Self::row_major(element, bytes, 1, length, length)
    }

    /// The transpose, in the same memory.
    #[must_use]
    pub fn t(self) -> Self {
        let swap = |[first, second]: [usize; 2]| [second, first];
        Self { extent: swap(self.extent), strides: swap(self.strides), ..self }
    }

    /// The matrix, valid for work that is queued on `stream` while the view's borrow lasts. So are
    /// the matrices of the batches that [`Self::require_batches`] accepts.
    pub(crate) fn matrix(&self, stream: &Stream, batch_stride: usize) -> Result<Matrix, Error> {
        let in_bytes = |units: usize| units.wrapping_mul(self.element_type.unit_bytes()) as u64;
        let [rows, columns] = self.extent.map(|extent| extent as u64);
        let [row_stride, column_stride] = self.strides.map(in_bytes);
        Ok(Matrix {
            start: self.bytes.device_ptr(stream)?,
            rows,
            columns,
            row_stride,
            column_stride,
            batch_stride: in_bytes(batch_stride),
            format: format(self.element_type.part()),
            is_complex: self.is_complex(),
            is_conjugated: self.is_conjugated,
        })
    }

    pub(crate) fn is_complex(&self) -> bool {
        self.element_type.is_complex()
    }

    /// Refuses elements of less than a byte, which only A and B may have.
    pub(crate) fn require_unpacked(&self) -> Result<(), Error> {
        match self.element_type.is_packed() {
            true => Err(Error::UnsupportedType(self.element_type)),
            false => Ok(()),
        }
    }

    /// Refuses an operand called `name` whose last batch would end outside its slice.
    pub(crate) fn require_batches(
        &self,
        name: &str,
        count: usize,
        stride: usize,
    ) -> Result<(), Error> {
        let (span, available) = (self.span(), self.available());
        let needed = count.saturating_sub(1) as u128 * stride as u128 + span;
        if span == 0 || needed <= available {
            return Ok(());
        }
        Err(Error::InvalidBatches(format!(
            "{count} batches of {name} at a stride of {stride} need {needed} elements, but its slice has {available}"
        )))
    }

    /// Refuses an operand called `name` that has another extent than the `product`.
    pub(crate) fn require_extent(
        &self,
        name: &str,
        [m, n]: [usize; 2],
        product: &str,
    ) -> Result<(), Error> {
        let [rows, columns] = self.extent;
        if [rows, columns] == [m, n] {
            return Ok(());
        }
        Err(Error::MismatchedShapes(format!(
            "{name} is {rows}×{columns}, but {product} is {m}×{n}"
        )))
    }

    /// The stored units from the first element to the end of the last.
    fn span(&self) -> u128 {
        let reach = |axis: usize| (self.extent[axis] as u128 - 1) * self.strides[axis] as u128;
        if self.extent.contains(&0) { 0 } else { reach(0) + reach(1) + 1 }
    }

    /// The stored units from the first element to the end of the slice.
    fn available(&self) -> u128 {
        (self.bytes.len() / self.element_type.unit_bytes()) as u128
    }
}

impl<'a, T: Stored> From<MatrixView<'a, T>> for AnyMatrix<'a> {
    fn from(view: MatrixView<'a, T>) -> Self {
        Self {
            element_type: T::ELEMENT,
            extent: [view.rows(), view.columns()],
            is_conjugated: false,
            strides: [view.row_stride(), view.column_stride()],
            bytes: view.rest(),
        }
    }
}

impl<'a, T: Stored> From<Slice<'a, T>> for AnyMatrix<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        MatrixView::row_major(slice, 1, slice.len(), slice.len()).expect("a slice is a row").into()
    }
}

/// The format of a real type.
pub(crate) fn format(real: ElementType) -> Format {
    let bits = real.bits();
    let Some(float) = real.float_format() else {
        let encoding = if real.is_signed() { Encoding::Signed } else { Encoding::Unsigned };
        return Format { encoding, bits, exponent_bits: 0, fraction_bits: 0 };
    };
    let encoding = match real {
        ElementType::F64 => Encoding::F64,
        ElementType::Tf32 => Encoding::Tf32,
        _ if !real.is_fp8() => Encoding::Plain,
        _ if float.has_infinity => Encoding::Fp8,
        _ => Encoding::Fp8WithoutInfinity,
    };
    Format {
        encoding,
        bits,
        exponent_bits: float.exponent_bits,
        fraction_bits: float.fraction_bits,
    }
}

impl fmt::Debug for AnyMatrix<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{} of {}", self.extent[0], self.extent[1], self.element_type)
    }
}
