//! A view whose element type has become a run-time value.

use std::fmt;

use falchion_core::{ElementType, Float};
use falchion_runtime::{MatrixView, Stream};

use crate::error::Error;
use crate::format::Format;
use crate::matrix::Matrix;

type Locate<'a> = dyn Fn(&Stream) -> falchion_runtime::Result<*const u8> + Send + Sync + 'a;

pub(crate) struct Operand<'a> {
    pub extent: [usize; 2],
    strides: [usize; 2],
    element_type: ElementType,
    locate: Box<Locate<'a>>,
}

impl<'a> Operand<'a> {
    pub fn new<T: Float>(view: MatrixView<'a, T>) -> Self {
        Self {
            extent: [view.rows(), view.columns()],
            strides: [view.row_stride(), view.column_stride()],
            element_type: T::TYPE,
            locate: Box::new(move |stream| Ok(view.device_ptr(stream)?.cast())),
        }
    }

    /// The matrix, valid for work that is queued on `stream` while the view's borrow lasts.
    pub fn matrix(&self, stream: &Stream) -> Result<Matrix, Error> {
        let format = match self.element_type {
            ElementType::F16 => Format { exponent_bits: 5, fraction_bits: 10 },
            ElementType::Bf16 => Format { exponent_bits: 8, fraction_bits: 7 },
            ElementType::F32 => Format::F32,
            other => return Err(Error::UnsupportedType(other)),
        };
        let [rows, columns] = self.extent.map(|extent| extent as u64);
        let [row_stride, column_stride] = self.strides.map(|stride| stride as u64);
        let start = (self.locate)(stream)?;
        Ok(Matrix { start, rows, columns, row_stride, column_stride, format })
    }

    /// Refuses an operand called `name` that has another extent than the product.
    pub fn require_extent(&self, name: &str, [m, n]: [usize; 2]) -> Result<(), Error> {
        let [rows, columns] = self.extent;
        if [rows, columns] == [m, n] {
            return Ok(());
        }
        Err(Error::MismatchedShapes(format!("{name} is {rows}×{columns}, but A·B is {m}×{n}")))
    }
}

impl fmt::Debug for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{} of {}", self.extent[0], self.extent[1], self.element_type)
    }
}
