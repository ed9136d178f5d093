//! A view whose element type has become a run-time value.

use std::fmt;

use falchion_core::{ElementType, Stored};
use falchion_runtime::{MatrixView, Slice, Stream};

use crate::error::Error;
use crate::format::{Encoding, Format};
use crate::matrix::Matrix;

type Locate<'a> = dyn Fn(&Stream) -> falchion_runtime::Result<*const u8> + Send + Sync + 'a;

pub(crate) struct Operand<'a> {
    pub extent: [usize; 2],
    /// In bytes.
    strides: [usize; 2],
    unit_bytes: usize,
    /// The stored units from the first element to the end of the last, and to the end of the slice.
    span: usize,
    available: usize,
    pub element_type: ElementType,
    pub is_conjugated: bool,
    locate: Box<Locate<'a>>,
}

impl<'a> Operand<'a> {
    pub fn new<T: Stored>(view: MatrixView<'a, T>) -> Self {
        Self {
            extent: [view.rows(), view.columns()],
            strides: [view.row_stride(), view.column_stride()]
                .map(|stride| stride.wrapping_mul(size_of::<T>())),
            unit_bytes: size_of::<T>(),
            span: view.bytes().len() / size_of::<T>(),
            available: view.rest().len() / size_of::<T>(),
            is_conjugated: false,
            element_type: T::ELEMENT,
            locate: Box::new(move |stream| Ok(view.device_ptr(stream)?.cast())),
        }
    }

    /// A matrix of one row.
    pub fn vector<T: Stored>(slice: Slice<'a, T>) -> Self {
        Self {
            extent: [1, slice.len()],
            strides: [0, size_of::<T>()],
            unit_bytes: size_of::<T>(),
            span: slice.len(),
            available: slice.len(),
            is_conjugated: false,
            element_type: T::ELEMENT,
            locate: Box::new(move |stream| Ok(slice.device_ptr(stream)?.cast())),
        }
    }

    /// The matrix, valid for work that is queued on `stream` while the view's borrow lasts. So are
    /// those of the batches that [`Self::require_batches`] accepts.
    pub fn matrix(&self, stream: &Stream, batch_stride: usize) -> Result<Matrix, Error> {
        let (format, is_complex, is_conjugated) =
            (format(self.element_type)?, self.is_complex(), self.is_conjugated);
        let [rows, columns] = self.extent.map(|extent| extent as u64);
        let [row_stride, column_stride] = self.strides.map(|stride| stride as u64);
        let start = (self.locate)(stream)?;
        Ok(Matrix {
            start,
            rows,
            columns,
            row_stride,
            column_stride,
            batch_stride: batch_stride.wrapping_mul(self.unit_bytes) as u64,
            format,
            is_complex,
            is_conjugated,
        })
    }

    pub fn is_complex(&self) -> bool {
        matches!(self.element_type, ElementType::C32 | ElementType::C64)
    }

    /// Refuses an operand called `name` whose last batch would end outside its slice.
    pub fn require_batches(&self, name: &str, count: usize, stride: usize) -> Result<(), Error> {
        let Self { span, available, .. } = *self;
        let needed = count.saturating_sub(1) as u128 * stride as u128 + span as u128;
        if span == 0 || needed <= available as u128 {
            return Ok(());
        }
        Err(Error::InvalidBatches(format!(
            "{count} batches of {name} at a stride of {stride} need {needed} elements, but its slice has {available}"
        )))
    }

    /// Refuses an operand called `name` that has another extent than the `product`.
    pub fn require_extent(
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
}

/// The format of a real type, or of a complex type's parts.
fn format(element_type: ElementType) -> Result<Format, Error> {
    use ElementType::*;
    let (encoding, exponent_bits, fraction_bits) = match element_type {
        F16 => (Encoding::Plain, 5, 10),
        Bf16 => (Encoding::Plain, 8, 7),
        F32 | C32 => (Encoding::Plain, 8, 23),
        F64 | C64 => (Encoding::F64, 11, 52),
        Tf32 => (Encoding::Tf32, 8, 10),
        E4m3 => (Encoding::E4m3, 4, 3),
        E5m2 => (Encoding::E5m2, 5, 2),
        S4 | S8 | S16 | S32 => (Encoding::Signed, 0, 0),
        B1 | U4 | U8 | U16 | U32 => (Encoding::Unsigned, 0, 0),
        other => return Err(Error::UnsupportedType(other)),
    };
    let parts = if matches!(element_type, C32 | C64) { 2 } else { 1 };
    Ok(Format { encoding, bits: element_type.bits() / parts, exponent_bits, fraction_bits })
}

impl fmt::Debug for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{} of {}", self.extent[0], self.extent[1], self.element_type)
    }
}
