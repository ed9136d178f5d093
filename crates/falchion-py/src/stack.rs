//! An array as one matrix, or as a stack of them.

use bytemuck::Pod;
use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{self, RowMajor};
use falchion::numbers::ElementType;
use falchion::runtime::Slice;
use falchion::{Error, MatrixView};
use pyo3::prelude::*;

use crate::array::{Array, Axis};
use crate::layout::storage;
use crate::library::Library;

/// How the matrices of an array lie.
#[derive(Clone, Copy)]
pub struct Stack {
    pub element: ElementType,
    pub extent: [usize; 2],
    order: Matrix,
    ld: usize,
    /// The matrices, and the elements from each to the next.
    pub members: Axis,
}

impl Stack {
    /// The `array` of two or more axes, or a copy if kernels cannot take it as it lies.
    pub fn of<'py>(array: Array<'py>, library: &Library<'py>) -> PyResult<(Array<'py>, Self)> {
        let stack = |array: &Array| {
            let (members, &axes) = array.axes.split_last_chunk().expect("the array has matrices");
            let (order, ld) = storage(axes).filter(|_| !array.is_reversed)?;
            let members = match *members {
                [] => Axis::SINGLE,
                [only] => only,
                _ => return None,
            };
            Some(Self {
                element: array.dtype.element,
                extent: axes.map(|it| it.len),
                order,
                ld,
                members,
            })
        };
        // An empty array has no strides.
        if array.bytes == 0 || stack(&array).is_none() {
            let (shape, count) = (array.shape(), array.axes.len() - 2);
            let (array, all) = Self::rows(array, library)?;
            let extent = [shape[count], shape[count + 1]];
            let members =
                Axis { len: shape[..count].iter().product(), stride: extent[0] * extent[1] };
            return Ok((array, Self { extent, members, ..all }));
        }
        let stack = stack(&array).expect("it was just found to be one");
        Ok((array, stack))
    }

    /// The `array`, or a packed copy, as one matrix whose rows are all its axes but the last.
    pub fn rows<'py>(array: Array<'py>, library: &Library<'py>) -> PyResult<(Array<'py>, Self)> {
        let (last, leading) = array.axes.split_last().expect("the array has an axis");
        let (element, extent) =
            (array.dtype.element, [leading.iter().map(|it| it.len).product(), last.len]);
        let stack = Self { element, extent, order: RowMajor, ld: extent[1], members: Axis::SINGLE };
        Ok((library.dense(array)?, stack))
    }

    pub fn t(self) -> Self {
        Self { extent: [self.extent[1], self.extent[0]], order: self.order.transposed(), ..self }
    }

    /// The first matrix of an array at this `address`.
    pub fn raw(self, address: usize) -> RawMatrix {
        RawMatrix::new(self.element, address as _, self.extent, self.order, self.ld)
    }

    /// The first matrix of an array with these `elements`.
    pub fn view<T: Pod>(self, elements: Slice<'_, T>) -> Result<MatrixView<'_, T>, Error> {
        let view =
            if self.order == RowMajor { MatrixView::row_major } else { MatrixView::column_major };
        Ok(view(elements, self.extent[0], self.extent[1], self.ld)?)
    }
}
