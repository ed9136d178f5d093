//! Covering a product of any rank with launches on batches of matrices.

use std::ffi::c_void;

use falchion::gemm::RawMatrix;
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};

use crate::array::Axis;
use crate::dtype::Dtype;
use crate::indices::{A, B, C, D, Form, Index, Indices, OPERANDS, ROW_SCALES};
use crate::operands::Operands;

/// For A, B, C and D, the places of their rows and their columns among a layout's sides.
const SIDES: [[usize; 2]; 4] = [[0, 2], [2, 1], [0, 3], [0, 3]];

/// How launches cover a product: one for each value of the `outer` indices, of which most have none.
#[derive(Clone)]
pub struct Layout {
    outer: Vec<Index>,
    batch: Index,
    /// m, n, k, and the columns of D, which a gate makes half of n.
    sides: [Index; 4],
    /// The dtype and the number of elements of each operand that there is.
    pub operands: [Option<(Dtype, usize)>; OPERANDS],
}

impl Layout {
    /// The fewest launches for these operands, whose inputs have these `indices`.
    pub fn new(form: Form, mut indices: Indices, arrays: &Operands) -> Self {
        let mut operands = arrays.0.each_ref().map(|it| it.as_ref().map(|it| (it.dtype, it.len())));
        if arrays.d().bytes == 0 {
            // A vector that was broadcast to an empty result may have no memory.
            operands[D + 1..].fill(None);
            let sides = [Index { len: 0, ..Index::SINGLE }; 4];
            return Self { outer: Vec::new(), batch: Index::SINGLE, sides, operands };
        }
        for operand in [C, D, ROW_SCALES] {
            if let Some(array) = &arrays.0[operand] {
                indices.set_strides(operand, &array.axes);
            }
        }
        let [m, columns] = [indices.m, indices.n].map(|index| index.unwrap_or(Index::SINGLE));
        let n = Index { len: columns.len << u32::from(form == Form::Gated), ..columns };
        let (mut outer, mut sides) = (merged(indices.batches), [m, n, indices.k, columns]);

        // Batches that share B are more rows of one product, if the rows follow on from each other.
        let rows =
            outer.last().filter(|batch| batch.strides[B] == 0).and_then(|batch| batch.join(m));
        if let Some(taller) = rows.map(|rows| [rows, n, indices.k, columns]) {
            let mut with_rows = [A, C, D].into_iter().filter(|&it| operands[it].is_some());
            if with_rows.all(|operand| storage(matrix_axes(&taller, operand)).is_some()) {
                outer.pop();
                sides = taller;
            }
        }
        outer.sort_by_key(|index| index.len);
        Self { batch: outer.pop().unwrap_or(Index::SINGLE), outer, sides, operands }
    }

    pub fn launches(&self) -> usize {
        self.outer.iter().map(|index| index.len).product()
    }

    /// The products in each launch, and the elements from one to the next in this `operand`.
    pub fn batches(&self, operand: usize) -> Axis {
        self.batch.axis(operand)
    }

    /// m, n and k of each product.
    pub fn size(&self) -> [usize; 3] {
        [0, 1, 2].map(|side| self.sides[side].len)
    }

    /// The elements of the `operand` that come before those of this `launch`.
    pub fn offset(&self, operand: usize, launch: usize) -> usize {
        let step = |(offset, rest): (usize, usize), index: &Index| {
            (offset + rest % index.len * index.strides[operand], rest / index.len)
        };
        self.outer.iter().fold((0, launch), step).0
    }

    /// A, B, C or D of this `launch`, if there is such an `operand` and its array starts at `address`.
    pub fn matrix(&self, operand: usize, launch: usize, address: usize) -> Option<RawMatrix> {
        let (axes, (dtype, _)) = (matrix_axes(&self.sides, operand), self.operands[operand]?);
        let (order, ld) = storage(axes).expect("an array that no kernel takes has been copied");
        let start = (address + self.offset(operand, launch) * dtype.bytes()) as *const c_void;
        let matrix = RawMatrix::new(dtype.element, start, axes.map(|axis| axis.len), order, ld);
        Some(matrix.batch_stride(self.batch.strides[operand]))
    }

    /// The indices that A, B, C or D has: first the two of its matrices, and then the batches.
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

fn matrix_axes(sides: &[Index; 4], operand: usize) -> [Axis; 2] {
    SIDES[operand].map(|side| sides[side].axis(operand))
}

/// As few indices as say the same.
fn merged(mut indices: Vec<Index>) -> Vec<Index> {
    indices.retain(|index| index.len > 1);
    indices.dedup_by(|inner, outer| outer.join(*inner).map(|both| *outer = both).is_some());
    indices
}
