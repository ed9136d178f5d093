//! Covering a product of any rank with launches on batches of matrices.

use std::ffi::c_void;

use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use pyo3::PyResult;

use crate::array::Axis;
use crate::dtype::Dtype;
use crate::indices::{A, B, C, D, Form, Index, Indices};
use crate::operands::Operands;

/// For each operand, the places of its rows and its columns among m, n and k.
const SIDES: [[usize; 2]; 4] = [[0, 2], [2, 1], [0, 1], [0, 1]];

/// How a kernel takes the bias. Either way it adds it before it rounds.
#[derive(Clone, Copy, PartialEq)]
pub enum Bias {
    /// As one row of adjacent elements, which all rows and batches share.
    Vector,
    /// As the matrix C, with β = 1.
    Matrix,
}

/// How launches cover a product: one for each value of the `outer` indices, of which most have none.
#[derive(Clone)]
pub struct Layout {
    outer: Vec<Index>,
    batch: Index,
    /// m, n and k.
    sides: [Index; 3],
    /// The dtypes of A, B, C and D.
    pub dtypes: [Dtype; 4],
    pub bias: Option<Bias>,
}

impl Layout {
    /// The fewest launches for these operands.
    pub fn new(form: Form, operands: &Operands) -> PyResult<Self> {
        let Operands { inputs: [a, b], bias, d } = operands;
        let mut indices = Indices::new(form, a, b)?;
        indices.set_strides(D, &d.axes);
        if let Some((bias, _)) = bias {
            indices.set_strides(C, &bias.axes);
        }
        let dtypes = [a.dtype, b.dtype, d.dtype, d.dtype];
        let bias = bias.as_ref().map(|&(_, kind)| kind);
        if d.bytes == 0 {
            let sides = [Index { len: 0, ..Index::SINGLE }; 3];
            return Ok(Self { outer: Vec::new(), batch: Index::SINGLE, sides, dtypes, bias });
        }
        let [m, n] = [indices.m, indices.n].map(|index| index.unwrap_or(Index::SINGLE));
        let (mut outer, mut sides) = (merged(indices.batches), [m, n, indices.k]);

        // Batches that share B are more rows of one product, if the rows follow on from each other.
        let rows =
            outer.last().filter(|batch| batch.strides[B] == 0).and_then(|batch| batch.join(m));
        if let Some(taller) = rows.map(|rows| [rows, n, indices.k]) {
            let mut with_rows = [A, D].into_iter().chain((bias == Some(Bias::Matrix)).then_some(C));
            if with_rows.all(|operand| storage(matrix_axes(&taller, operand)).is_some()) {
                outer.pop();
                sides = taller;
            }
        }
        outer.sort_by_key(|index| index.len);
        Ok(Self { batch: outer.pop().unwrap_or(Index::SINGLE), outer, sides, dtypes, bias })
    }

    pub fn launches(&self) -> usize {
        self.outer.iter().map(|index| index.len).product()
    }

    /// The products in each launch.
    pub fn batches(&self) -> usize {
        self.batch.len
    }

    /// The columns of D.
    pub fn columns(&self) -> usize {
        self.sides[1].len
    }

    /// The `operand` of this `launch`, if its array starts at `address`. A vector bias is no matrix.
    pub fn matrix(&self, operand: usize, launch: usize, address: usize) -> RawMatrix {
        let (axes, dtype) = (matrix_axes(&self.sides, operand), self.dtypes[operand]);
        let (order, ld) = storage(axes).expect("an array that no kernel takes has been copied");
        let (offset, _) = self.outer.iter().fold((0, launch), |(offset, rest), index| {
            (offset + rest % index.len * index.strides[operand], rest / index.len)
        });
        let start = (address + offset * dtype.bytes()) as *const c_void;
        RawMatrix::new(dtype.element, start, axes.map(|axis| axis.len), order, ld)
            .batch_stride(self.batch.strides[operand])
    }

    /// The indices that the `operand` has: first the two of its matrices, and then the batches.
    pub fn indices_mut(&mut self, operand: usize) -> Vec<&mut Index> {
        let sides = self.sides.iter_mut().enumerate();
        let own = sides.filter_map(|(at, index)| SIDES[operand].contains(&at).then_some(index));
        own.chain([&mut self.batch]).chain(&mut self.outer).collect()
    }
}

/// The order and the leading dimension of the matrix with these axes, if it has any.
pub fn storage([rows, columns]: [Axis; 2]) -> Option<(Matrix, usize)> {
    if rows.len == 0 || columns.len == 0 {
        return Some((RowMajor, columns.len));
    }
    let (order, across, along) = match columns.len == 1 || columns.stride == 1 {
        true => (RowMajor, rows, columns),
        false => (ColumnMajor, columns, rows),
    };
    let ld = if across.len == 1 { along.len } else { across.stride };
    ((along.len == 1 || along.stride == 1) && ld >= along.len).then_some((order, ld))
}

fn matrix_axes(sides: &[Index; 3], operand: usize) -> [Axis; 2] {
    SIDES[operand].map(|side| sides[side].axis(operand))
}

/// As few indices as say the same.
fn merged(mut indices: Vec<Index>) -> Vec<Index> {
    indices.retain(|index| index.len > 1);
    indices.dedup_by(|inner, outer| outer.join(*inner).map(|both| *outer = both).is_some());
    indices
}
