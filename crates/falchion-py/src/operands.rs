//! Bringing the arrays into forms that kernels take. An array is copied only if it is in none.

use falchion::numbers::ElementType::{Bf16, C32, C64, F16, F32, F64};
use pyo3::prelude::*;

use crate::array::{Array, Axis};
use crate::dtype::Dtype;
use crate::error::require;
use crate::indices::{D, Form, Indices, OPERANDS};
use crate::layout::storage;
use crate::library::{Library, Object};
use crate::options::Options;
use crate::overlap;
use crate::product::Addresses;

/// The arrays that kernels read and write, each at its place. C has the shape of D, and the vectors are packed.
pub struct Operands<'py>(pub [Option<Array<'py>>; OPERANDS]);

impl<'py> Operands<'py> {
    /// The caller's `out`, or a new array.
    pub fn d(&self) -> &Array<'py> {
        self.0[D].as_ref().expect("every product has a result")
    }

    pub fn addresses(&self) -> Addresses {
        self.0.each_ref().map(|array| array.as_ref().map_or(0, |array| array.address))
    }
}

/// The arrays beside the two inputs, which have been checked.
pub struct Extras<'py> {
    /// It has the shape of the result, or under a gate an entry for each row of the weight.
    pub bias: Option<Array<'py>>,
    /// It has the shape of the result.
    pub residual: Option<Array<'py>>,
    /// The scales of the rows, and those of the columns.
    pub scales: [Option<Array<'py>>; 2],
}

/// The making of the operands of a product whose arguments have been checked.
pub struct Preparation<'a, 'py> {
    pub library: &'a Library<'py>,
    pub options: Options,
    /// The shape and the dtype of the result.
    pub shape: &'a [usize],
    pub dtype: Dtype,
}

impl<'py> Preparation<'_, 'py> {
    /// Returns the operands, and the indices of their inputs. `out` is the array that was `given`, or its stand-in.
    /// Nothing is written to the one given.
    pub fn operands(
        &self,
        (inputs, indices): ([Array<'py>; 2], Indices),
        Extras { bias, residual, scales: [row_scales, column_scales] }: Extras<'py>,
        out: Option<Array<'py>>,
        given: Option<&Object<'py>>,
    ) -> PyResult<(Operands<'py>, Indices)> {
        let are_in_place = inputs.iter().all(|input| self.has_matrices(input, 2));
        let [a, b] = inputs.map(|it| {
            let rank = if self.options.needs_one_product() { it.axes.len() } else { 2 };
            self.unless(self.has_matrices(&it, 2), it, rank)
        });
        let (a, b) = (a?, b?);
        let indices = if are_in_place { indices } else { Indices::new(self.options.form, &a, &b)? };

        let (bias, c) = self.addends(bias, residual, a.dtype, &indices)?;
        let row_scales = row_scales.map(|scales| self.library.dense(scales)).transpose()?;
        let column_scales = column_scales.map(|scales| self.library.dense(scales)).transpose()?;

        let rank = indices.matrix_rank();
        let d = match out {
            None => self.library.empty(&a.object, self.shape, self.dtype)?,
            Some(out) => {
                let others = [&a, &b].into_iter().chain(&bias).chain(&row_scales);
                let c = c.iter().filter(|c| !overlap::is_exact(c, &out));
                let is_in_place = self.has_matrices(&out, rank)
                    && (!self.options.needs_row_major_d() || has_rows(&out, &indices))
                    && overlap::is_nested(&out)
                    && !others.chain(&column_scales).chain(c).any(|it| overlap::between(&out, it));
                if is_in_place { out } else { self.library.temporary(&out)? }
            }
        };
        let new_d = given.is_none_or(|given| !d.object.is(given)).then_some(&d);
        let c = c.map(|c| self.source(c, rank, new_d)).transpose()?;
        Ok((Operands([Some(a), Some(b), c, Some(d), row_scales, column_scales, bias]), indices))
    }

    /// Whether kernels can take the last `rank` axes, at most two, as a matrix, and any others as batches or as rows.
    fn has_matrices(&self, array: &Array, rank: usize) -> bool {
        let mut axes = array.axes.iter().rev().take(rank).copied();
        let [columns, rows] = [axes.next(), axes.next()].map(|axis| axis.unwrap_or(Axis::SINGLE));
        let has_batches =
            array.axes.len() <= 2 || !self.options.needs_one_product() || array.is_packed();
        array.bytes == 0
            || (!array.is_reversed && has_batches && storage([rows, columns]).is_some())
    }

    /// The `array` if it `is_in_place`, and otherwise a copy whose last `rank` axes are row-major.
    fn unless(&self, is_in_place: bool, array: Array<'py>, rank: usize) -> PyResult<Array<'py>> {
        if is_in_place { Ok(array) } else { self.library.packed(&array, rank) }
    }

    /// Shares the bias and the residual out between the kernel's vector and its C, for inputs of the dtype `input`.
    fn addends(
        &self,
        bias: Option<Array<'py>>,
        residual: Option<Array<'py>>,
        input: Dtype,
        indices: &Indices,
    ) -> PyResult<(Option<Array<'py>>, Option<Array<'py>>)> {
        let Some(bias) = bias else { return Ok((None, residual)) };
        let rank = usize::from(indices.n.is_some());
        let (rows, columns) = bias.axes.split_at(bias.axes.len() - rank);
        let is_shared = rows.iter().all(|axis| axis.stride == 0);
        if self.options.form == Form::Gated || (is_shared && takes_vector(input, self.dtype)) {
            let is_packed = columns.iter().all(|axis| axis.len <= 1 || axis.stride == 1);
            let mut vector = self.unless(is_packed && !bias.is_reversed, bias, rank)?;
            vector.axes.drain(..vector.axes.len() - rank);
            return Ok((Some(vector), residual));
        }
        let Some(residual) = residual else { return Ok((None, Some(bias))) };
        // These types are summed in themselves, so adding the two first loses nothing.
        require!(
            matches!(self.dtype.element, F64 | C32 | C64),
            PyValueError,
            "no kernel adds both a residual and {}",
            match is_shared {
                true => format!("a bias to a product of {input} that is {}", self.dtype),
                false => "a bias that differs between rows".to_owned(),
            }
        );
        Ok((None, Some(self.library.sum(&bias, &residual)?)))
    }

    /// C as kernels read it. `new_d` is D, unless that is the caller's own array.
    fn source(
        &self,
        c: Array<'py>,
        rank: usize,
        new_d: Option<&Array<'py>>,
    ) -> PyResult<Array<'py>> {
        // A broadcast batch is written out too, since it would keep batches from joining into rows.
        let is_in_place = self.has_matrices(&c, rank) && !c.axes.iter().any(Axis::is_broadcast);
        match new_d {
            _ if is_in_place => Ok(c),
            Some(d) => {
                self.library.copy(&d.object, &c.object)?;
                self.library.export(c.name, d.object.clone())
            }
            None => self.library.packed(&c, c.axes.len()),
        }
    }
}

/// Whether a bias goes to the kernel as a vector. Otherwise it is C, which every kernel can add.
pub fn takes_vector(input: Dtype, result: Dtype) -> bool {
    matches!(result.element, F16 | Bf16 | F32) && (input.element, result.element) != (F32, Bf16)
}

/// Whether the elements of each row of the result `out` are adjacent.
fn has_rows(out: &Array, indices: &Indices) -> bool {
    indices.n.and(out.axes.last()).is_none_or(|axis| axis.len <= 1 || axis.stride == 1)
}
