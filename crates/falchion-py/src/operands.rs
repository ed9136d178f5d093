//! Bringing the arrays into forms that kernels take. An array is copied only if it is in none.

use falchion::numbers::ElementType::{Bf16, F16, F32};
use pyo3::prelude::*;

use crate::array::{Array, Axis};
use crate::dtype::Dtype;
use crate::indices::Indices;
use crate::layout::{Bias, storage};
use crate::library::{Library, Object};
use crate::overlap;
use crate::product::Addresses;

/// The arrays that kernels read and write. The bias has the shape of D.
pub struct Operands<'py> {
    pub inputs: [Array<'py>; 2],
    pub bias: Option<(Array<'py>, Bias)>,
    /// The caller's `out`, or a new array.
    pub d: Array<'py>,
}

impl Operands<'_> {
    pub fn addresses(&self) -> Addresses {
        let ([a, b], bias) = (&self.inputs, self.bias.as_ref().map_or(0, |(bias, _)| bias.address));
        [a.address, b.address, bias, self.d.address]
    }
}

/// The making of the operands of a product whose arguments have been checked.
pub struct Preparation<'a, 'py> {
    pub library: &'a Library<'py>,
    pub indices: &'a Indices,
    /// The shape and the dtype of the result.
    pub shape: &'a [usize],
    pub dtype: Dtype,
}

impl<'py> Preparation<'_, 'py> {
    /// `out` is the array that was `given`, or its stand-in. Nothing is written to the one given.
    pub fn operands(
        &self,
        [a, b]: [Array<'py>; 2],
        bias: Option<Array<'py>>,
        out: Option<Array<'py>>,
        given: Option<&Object<'py>>,
    ) -> PyResult<Operands<'py>> {
        let like = a.object.clone();
        let inputs = [self.input(a)?, self.input(b)?];
        let d = match out {
            None => self.library.empty(&like, self.shape, self.dtype)?,
            Some(out) => {
                let is_in_place = has_matrices(&out, self.indices.matrix_rank())
                    && overlap::is_nested(&out)
                    && !inputs.iter().chain(&bias).any(|input| overlap::between(&out, input));
                if is_in_place { out } else { self.library.temporary(&out)? }
            }
        };
        let new_d = given.is_none_or(|given| !d.object.is(given)).then_some(&d);
        let bias = bias.map(|bias| self.bias(bias, inputs[0].dtype, new_d)).transpose()?;
        Ok(Operands { inputs, bias, d })
    }

    fn input(&self, input: Array<'py>) -> PyResult<Array<'py>> {
        if has_matrices(&input, 2) { Ok(input) } else { self.library.packed(&input, 2) }
    }

    /// The bias for inputs of the dtype `input`. `new_d` is D, unless that is the caller's own array.
    fn bias(
        &self,
        bias: Array<'py>,
        input: Dtype,
        new_d: Option<&Array<'py>>,
    ) -> PyResult<(Array<'py>, Bias)> {
        let rank = usize::from(self.indices.n.is_some());
        let (rows, columns) = bias.axes.split_at(bias.axes.len() - rank);
        if takes_vector(input, self.dtype) && rows.iter().all(|axis| axis.stride == 0) {
            let is_packed = columns.iter().all(|axis| axis.len <= 1 || axis.stride == 1);
            let is_in_place = is_packed && !bias.is_reversed;
            let bias = if is_in_place { bias } else { self.library.packed(&bias, rank)? };
            return Ok((bias, Bias::Vector));
        }

        // A broadcast batch is written out too, since it would keep batches from joining into rows.
        let is_in_place = has_matrices(&bias, self.indices.matrix_rank())
            && !bias.axes.iter().any(Axis::is_broadcast);
        let c = match new_d {
            _ if is_in_place => bias,
            Some(d) => {
                self.library.copy(&d.object, &bias.object)?;
                self.library.export(bias.name, d.object.clone())?
            }
            None => self.library.packed(&bias, bias.axes.len())?,
        };
        Ok((c, Bias::Matrix))
    }
}

/// Whether the bias goes to the kernel as a vector. Otherwise it is C, which every kernel can add.
pub fn takes_vector(input: Dtype, result: Dtype) -> bool {
    matches!(result.element, F16 | Bf16 | F32) && (input.element, result.element) != (F32, Bf16)
}

/// Whether kernels can take the last `rank` axes, at most two, as a matrix, and any others as batches.
fn has_matrices(array: &Array, rank: usize) -> bool {
    let mut axes = array.axes.iter().rev().take(rank).copied();
    let [columns, rows] = [axes.next(), axes.next()].map(|axis| axis.unwrap_or(Axis::SINGLE));
    array.bytes == 0 || (!array.is_reversed && storage([rows, columns]).is_some())
}
